"""Verdicts on cases that were compiled and never run. Their figures are exact, so one launch of each decides."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jaxscale.common.figures import rounded
from jaxscale.judge import thresholds
from jaxscale.judge.allowance import judged_metrics, policy_for
from jaxscale.judge.pairs import ran, why_incomparable
from jaxscale.judge.rulings import Ruling, verdict_on
from jaxscale.judge.summary import ByCase, is_final, summarise
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.compiled import Compiled, Sharding
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import State, Verdict

_UNKNOWN = "XLA gives no such figure for this program"
_NO_LARGE_BUFFER = "XLA gives no such figure on this release; no single buffer is far beyond its share"
_ONE_BUFFER = "XLA gives no total on this release, so these are the largest buffers"
_UNCOUNTED = "XLA counts a loop's body once and a custom call not at all, and those differ between the two"
_UNKNOWN_TRIPS = "it lies in a loop whose trips are not known, so it is only a lower bound"


def ruling(comparison: Comparison, launches: ByCase) -> Ruling:
    sides = {case: launches.get(case, []) for case in comparison.cases}
    known = [launch for each in sides.values() for launch in each]
    metrics, obstacle = judged_metrics(comparison), _obstacle(comparison, sides)
    if obstacle or not metrics:
        reason = obstacle or f"it is not judged along {comparison.axis.name}"
        verdicts = [
            verdict_on(comparison, metric, "not-measured", known, reason=reason)
            for metric in metrics or comparison.metrics
        ]
        return Ruling(comparison, verdicts, tuple(case for case, each in sides.items() if not is_final(each)))
    plans = {case: ran(each)[-1] for case, each in sides.items() if ran(each)}
    verdicts = []
    for metric in metrics:
        state, figures = _judge(comparison, metric, plans)
        verdicts.append(verdict_on(comparison, metric, state, known, **figures))
    return Ruling(comparison, verdicts)


def sharding_of(verdicts: Sequence[Verdict], traffic: int) -> Sharding | None:
    """One case's verdicts against fewer devices, in a word."""
    if any(one.is_worse for one in verdicts):
        return "replicated"
    memory = (one for one in verdicts if one.metric == "device_memory")
    is_fair = any(one.state == "same" or one.reason == _NO_LARGE_BUFFER for one in memory)
    # What the user has replicated is no fault, but does not split either.
    if not is_fair or not any((one.ratio or 1) <= thresholds.SHRINKS_WHEN_SPLIT for one in verdicts):
        return None
    return "splits with traffic" if traffic else "splits"


def _obstacle(comparison: Comparison, sides: dict[CaseId, list[Launch]]) -> str | None:
    asked = [(rung.typed, rung.case) for rung in comparison.ladder if rung.is_asked]
    for value, case in asked or [(comparison.end, comparison.other), (comparison.start, comparison.baseline)]:
        if not sides[case]:
            return f"{value} was never launched"
        if not ran(sides[case]):
            return f"{value} gave no figures: {summarise(sides[case]).outcome}"
    return why_incomparable(*(ran(sides[side])[-1] for side in comparison.sides))


def _judge(comparison: Comparison, metric: Metric, plans: dict[CaseId, Launch]) -> tuple[State, dict[str, Any]]:
    baseline, other = (plans[side] for side in comparison.sides)
    old, new = baseline.value(metric), other.value(metric)
    assert baseline.compiled and other.compiled
    if (old is None or new is None) and metric == "device_memory" and comparison.axis.question == "scaling":
        return _by_the_largest_buffer(comparison, baseline.compiled, other.compiled)
    if old is None or new is None:
        return "not-measured", {"reason": _UNKNOWN}
    policy, question, ratio = policy_for(comparison), comparison.axis.question, new / old
    figures: dict[str, Any] = {"ratio": rounded(ratio), "interval": (rounded(ratio),) * 2, "pairs": 1}
    figures |= {"before": getattr(baseline.compiled, metric), "after": getattr(other.compiled, metric)}
    if question == "change":
        is_changed = max(ratio, 1 / ratio) >= policy.threshold
    elif question == "scaling":
        fair = _fair_figure(comparison, metric, old, baseline.compiled, other.compiled)
        is_changed = new >= policy.threshold * fair and new - fair >= policy.floors[metric]
        figures["excess"] = rounded(new / fair)
    else:
        figures |= _growth(comparison, metric, plans)
        is_steep = figures["exponent"] >= comparison.fair_exponent + thresholds.GROWTH_OF_A_BLOWUP
        is_changed = is_steep and new - old >= policy.floors[metric]
    if doubt := _doubt(comparison, metric, baseline.compiled, other.compiled, is_changed):
        return "inconclusive", figures | {"reason": doubt}
    if is_changed:
        return "changed", figures | {"at_least": metric == "traffic" and other.compiled.traffic_is_a_bound}
    if reason := comparison.axis.why_unused([baseline, other]):
        return "not-measured", figures | {"reason": reason}
    return "same", figures | ({} if question == "growth" else {"excludes": policy.threshold})


