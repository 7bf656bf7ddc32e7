"""What the judge says of one comparison, and the record of each of its verdicts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxscale.judge.allowance import policy_for
from jaxscale.judge.validity import tracks_a_rate
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Conditions, Verdict


class Estimate(NamedTuple):
    """What an estimator makes of one metric, and whether further launches could decide it."""

    verdict: Verdict
    is_pending: bool = False


class Ruling(NamedTuple):
    """A comparison's verdicts as they stand, and the cases whose further launches could decide an open one."""

    comparison: Comparison
    verdicts: list[Verdict]
    wanted: tuple[CaseId, ...] = ()


def verdict_on(
    comparison: Comparison,
    metric: Metric,
    launches: Sequence[Launch],
    *,
    alternated: bool = True,
    interleaved: bool = False,
    **figures: Any,
) -> Verdict:
    """A verdict that is not yet decided. `launches` say under which conditions it holds."""
    conditions, case, axis = None, comparison.other, comparison.axis
    if launches:
        launch = next((one for one in launches if one.outcome == "ok"), launches[0])
        threshold = policy_for(comparison).threshold
        conditions = Conditions(launch.machine, launch.context.ambient, threshold, alternated, interleaved)
    where = (case.workload, dict(case.params), axis.name, comparison.start, comparison.end)
    figures |= {"conditions": conditions, "is_a_rate": metric == "value" and tracks_a_rate(launches)}
    return Verdict(*where, metric, "inconclusive", case, comparison.baseline, axis.parameter, **figures)
