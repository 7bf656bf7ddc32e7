"""The decision rule: when a series of paired ratios shows a change, shows none, or needs more pairs."""

import functools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import mpmath

from jaxscale.judge import thresholds
from jaxscale.judge.thresholds import Pacing

Interval = tuple[float, float]
Decision = Literal["same", "changed", "pending"]
_LARGEST_T = 20.0  # 99.99% at four degrees of freedom, the fewest that a series has, takes 15.5


class Band(NamedTuple):
    """The ratios that lie strictly between two limits."""

    low: float
    high: float

    def holds(self, *ratios: float) -> bool:
        return all(self.low < ratio < self.high for ratio in ratios)


class Limits(NamedTuple):
    """The bands of one comparison and metric, from the narrowest to the widest."""

    pacing: Pacing
    neutral: float  # the ratio of two sides between which nothing is wrong
    unsuspected: Band
    unchanged: Band
    harmless: Band  # what `same` promises
    small: Band
    moderate: Band  # beyond it a change is large
    among: int = 1


@functools.cache
def _t_quantile(freedom: int, confidence: float) -> float:
    """The t within which Student's distribution has this much of its weight, on both sides together."""

    def surplus(t: float) -> float:
        return float(mpmath.fp.betainc(0.5, freedom / 2, 0, t * t / (t * t + freedom), regularized=True)) - confidence

    return float(mpmath.fp.findroot(surplus, (0.0, _LARGEST_T), solver="bisect", tol=1e-9, verify=False))


def estimate(
    ratios: Sequence[float], pacing: Pacing = thresholds.BY_LAUNCH, confidence: float = thresholds.CONFIDENCE
) -> tuple[float, Interval]:
    """The geometric mean and its t interval."""
    logs = [math.log(ratio) for ratio in ratios]
    centre = fmean(logs)
    freedom, squares = len(logs) - 1, sum((log - centre) ** 2 for log in logs)
    if len(logs) <= thresholds.PAIRS_THAT_BORROW_A_SPREAD:
        freedom += thresholds.PAIRS_THAT_BORROW_A_SPREAD
        squares += thresholds.PAIRS_THAT_BORROW_A_SPREAD * pacing.typical_spread**2
    margin = _t_quantile(freedom, confidence) * math.sqrt(squares / freedom / len(logs))
    return math.exp(centre), (math.exp(centre - margin), math.exp(centre + margin))


def pairs_for_a_change(pacing: Pacing, *, large: bool, expensive: bool) -> int:
    if not large:
        return pacing.pairs_for_a_change
    return thresholds.PAIRS_FOR_A_LARGE_EXPENSIVE_CHANGE if expensive else pacing.pairs_for_a_large_change


def decide(ratios: Sequence[float], limits: Limits, *, expensive: bool = False) -> Decision:
    """Judge pairs whose sides alternated. Every pair counts, so further ones can withdraw a decision."""
    ratio, interval = estimate(ratios, limits.pacing)
    if not limits.unchanged.holds(ratio):
        large = _is_large(ratios, limits)
        enough = len(ratios) >= pairs_for_a_change(limits.pacing, large=large, expensive=expensive)
        return "changed" if enough and (large or _is_clear(ratios, ratio, limits)) else "pending"
    if len(ratios) < thresholds.PAIRS_FOR_SAME or not limits.harmless.holds(*interval):
        return "pending"
    is_calm = limits.unsuspected.holds(ratio) or limits.unchanged.holds(*interval)
    return "same" if is_calm or len(ratios) >= thresholds.PAIRS_FOR_SAME_WHEN_SUSPECT else "pending"


def decide_apart(ratios: Sequence[float], limits: Limits, *, expensive: bool = False) -> Decision:
    """Judge launches from separate runs. Drift can hide a change or fake a small one, so these are never `same`."""
    ratio, (low, high) = estimate(ratios)
    is_beyond_drift = not limits.harmless.holds(ratio) and not low <= limits.neutral <= high
    few_suffice = expensive and _is_large(ratios, limits)
    least = thresholds.PAIRS_FOR_A_LARGE_EXPENSIVE_CHANGE if few_suffice else thresholds.PAIRS_FOR_SAME
    return "changed" if is_beyond_drift and len(ratios) >= least else "pending"


def is_exhausted(ratios: Sequence[float], limits: Limits) -> bool:
    """Whether no more pairs are to be made: all have been, or even all would leave the interval too wide."""
    if len(ratios) >= limits.pacing.most_pairs:
        return True
    ratio, (_, high) = estimate(ratios, limits.pacing)
    final_margin = (high / ratio) ** math.sqrt(len(ratios) / limits.pacing.most_pairs)
    is_hopeless = limits.unsuspected.holds(ratio) and not limits.harmless.holds(limits.neutral * final_margin)
    return len(ratios) >= thresholds.PAIRS_BEFORE_GIVING_UP and is_hopeless


def _is_large(ratios: Sequence[float], limits: Limits) -> bool:
    return min(ratios) >= limits.moderate.high or max(ratios) <= limits.moderate.low


def _is_clear(ratios: Sequence[float], ratio: float, limits: Limits) -> bool:
    if limits.small.holds(ratio):
        confidence = thresholds.CONFIDENCE_OF_A_SMALL_CHANGE
    elif len(ratios) == limits.pacing.pairs_for_a_change:
        confidence = limits.pacing.confidence_at_that_look
    else:
        confidence = thresholds.CONFIDENCE_OF_A_CHANGE
    risk = (1 - confidence) * min(1, thresholds.COMPARISONS_AT_FULL_RISK / limits.among)
    low, high = estimate(ratios, limits.pacing, min(1 - risk, thresholds.CONFIDENCE_OF_A_SMALL_CHANGE))[1]
    return not low <= limits.neutral <= high
