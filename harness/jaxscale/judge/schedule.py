"""Which cases need another launch, and how long each may run."""

import math
from collections.abc import Sequence

from msgspec import Struct

from jaxscale.judge import growth, thresholds
from jaxscale.judge.allowance import judged_metrics, limits_for
from jaxscale.judge.pairs import ran
from jaxscale.judge.summary import ByCase, is_final
from jaxscale.judge.verdicts import judge
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Context, Cut, Launch


class Effort(Struct, frozen=True):
    """Bounds on the launches of a case. Between them, it gets as many as its verdicts need."""

    least: int = 1
    most: int = thresholds.MOST_ROUNDS
    repeats_a_timeout: bool = True  # to learn whether it comes every time


def due(cases: Sequence[CaseId], comparisons: Sequence[Comparison], launches: ByCase, effort: Effort) -> set[CaseId]:
    """The cases to launch in the next round."""
    wanted, compared = set[CaseId](), set[CaseId]()
    for ruling in judge(comparisons, launches):
        if not any(_is_done(launches[case], effort) for case in ruling.wanted):
            wanted.update(ruling.wanted)
        if any(verdict.pairs for verdict in ruling.verdicts):
            compared.update(ruling.comparison.cases)
    for case in cases:
        least = 0 if case in compared else thresholds.LAUNCHES_ALONE
        if any(launch.failed for launch in launches[case]):
            least = thresholds.LAUNCHES_TO_COUNT_FAILURES
        if len(launches[case]) < max(least, effort.least):
            wanted.add(case)
    return {case for case in wanted if not _is_done(launches[case], effort)}


def _is_done(launches: Sequence[Launch], effort: Effort) -> bool:
    has_timed_out = any(launch.failed and launch.outcome == "timeout" for launch in launches)
    return len(launches) >= effort.most or is_final(launches) or (has_timed_out and not effort.repeats_a_timeout)


def likely_rounds(comparisons: Sequence[Comparison], effort: Effort) -> int:
    """How many rounds to expect, for an estimate of the time."""
    if comparisons and all(one.other.is_compile_only for one in comparisons):
        return 1
    is_a_change = any(one.axis.question == "change" for one in comparisons)
    usual = thresholds.PAIRS_THAT_BORROW_A_SPREAD if is_a_change else thresholds.LAUNCHES_ALONE
    return min(max(usual, effort.least), effort.most)


def cut_for(case: CaseId, comparisons: Sequence[Comparison], launches: ByCase) -> Cut | None:
    """Where a launch may be stopped. A baseline never may, and neither may a case whose baselines are not all known."""
    ladders = [one for one in comparisons if one.ladder and case in one.cases]
    if cut := next(filter(None, (growth.cut_for(case, one, launches) for one in ladders)), None):
        return cut  # a size that would never end is stopped on every side of any other axis
    cuts = []
    for comparison in comparisons:
        if case in comparison.sides and not comparison.ladder:
            healthy = ran(launches[comparison.baseline])
            if comparison.baseline == case or not healthy:
                return None
            # Until the case has run, its baseline says which cores it will have.
            cuts.append(cut_beside(comparison, healthy, (launches[case] or healthy)[-1].context))
    return Cut(max(cut.first_call_s for cut in cuts), max(cut.run_s for cut in cuts)) if cuts else None


def cut_beside(comparison: Comparison, healthy: Sequence[Launch], context: Context | None = None) -> Cut:
    """The times beyond which a call is a large change from every one of the `healthy` launches."""

    def limit(metric: Metric) -> float:
        if metric not in judged_metrics(comparison):
            return math.inf
        large = [
            value * limits_for(comparison, metric, [launch], context or launch.context).moderate.high
            for launch in healthy
            if (value := launch.value(metric))
        ]
        return max(thresholds.NEVER_CUT_BEFORE_S, thresholds.CUT_MARGIN * max(large, default=math.inf))

    return Cut(limit("first_call"), limit("run"))
