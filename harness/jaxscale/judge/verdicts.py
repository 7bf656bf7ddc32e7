"""The verdict on each metric of a comparison, and whether it needs more launches."""

import math
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median
from typing import Any

from msgspec.structs import replace

from jaxscale.common.figures import counted, rounded
from jaxscale.judge import compiled, growth, rule, thresholds, validity
from jaxscale.judge.allowance import floor_for, judged_metrics, limits_for
from jaxscale.judge.own_output import OwnOutput, own_outputs_in
from jaxscale.judge.pairs import (
    Pair,
    Reading,
    interleaved_readings,
    pairs_apart,
    pairs_of,
    ran,
    readings,
    typical,
    why_incomparable,
)
from jaxscale.judge.rulings import STOPPED, Ruling, verdict_on
from jaxscale.judge.summary import ByCase, is_settled, summarise
from jaxscale.model.cases import Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.verdicts import State, Verdict

SPINNING_BASELINE = "the baseline's BLAS threads already spin for want of cores, which would hide a slowdown"
OUT_OF_TIME = "the budget ran out"


def judge(comparisons: Iterable[Comparison], launches: ByCase, *, alternated: bool = True) -> list[Ruling]:
    """Rule on each comparison. Launches that were not `alternated` come from a separate run for each side."""
    own_outputs = own_outputs_in(launches)
    return [
        compiled.ruling(one, launches)
        if one.other.is_compile_only
        else growth.ruling(one, launches)
        if one.axis.question == "growth"
        else _Hearing(one, launches, own_outputs.get(one.other.workload), alternated).ruling()
        for one in comparisons
    ]


def verdicts_for(comparisons: Iterable[Comparison], launches: ByCase, *, alternated: bool = True) -> list[Verdict]:
    return [verdict for ruling in judge(comparisons, launches, alternated=alternated) for verdict in ruling.verdicts]


def verdicts_out_of_time(comparisons: Iterable[Comparison], launches: ByCase) -> list[Verdict]:
    """The verdicts once a budget has run out: whatever more launches might have decided is inconclusive."""
    return [
        replace(one, state="inconclusive", reason=OUT_OF_TIME) if ruling.wanted and not one.is_decided else one
        for ruling in judge(comparisons, launches)
        for one in ruling.verdicts
    ]


def is_expensive(pairs: Sequence[Pair]) -> bool:
    first = [before.wall_s + after.wall_s for before, after in pairs[: thresholds.PAIRS_FOR_A_LARGE_EXPENSIVE_CHANGE]]
    return bool(first) and median(first) >= thresholds.EXPENSIVE_PAIR_S