def _by_the_largest_buffer(comparison: Comparison, before: Compiled, after: Compiled) -> tuple[State, dict[str, Any]]:
    """Without XLA's total, one buffer far beyond a device's share still shows a blow-up."""
    old, new, policy = max(before.largest_buffer, 1), after.largest_buffer, policy_for(comparison)
    fair = _fair_figure(comparison, "device_memory", old, before, after)
    if new < policy.threshold * fair or new - fair < policy.floors["device_memory"]:
        return "not-measured", {"reason": _NO_LARGE_BUFFER, "ratio": rounded(new / old)}
    figures = {"before": old, "after": new, "ratio": rounded(new / old), "interval": (rounded(new / old),) * 2}
    return "changed", figures | {"pairs": 1, "excess": rounded(new / fair), "reason": _ONE_BUFFER}


def _fair_figure(comparison: Comparison, metric: Metric, old: float, before: Compiled, after: Compiled) -> float:
    """A device's part of the baseline's figure, or what the user's own shardings leave to it if that is more."""
    even = old * comparison.baseline.devices / comparison.other.devices
    if "devices" not in comparison.other.split:
        even = max(old, even)
    asked, first = after.share, before.share
    if not asked:
        return even
    if metric == "flops":
        return max(even, asked.work, old * asked.work / first.work if first and first.work else 0.0)
    shrinks = asked.values / first.values if first and first.values else 0.0
    temporaries = (before.temporaries or before.largest_buffer) * shrinks
    return max(even, asked.arguments_and_outputs + temporaries) + after.scratch


def _growth(comparison: Comparison, metric: Metric, plans: dict[CaseId, Launch]) -> dict[str, Any]:
    """The exponent between the two largest sizes, beyond the fixed part that the extra small size shows."""
    points = [(rung, plans[rung.case].value(metric)) for rung in comparison.ladder if rung.case in plans]
    fixed = next((value for rung, value in points if value and not rung.is_asked), 0.0)
    (below, low), (top, high) = [(rung, value) for rung, value in points if value][-2:]
    step = top.size / below.size
    gain = (high - fixed) / (low - fixed) if min(low, high) > fixed else high / low
    power = round(math.log(gain) / math.log(step), 2)
    return {
        "exponent": power,
        "exponent_interval": (power, power),
        "fair_exponent": comparison.fair_exponent,
        "excess": rounded(step ** (power - comparison.fair_exponent)),
        "sizes": comparison.sizes,
    }


def _doubt(comparison: Comparison, metric: Metric, before: Compiled, after: Compiled, is_changed: bool) -> str | None:
    """Why a figure that leaves something out cannot bear this decision."""
    if metric == "traffic" and (before.traffic_is_a_bound or after.traffic_is_a_bound):
        smaller = min(before, after, key=lambda one: one.traffic)
        is_alike = not is_changed and before.traffic_is_a_bound == after.traffic_is_a_bound
        return None if is_alike or (is_changed and not smaller.traffic_is_a_bound) else _UNKNOWN_TRIPS
    if metric != "flops" or (before.trips, before.custom_calls) == (after.trips, after.custom_calls):
        return None
    if comparison.axis.question == "scaling":
        has_more = sum(filter(None, after.trips)) > sum(filter(None, before.trips))
        return _UNCOUNTED if has_more and not is_changed else None
    less, more = sorted((before, after), key=lambda one: one.flops or 0)
    hides_no_more = Counter(less.trips) <= Counter(more.trips) and less.custom_calls <= more.custom_calls
    return None if is_changed and hides_no_more else _UNCOUNTED
