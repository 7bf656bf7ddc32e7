"""What the stored results say about moving along one line, from any of its values to any other."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jaxscale.axes.axis import Axis
from jaxscale.investigate.history.joints import History
from jaxscale.investigate.history.table import Line, Table
from jaxscale.judge.allowance import judged_metrics
from jaxscale.judge.levels import Level
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.verdicts import Verdict


class Stop(NamedTuple):
    """One case of a line. Only a few of its many pairs are judged, and `levels` compare the rest."""

    case: CaseId
    verdicts: dict[CaseId, list[Verdict]]  # against the case before it, and against any that a run compared it with
    levels: dict[Metric, Level]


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
    members = set(timed)
    for previous, case in zip([None, *timed], timed, strict=False):
        baselines = dict.fromkeys(one for one in (previous, *compared.get(case, ())) if one in members and one)
        verdicts = {baseline: history.verdicts(axis.between(baseline, case)) for baseline in baselines}
        for step in verdicts[previous] if previous else ():
            levels[step.metric] = levels[step.metric].after(step)
        itself, own = axis.between(case, case), {}
        for metric in judged_metrics(itself):
            if launches := [one for one in table.launches[case] if one.value(metric)]:
                own[metric] = levels[metric].with_limits(itself, metric, launches)
        yield Stop(case, verdicts, own)