class _Hearing:
    """One comparison with its launches."""

    def __init__(
        self, comparison: Comparison, launches: ByCase, own_output: OwnOutput | None, alternated: bool
    ) -> None:
        self._comparison, self._own_output, self._alternated = comparison, own_output, alternated
        self._baseline, self._other = (launches.get(side, []) for side in comparison.sides)
        self._pairs = (pairs_of if alternated else pairs_apart)(self._baseline, self._other)
        self._is_closed = is_settled(self._baseline) or is_settled(self._other)
        # With one side settled on a failure, these pairs are all there will be.
        self._expensive = self._is_closed or is_expensive(self._pairs)
        self._pending: set[Metric] = set()

    def ruling(self) -> Ruling:
        metrics = judged_metrics(self._comparison)
        if not metrics:
            reason = f"it is not judged along {self._comparison.axis.name}"
            verdicts = [self._verdict(metric, "not-measured", reason=reason) for metric in self._comparison.metrics]
            return Ruling(self._comparison, verdicts)
        if obstacle := self._obstacle():
            verdicts = [self._verdict(metric, "not-measured", reason=obstacle) for metric in metrics]
            return Ruling(self._comparison, verdicts, () if self._pairs or self._is_closed else self._comparison.sides)
        found = {metric: verdict for metric in metrics if (verdict := self._judge(metric))}
        if {"run", "first_call"} <= found.keys() and self._follows(found["first_call"], found["run"]):
            found["first_call"] = _following(found["first_call"], found["run"])
            self._pending.discard("first_call")
        if any(one.at_least and one.state == "changed" for one in found.values()):
            self._pending -= {metric for metric, one in found.items() if one.reason == STOPPED}  # it would be again
        # Once a problem is certain, the other metrics are not worth hours.
        is_enough = self._is_closed or (self._expensive and any(one.is_worse for one in found.values()))
        wanted = self._comparison.sides if self._pending and not is_enough else ()
        return Ruling(self._comparison, list(found.values()), wanted)

    def _obstacle(self) -> str | None:
        if self._pairs:
            return why_incomparable(*self._pairs[0])
        for value, side in ((self._comparison.end, self._other), (self._comparison.start, self._baseline)):
            if not side:
                return f"{value} was never launched"
            if not ran(side):
                summary = summarise(side)
                why = summary.detail if summary.failure and summary.failure.is_a_skip else summary.outcome
                return f"{value} gave no time: {why}"
        return "the two never ran in the same round"

    def _judge(self, metric: Metric) -> Verdict | None:
        is_stopped = any(launch.is_lower_bound(metric) for pair in self._pairs for launch in pair)
        fine = interleaved_readings(self._pairs) if metric == "run" and self._alternated else []
        if not (seen := fine or readings(self._pairs, metric)):
            if not is_stopped and metric == "memory":
                return None  # this kernel does not report it
            reason = "only a positive number has a ratio" if metric == "value" else "no second call had time"
            return self._verdict(metric, "not-measured", reason=STOPPED if is_stopped else reason)
        baseline, context = [one for one, _ in self._pairs if one.value(metric)], self._pairs[0].after.context
        limits = limits_for(self._comparison, metric, baseline, context, interleaved=bool(fine))
        # A cut is meant to show a large change. One that does not is of no use, and the next comes later.
        if not (telling := [one for one in seen if not (one.is_cut and limits.moderate.holds(one.ratio))]):
            self._pending.add(metric)
            return self._verdict(metric, "not-measured", reason=STOPPED)
        ratio, (low, high) = rule.estimate([one.ratio for one in telling], limits.pacing)
        fair = self._comparison.axis.fair_ratio(self._comparison, baseline[0].context, context)
        fair = limits.neutral if metric == "memory" else fair
        scales = self._comparison.axis.question == "scaling"
        measured = self._verdict(
            metric,
            "inconclusive",
            interleaved=bool(fine),
            ratio=rounded(ratio),
            interval=(rounded(low), rounded(high)),
            pairs=len(telling),
            before=rounded(geometric_mean(one.before for one in telling)),
            after=rounded(geometric_mean(one.after for one in telling)),
            at_least=any(one.before_is_bound or one.after_is_bound for one in telling),
            excess=rounded(ratio / fair) if scales else None,
            cores=sum(context.host_cores) if scales else None,
        )
        return self._decide(measured, telling, limits, is_stopped)

    def _decide(self, measured: Verdict, seen: Sequence[Reading], limits: rule.Limits, is_stopped: bool) -> Verdict:
        ratios = [one.ratio for one in seen]
        ratio = measured.ratio or 1.0
        if self._alternated:
            decision = rule.decide(ratios, limits, expensive=self._expensive)
        else:
            decision = rule.decide_apart(ratios, limits, expensive=self._expensive)
        # A lower bound can show that its own side is slower, and nothing else.
        against = any(one.before_is_bound if ratio > limits.neutral else one.after_is_bound for one in seen)
        if decision == "changed" and not against:
            return replace(measured, state="changed")
        if decision != "pending" and is_stopped:
            return replace(measured, reason="a launch was stopped, so its time is only a lower bound", suspect=True)
        if len(seen) >= thresholds.PAIRS_FOR_SAME and limits.unchanged.holds(ratio):
            if reason := self._why_unmeasured(measured.metric):
                return replace(measured, state="not-measured", reason=reason)
            # Two releases may be compared at a count that spins by itself: that is then how the job runs.
            by_design = self._comparison.axis.question == "change"
            if measured.metric == "run" and validity.is_spinning(self._baseline, under_load_only=by_design):
                return replace(measured, reason=SPINNING_BASELINE, suspect=True)
        if decision == "same":
            return replace(measured, state="same", excludes=rounded(limits.harmless.high))
        if not self._alternated:
            return replace(measured, reason="the two were measured in separate runs")
        is_exhausted = rule.is_exhausted(ratios, limits)
        if not is_exhausted:
            self._pending.add(measured.metric)
        may_hide_much = is_exhausted and not limits.small.holds(*measured.interval or ())
        suspect = may_hide_much or not (limits.unsuspected.holds(ratio) or self._is_closed)
        return replace(measured, reason=f"{counted(len(seen), 'pairs')} cannot tell", suspect=suspect)

    def _why_unmeasured(self, metric: Metric) -> str | None:
        if self._own_output and metric in self._own_output.metrics:
            return "later launches seem to find the first one's output"
        if reason := self._comparison.axis.why_unused([*self._baseline, *self._other]):
            return reason
        if validity.does_no_work(self._baseline) and validity.does_no_work(self._other):
            return "the program does no work worth timing"
        if metric == "first_call" and validity.uses_compilation_cache([*self._baseline, *self._other]):
            return "the first call loads its code from a compilation cache"
        return None

    def _follows(self, first_call: Verdict, run: Verdict) -> bool:
        """Whether the run's difference accounts for the first call's, so that one finding tells both."""
        if first_call.state in ("same", "not-measured") or run.state in ("same", "not-measured"):
            return False
        lost_first, lost_run = self._lost(first_call), self._lost(run)
        floor = floor_for(self._comparison, "first_call", self._baseline)
        is_accounted_for = lost_first * lost_run > 0 and abs(lost_first) - abs(lost_run) < max(abs(lost_run), floor)
        return is_accounted_for and (run.state == "changed" or first_call.state != "changed")

    def _lost(self, verdict: Verdict) -> float:
        """Seconds beyond the fair time."""
        ratio = verdict.ratio or math.nan
        fair = ratio / verdict.excess if verdict.excess else 1.0
        return (typical(self._baseline, verdict.metric) or math.nan) * (ratio - fair)

    def _verdict(self, metric: Metric, state: State, **figures: Any) -> Verdict:
        known = [*self._other, *self._baseline]
        return verdict_on(self._comparison, metric, state, known, alternated=self._alternated, **figures)


def _following(first_call: Verdict, run: Verdict) -> Verdict:
    """A first call whose difference is the run's. It needs no pairs of its own to confirm a change in that."""
    low, high = first_call.interval or (1, 1)
    if run.state == "changed" and first_call.suspect and not low <= 1 <= high:
        first_call = replace(first_call, state="changed", reason=None)
    return replace(first_call, follows_run=True, suspect=False)
