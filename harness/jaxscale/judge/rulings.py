"""What the judge says of one comparison, and the record of each of its verdicts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxscale.judge.allowance import policy_for
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Conditions, State, Verdict

STOPPED = "it was stopped before this was known"


class Ruling(NamedTuple):
    """A comparison's verdicts as they stand, and the cases whose further launches could decide an open one."""

    comparison: Comparison
    verdicts: list[Verdict]
    wanted: tuple[CaseId, ...] = ()


def verdict_on(
    comparison: Comparison,
    metric: Metric,
    state: State,
    launches: Sequence[Launch],
    *,
    alternated: bool = True,
    interleaved: bool = False,
    **figures: Any,
) -> Verdict:
    """`launches` say under which conditions it holds."""
    conditions, case, axis = None, comparison.other, comparison.axis
    if launches:
        launch = next((one for one in launches if one.outcome == "ok"), launches[0])
        threshold = policy_for(comparison).threshold
        conditions = Conditions(launch.machine, launch.context.ambient, threshold, alternated, interleaved)
    where = (case.workload, dict(case.params), axis.name, comparison.start, comparison.end)
    return Verdict(*where, metric, state, case, comparison.baseline, axis.parameter, conditions=conditions, **figures)
