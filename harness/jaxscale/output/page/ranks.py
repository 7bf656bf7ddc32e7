"""Word the answer to "how many ranks?" for each workload, from the verdicts."""

from collections import defaultdict
from collections.abc import Sequence

from jaxscale.axes import RANKS
from jaxscale.common.figures import counted, spans
from jaxscale.common.progress import one_line
from jaxscale.investigate.history.joints import History
from jaxscale.investigate.history.stories import Story
from jaxscale.investigate.history.table import Table
from jaxscale.judge.pairs import ran
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.output.page.cells import Cells
from jaxscale.output.page.records import RankAnswer

_FINE = "No blow-up"


def rank_answers(history: History, table: Table, stories: Sequence[Story], cells: Cells) -> dict[str, list[RankAnswer]]:
    """By environment, with the workloads in trouble first."""
    by_workload: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for comparison in sorted((one for one in table.scaling() if one.axis is RANKS), key=lambda one: one.other.ranks):
        by_workload[comparison.other.environment, _name(comparison.other)].append(comparison)
    blow_ups = {
        _name(story.lead.finding.case): index
        for index, story in enumerate(stories)
        if (story.lead.finding.kind, story.lead.finding.axis) == ("blowup", RANKS.name)
    }
    answers = defaultdict(list)
    for (environment, name), comparisons in by_workload.items():
        if found := _rank_limit(history, comparisons):
            text, case = found
            failures = (one for one in cells[case].stories if stories[one].lead.finding.kind == "failure")
            story = next(failures, blow_ups.get(name))
            answers[environment].append(RankAnswer(name, text, text.startswith(_FINE), cells.index[case], story))
    return {
        environment: sorted(each, key=lambda one: (one.is_fine, one.story is None, one.workload))
        for environment, each in answers.items()
    }


def _name(case: CaseId) -> str:
    return one_line(" ".join((case.workload, *case.setting)))


def _rank_limit(history: History, comparisons: Sequence[Comparison]) -> tuple[str, CaseId] | None:
    """The answer for one workload, whose comparisons are in the order of their ranks, and the case that shows it."""
    cases = sorted(dict.fromkeys(side for one in comparisons for side in one.sides), key=lambda case: case.ranks)
    verdicts = {one: history.verdicts(one) for one in comparisons}
    if blown := next(
        (one.other for one in comparisons if any(v.is_worse and v.alternated for v in verdicts[one])), None
    ):
        below = max(case.ranks for case in cases if case.ranks < blown.ranks)
        if untried := range(below + 1, blown.ranks):
            return f"Blows up at {counted(blown.ranks, 'ranks')}; {spans(untried)} not tried", blown
        return f"Blows up from {counted(blown.ranks, 'ranks')}", blown
    if failing := next((case for case in cases if any(one.failed for one in history.series[case])), None):
        devices = f" with {failing.devices} devices" if failing.devices > 1 else ""
        return f"Fails at {counted(failing.ranks, 'ranks')}{devices}", failing
    timed = [one for one in comparisons if ran(history.series[one.other]) or verdicts[one][0].ratio]
    if unclear := next((one for one in timed if any(v.is_open or v.is_worse for v in verdicts[one])), None):
        return f"Unclear at {counted(unclear.other.ranks, 'ranks')}", unclear.other
    return (f"{_FINE} up to {counted(timed[-1].other.ranks, 'ranks')}", timed[-1].other) if timed else None
