"""Compare releases that are not neighbours. Their levels are used, as a product of steps would multiply the errors."""

from collections.abc import Sequence
from statistics import median

from jaxscale.model.launches import Launch, Metric

WORTH_AVOIDING = 1.5


def level_ratio(before: Sequence[Launch], now: Sequence[Launch], metric: Metric) -> float | None:
    old, new = ([value for launch in side if (value := launch.value(metric))] for side in (before, now))
    return median(new) / median(old) if old and new else None


def is_won_back(slowdown: float, remaining: float | None) -> bool:
    return remaining is not None and remaining < max(min(WORTH_AVOIDING, slowdown**0.5), slowdown**0.25)
