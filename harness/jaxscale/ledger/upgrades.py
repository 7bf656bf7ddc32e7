"""What the stored results say about moving along one line, from any of its values to any other."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jaxscale.axes.axis import Axis
from jaxscale.judge.allowance import judged_metrics
from jaxscale.judge.findings import answer_findings
from jaxscale.judge.levels import Level
from jaxscale.ledger.joints import History
from jaxscale.ledger.table import Line, Table
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.verdicts import Verdict


class Stop(NamedTuple):
    """One case of a line. Only a few of its many pairs are judged, and `levels` compare the rest."""

    case: CaseId
    verdicts: dict[CaseId, list[Verdict]]  # against the case before it, and against any that a run compared it with
    levels: dict[Metric, Level]
    answer: int  # the same for cases that compute the same thing


def baselines_in_runs(history: History) -> Mapping[CaseId, Sequence[CaseId]]:
    found = defaultdict(list)
    for verdict in history.judged_in_runs():
        found[verdict.case].append(verdict.baseline)
    return found


def stops_on(
    line: Line, axis: Axis, history: History, table: Table, compared: Mapping[CaseId, Sequence[CaseId]]
) -> Iterator[Stop]:
    """The cases that have times."""
    timed, levels = table.with_times(line), defaultdict[Metric, Level](Level)
    members, answers = set(timed), _answers(timed, axis, history)
    for previous, case in zip([None, *timed], timed, strict=False):
        baselines = dict.fromkeys(one for one in (previous, *compared.get(case, ())) if one in members and one)
        verdicts = {baseline: history.verdicts(axis.between(baseline, case)) for baseline in baselines}
        for step in verdicts[previous] if previous else ():
            levels[step.metric] = levels[step.metric].after(step)
        itself, own = axis.between(case, case), {}
        for metric in judged_metrics(itself):
            if launches := [one for one in table.launches[case] if one.value(metric)]:
                own[metric] = levels[metric].with_limits(itself, metric, launches)
        yield Stop(case, verdicts, own, answers[case])


def _answers(line: Line, axis: Axis, history: History) -> dict[CaseId, int]:
    """Number the distinct answers, so that a change which a later one undoes is none between the two ends."""
    distinct, numbers = line[:1], dict.fromkeys(line[:1], 0)

    def agree(one: CaseId, other: CaseId) -> bool:
        return not answer_findings(axis.between(one, other), history.series[one], history.series[other])

    for previous, case in itertools.pairwise(line):
        numbers[case] = numbers[previous]
        outcomes = history.outcomes(axis.between(previous, case)) if previous.version == case.version else []
        if any(one.kind == "changed-answer" for one in outcomes):
            earlier = (index for index, one in enumerate(distinct) if index != numbers[previous] and agree(one, case))
            numbers[case] = next(earlier, len(distinct))
            distinct += [case] * (numbers[case] == len(distinct))
    return numbers
