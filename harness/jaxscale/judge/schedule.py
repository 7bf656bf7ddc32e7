"""Which cases need another launch, and how long each may run."""

from collections.abc import Sequence

from msgspec import Struct

from jaxscale.judge.cases import ByCase, is_settled
from jaxscale.judge.fair_share import fair_ratio
from jaxscale.judge.rule import BLOW_UP, SCREENING_PAIRS
from jaxscale.judge.timing import judge_metrics, pairs_of
from jaxscale.model.cases import CaseId, Comparison
from jaxscale.model.launches import Cut, Launch

_LAUNCHES_TO_COUNT_FAILURES = 7
_MOST_ROUNDS = 30  # reached only when failures keep breaking up the pairs
_NEVER_CUT_BEFORE_S = 30.0  # below this, the real ratio is worth the wait
_CUT_AT = 1.17 * BLOW_UP  # far enough past the bar that the lower bound alone clears it


class Effort(Struct, frozen=True):
    """Bounds on the launches of a case. Between them, it gets as many as its verdicts need."""

    least: int = 1
    most: int = _MOST_ROUNDS


def due(cases: Sequence[CaseId], comparisons: Sequence[Comparison], launches: ByCase, effort: Effort) -> set[CaseId]:
    wanted, decided = set(), set()
    for comparison in comparisons:
        baseline, other = launches[comparison.baseline], launches[comparison.other]
        if is_settled(baseline) or is_settled(other):
            continue
        judged = judge_metrics(comparison, pairs_of(baseline, other))
        if not judged or any(one.verdict.state == "pending" for one in judged):
            wanted |= {comparison.baseline, comparison.other}
        else:
            decided |= {comparison.baseline, comparison.other}
    for case in cases:
        least = 0 if case in decided else SCREENING_PAIRS
        if any(launch.failed for launch in launches[case]):
            least = _LAUNCHES_TO_COUNT_FAILURES
        if len(launches[case]) < max(least, effort.least):
            wanted.add(case)
    return {case for case in wanted if len(launches[case]) < effort.most and not is_settled(launches[case])}


def cut_for(case: CaseId, comparisons: Sequence[Comparison], launches: ByCase) -> Cut | None:
    """A case may be cut short once all of its baselines are known, unless it is itself a baseline."""
    cuts = []
    own = [comparison for comparison in comparisons if case in (comparison.baseline, comparison.other)]
    for comparison in own:
        known = [launch for launch in launches[comparison.baseline] if launch.outcome == "ok"]
        if comparison.baseline == case or not known:
            return None
        cuts.append(cut_beside(known, fair_ratio(comparison, known[-1].context, known[-1].context)))
    return Cut(max(cut.first_call_s for cut in cuts), max(cut.run_s for cut in cuts)) if cuts else None


def cut_beside(healthy: Sequence[Launch], fair: float = 1.0) -> Cut:
    first_call_s, run_s = (max(launch.value(metric) or 0 for launch in healthy) for metric in ("first_call", "run"))
    return Cut(*(max(_NEVER_CUT_BEFORE_S, _CUT_AT * fair * seconds) for seconds in (first_call_s, run_s)))
