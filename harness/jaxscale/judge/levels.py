"""What a history's steps and levels say about releases that no run has compared with each other."""

import math
from collections.abc import Sequence

from jaxscale.judge import thresholds
from jaxscale.judge.pairs import typical
from jaxscale.model.cases import Metric
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch


def accounts_for(step: Finding, change: Finding) -> bool:
    """Whether one step is most of a change over a longer stretch."""
    share = math.log(step.ratio or 1) / math.log(change.ratio) if change.ratio else 0.0
    return share >= thresholds.SHARE_THAT_CARRIES_A_STEP


def level_ratio(before: Sequence[Launch], now: Sequence[Launch], metric: Metric) -> float | None:
    old, new = typical(before, metric), typical(now, metric)
    return new / old if old and new else None


def is_worth_avoiding(step: Finding) -> bool:
    return step.kind == "failure" or (step.kind == "regression" and (step.ratio or 0) >= thresholds.WORTH_AVOIDING)


def is_won_back(slowdown: float, remaining: float | None) -> bool:
    """Whether most of a slowdown is gone."""
    lenient, strict = (slowdown ** (1 - share) for share in thresholds.WON_BACK_SHARE)
    return remaining is not None and remaining < max(min(thresholds.WORTH_AVOIDING, lenient), strict)


def is_blow_up_gone(blow_up: Finding, scaling_now: float | None, time_now: float | None) -> bool:
    """Whether it scales fairly now, or takes far less time. Slipping under the least reportable loss is neither."""
    assert blow_up.ratio and blow_up.excess
    threshold, fair = thresholds.POLICIES["scaling"].threshold, blow_up.ratio / blow_up.excess
    return bool((scaling_now and scaling_now < threshold * fair) or (time_now and time_now < 1 / threshold))
