"""Pair the launches of two cases, and read one metric from the pairs."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from jaxscale.judge import thresholds
from jaxscale.judge.bursts import log_ratios
from jaxscale.model.cases import Metric
from jaxscale.model.launches import Launch
from jaxscale.model.reasons import Reason, Why


class Pair(NamedTuple):
    before: Launch
    after: Launch

    @property
    def is_interleaved(self) -> bool:
        return bool(self.before.bursts and self.after.bursts) and self.before.context.party == self.after.context.party


class Reading(NamedTuple):
    """One metric in one pair. A side that was stopped gives a lower bound."""

    before: float
    after: float
    before_is_bound: bool
    after_is_bound: bool
    is_cut: bool

    @property
    def ratio(self) -> float:
        return self.after / self.before


def timed(launches: Sequence[Launch]) -> list[Launch]:
    return [launch for launch in launches if launch.first_call_s is not None or launch.compiled]


def ran(launches: Sequence[Launch]) -> list[Launch]:
    return [launch for launch in launches if launch.outcome == "ok"]


def typical(launches: Sequence[Launch], metric: Metric) -> float | None:
    values = [value for launch in launches if (value := launch.value(metric))]
    return median(values) if values else None


def pairs_of(baseline: Sequence[Launch], other: Sequence[Launch]) -> list[Pair]:
    """The timed launches that were neighbours in a round."""
    before, after = ({launch.context.round: launch for launch in timed(side)} for side in (baseline, other))
    return [Pair(before[number], launch) for number, launch in after.items() if number in before]


def pairs_apart(baseline: Sequence[Launch], other: Sequence[Launch]) -> list[Pair]:
    """Launches of separate runs, matched in their order."""
    return list(map(Pair, timed(baseline), timed(other)))


def why_incomparable(before: Launch, after: Launch) -> Why | None:
    if before.case.version != after.case.version:
        return Reason.EDITED()
    if before.machine.cpu != after.machine.cpu:
        return Reason.OTHER_HARDWARE()
    if before.context.timing != after.context.timing and not before.case.is_compile_only:
        return Reason.OTHER_TIMING()
    if _ambient(before) != _ambient(after):
        return Reason.OTHER_SETTINGS()
    return None


def _ambient(launch: Launch) -> dict[str, str]:
    """Threads and MPI do not change a plan."""
    bearing = ("XLA_", "JAX_") if launch.case.is_compile_only else ""
    return {name: value for name, value in launch.context.ambient.items() if name.startswith(bearing)}


def interleaved_readings(pairs: Sequence[Pair]) -> list[Reading]:
    """The steady time of the pairs that took turns, by the median ratio of neighbouring bursts.

    There are none if most pairs did not take turns, or if a launch was stopped, since a lower bound must count.
    """
    fine = [pair for pair in pairs if pair.is_interleaved]
    if 2 * len(fine) < len(pairs) or any(launch.outcome != "ok" for pair in pairs for launch in pair):
        return []
    found = []
    for before, after in fine:
        ratio = math.exp(median(log_ratios(before.bursts, after.bursts)))
        found.append(Reading(median(before.bursts), median(before.bursts) * ratio, False, False, is_cut=False))
    return found


def readings(pairs: Sequence[Pair], metric: Metric) -> list[Reading]:
    """Two lower bounds say nothing about their ratio, so such a pair gives no reading."""
    found = []
    for before, after in pairs:
        old, new = _value(before, metric, beside=after), _value(after, metric, beside=before)
        bounds = before.is_lower_bound(metric), after.is_lower_bound(metric)
        if old and new and not all(bounds):
            found.append(Reading(old, new, *bounds, is_cut=any(bounds) and (before.cut_short or after.cut_short)))
    return found


def _value(launch: Launch, metric: Metric, beside: Launch) -> float | None:
    if metric == "run" and launch.stopped_in_first_call and _warms_up(beside):
        return None  # what was stopped may have been a longer warm-up, and no slower call
    return launch.value(metric)


def _warms_up(launch: Launch) -> bool:
    run_s = launch.run_s or 0.0
    warm_up_s = (launch.first_call_s or 0.0) - launch.compile_s - run_s
    return warm_up_s > max(thresholds.MOST_WARM_UP_S, thresholds.MOST_WARM_UP_IN_RUNS * run_s)
