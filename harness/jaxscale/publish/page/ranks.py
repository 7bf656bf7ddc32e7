"""Word the answer to "how many ranks?" for each workload, from the verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jaxscale.axes import RANKS
from jaxscale.common.figures import counted, spans
from jaxscale.common.progress import one_line
from jaxscale.judge.pairs import ran
from jaxscale.ledger.joints import History
from jaxscale.ledger.stories import Story
from jaxscale.ledger.table import Table
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.publish.page.cells import Cells
from jaxscale.publish.page.records import RankAnswer

_TROUBLE, _UNCLEAR, _FINE = range(3)


class _Limit(NamedTuple):
    """What one line along the ranks shows, and the case that shows it."""

    severity: int
    words: str
    case: CaseId


def rank_answers(history: History, table: Table, stories: Sequence[Story], cells: Cells) -> dict[str, list[RankAnswer]]:
    """By environment, with the workloads in trouble first. Of a workload's parameters, the most limited speaks."""
    by_baseline, limits = defaultdict(list), defaultdict(list)
    for comparison in (one for one in table.scaling() if one.axis is RANKS):
        by_baseline[comparison.baseline].append(comparison)
    for baseline, comparisons in by_baseline.items():
        if limit := _limit(history, comparisons):
            limits[baseline.environment, _name(baseline)].append(limit)
    blow_ups = {
        _name(member.finding.case): index
        for index, story in enumerate(stories)
        for member in story.members
        if (member.finding.kind, member.finding.axis) == ("blowup", RANKS.name)
    }
    answers = defaultdict(list)
    for (environment, name), each in limits.items():
        severity, words, case = min(each, key=lambda one: (one.severity, one.case.ranks))
        failures = (one for one in cells[case].stories if stories[one].lead.finding.kind == "failure")
        words += f", on other hardware ({joint})" if (joint := cells[case].joint) else ""
        story = next(failures, blow_ups.get(name))
        answers[environment].append(RankAnswer(name, words, severity == _FINE, cells.index[case], story))
    return {
        environment: sorted(each, key=lambda one: (one.is_fine, one.story is None, one.workload))
        for environment, each in answers.items()
    }


def _name(case: CaseId) -> str:
    sources = f"with {' and '.join(case.sources.values())}" if case.sources else ""
    return one_line(" ".join(filter(None, (case.workload, sources, *case.setting))))


def _limit(history: History, comparisons: Sequence[Comparison]) -> _Limit | None:
    """The trouble at the fewest ranks. The comparisons share their baseline, and are in the order of their ranks."""
    verdicts = {one.other: history.verdicts(one) for one in comparisons}
    cases = [comparisons[0].baseline, *verdicts]
    for below, case in zip([cases[0], *cases], cases, strict=False):
        ranks = counted(case.ranks, "ranks")
        if any(one.is_worse and one.alternated for one in verdicts.get(case, ())):
            untried = range(below.ranks + 1, case.ranks)
            words = f"Blows up at {ranks}; {spans(untried)} not tried" if untried else f"Blows up from {ranks}"
            return _Limit(_TROUBLE, words, case)
        if any(one.failed for one in history.series[case]):
            return _Limit(_TROUBLE, f"Fails at {ranks}" + f" with {case.devices} devices" * (case.devices > 1), case)
    timed = [case for case in verdicts if ran(history.series[case]) or verdicts[case][0].ratio]
    if unclear := next((case for case in timed if any(one.is_open or one.is_worse for one in verdicts[case])), None):
        return _Limit(_UNCLEAR, f"Unclear at {counted(unclear.ranks, 'ranks')}", unclear)
    return _Limit(_FINE, f"No blow-up up to {counted(timed[-1].ranks, 'ranks')}", timed[-1]) if timed else None
