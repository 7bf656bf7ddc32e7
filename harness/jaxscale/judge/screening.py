"""Rough answers from a few launches, which steer a search. None of them is reported as a verdict."""

import math
from collections.abc import Sequence

from jaxscale.judge import thresholds
from jaxscale.judge.allowance import judged_metrics, limits_for
from jaxscale.judge.levels import level_ratio
from jaxscale.judge.pairs import ran
from jaxscale.judge.summary import is_cut
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Launch


def gap(comparison: Comparison, before: Sequence[Launch], after: Sequence[Launch]) -> float:
    """The largest ratio, either way, among the metrics that seem to have changed; 1 if none has."""
    if (is_cut(before) and ran(after)) or (is_cut(after) and ran(before)):
        return math.inf  # a lower bound does not say how wide the gap is
    gaps = [1.0]
    for metric in judged_metrics(comparison):
        old, new = ([launch for launch in ran(side) if launch.value(metric)] for side in (before, after))
        ratio = level_ratio(old, new, metric)
        if ratio and not limits_for(comparison, metric, old, new[0].context).unchanged.holds(ratio):
            gaps.append(max(ratio, 1 / ratio))
    return max(gaps)


def launches_to_see_a_failure(rate: float) -> int:
    """How many launches would very likely show a failure that comes at this rate."""
    return math.ceil(math.log(thresholds.RISK_OF_MISSING_A_FAILURE) / math.log(1 - rate))


def launches_beside_a_failure(failing: Sequence[Launch]) -> int:
    """How many clean launches clear a neighbour of this case, which may fail at half its rate."""
    rate = sum(launch.failed for launch in failing) / len(failing)
    return min(launches_to_see_a_failure(rate / 2), thresholds.MOST_LAUNCHES_BESIDE_A_FAILURE)
