"""Compare one metric between two cases, on the pairs of launches that were neighbours in a round."""

import math
from collections.abc import Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.judge import rule
from jaxscale.judge.fair_share import fair_ratio, sharing_time
from jaxscale.model.cases import Comparison
from jaxscale.model.launches import METRICS, Launch, Metric

Pair = tuple[Launch, Launch]
EXPENSIVE_PAIR_S = 10.0
# Smaller differences are real but not worth a finding: seconds or bytes, between environments and along a count.
_LEAST: dict[Metric, tuple[float, float]] = {"run": (0.0, 0.010), "first_call": (0.1, 1.0), "memory": (32e6, math.inf)}
_PROGRAM_BLUR = 0.03  # a program's run time is what its imports and compiles leave, so it inherits their error


class Judged(Struct, frozen=True):
    metric: Metric
    verdict: rule.Verdict  # of the ratio over the fair one
    fair: float
    at_least: bool
    cores: float


def pairs_of(baseline: Sequence[Launch], other: Sequence[Launch]) -> list[Pair]:
    by_round = {launch.context.round: launch for launch in baseline if launch.outcome == "ok"}
    pairs = [(by_round[launch.context.round], launch) for launch in other if launch.context.round in by_round]
    return [
        (before, after)
        for before, after in pairs
        if after.first_call_s is not None and before.context.hardware.cpu == after.context.hardware.cpu
    ]


def judge_metrics(comparison: Comparison, pairs: Sequence[Pair], *, no_more: bool = False) -> list[Judged]:
    """`no_more` says that one side has settled on a failure, so these pairs are all there will be."""
    expensive = bool(pairs) and (no_more or median(a.wall_s + b.wall_s for a, b in pairs[:2]) >= EXPENSIVE_PAIR_S)
    judged = [found for metric in METRICS if (found := _judge(comparison, pairs, metric, expensive))]
    if expensive and any(one.verdict.state == "changed" and one.verdict.pairs == 2 for one in judged):
        return [one for one in judged if one.verdict.state == "changed"]  # the rest is not worth hours
    return judged


def _judge(comparison: Comparison, pairs: Sequence[Pair], metric: Metric, expensive: bool) -> Judged | None:
    usable = [(before, after) for before, after in pairs if before.value(metric) and after.value(metric)]
    if not usable:
        return None
    fair = fair_ratio(comparison, usable[0][0].context, usable[0][1].context)
    logs = [math.log(_value(after, metric) / _value(before, metric) / fair) for before, after in usable]
    bar = rule.BEYOND_FAIR_SHARE if comparison.along_count else rule.BETWEEN_ENVIRONMENTS
    verdict = rule.decide(logs, bar, expensive=expensive)
    at_least = any(after.outcome != "ok" for _, after in usable)
    if not matters(comparison, usable, metric, fair) or (at_least and verdict.ratio < 1):
        verdict = replace(verdict, state="pending" if len(usable) < rule.SCREENING_PAIRS else "same", suspect=False)
    return Judged(metric, verdict, fair, at_least, sum(usable[0][1].context.host_cores))


def matters(comparison: Comparison, pairs: Sequence[Pair], metric: Metric, fair: float) -> bool:
    def lost(of: Metric) -> float:
        return median(_value(after, of) - fair * _value(before, of) for before, after in pairs)

    least = _LEAST[metric][comparison.along_count]
    if metric == "run" and comparison.other.is_program:
        least = max(least, _PROGRAM_BLUR * median(after.wall_s for _, after in pairs))
    if metric == "first_call" and all(after.run_s for _, after in pairs):
        # A first call includes one run, whose change has a finding of its own.
        beyond_run = lost("first_call") - lost("run")
        if beyond_run * lost("first_call") <= 0 or abs(beyond_run) < max(abs(lost("run")), least):
            return False
    if not comparison.along_count:
        return abs(lost(metric)) >= least
    shared = [
        _value(after, metric) < 1.5 * sharing_time(comparison, _running_cpu_s(before), after.context)
        for before, after in pairs
    ]
    return lost(metric) >= least and not (metric == "run" and 2 * sum(shared) > len(shared))


def _running_cpu_s(launch: Launch) -> float:
    overhead = (launch.import_s or 0) + launch.compile_s if launch.case.is_program else 0
    return min((launch.cpu_s or 0) - overhead, (launch.run_s or 0) * sum(launch.context.host_cores))


def _value(launch: Launch, metric: Metric) -> float:
    return launch.value(metric) or 0.0
