"""The decision rule: when a series of paired log ratios shows a change, shows none, or needs more pairs."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Literal

from msgspec import Struct

SCREENING_PAIRS = 3
CONFIRMING_PAIRS = (10, 20)
CHANGE = 1.2
BLOW_UP = 3.0
_LARGE = math.log(3.0)
_PAIRS_FOR_A_LARGE_EFFECT = 4
_FIXED_PAIRS = 7
_TYPICAL_SD = 0.25  # of the log ratio of two identical launches on a noisy machine
_TYPICAL_WEIGHT = 4


class Bar(Struct, frozen=True):
    """The ratios at which a comparison is worth confirming, is reported, and must not stay unnoticed."""

    suspect: float
    report: float
    must_see: float
    two_sided: bool


BETWEEN_ENVIRONMENTS = Bar(suspect=1.15, report=CHANGE, must_see=1.5, two_sided=True)
BEYOND_FAIR_SHARE = Bar(suspect=2.2, report=BLOW_UP, must_see=BLOW_UP, two_sided=False)


class Verdict(Struct, frozen=True):
    state: Literal["pending", "same", "changed", "inconclusive"]
    ratio: float = 1.0
    interval: tuple[float, float] = (0.0, math.inf)
    pairs: int = 0
    suspect: bool = False


def t_quantile(freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(freedom, 0.995))


def estimate(logs: Sequence[float]) -> tuple[float, tuple[float, float]]:
    """The geometric mean ratio and its 99% interval."""
    count, centre = len(logs), fmean(logs)
    freedom, squares = count - 1, variance(logs) * (count - 1) if count > 1 else 0.0
    if count <= _PAIRS_FOR_A_LARGE_EFFECT:
        # So few pairs say next to nothing about their own spread.
        freedom, squares = freedom + _TYPICAL_WEIGHT, squares + _TYPICAL_WEIGHT * _TYPICAL_SD**2
    margin = t_quantile(freedom) * math.sqrt(squares / freedom / count)
    return math.exp(centre), (math.exp(centre - margin), math.exp(centre + margin))


def decide(logs: Sequence[float], bar: Bar, *, expensive: bool = False) -> Verdict:
    """Judge pairs in the order of their launches. Later pairs change no decision, except one that rests on two."""
    if not logs:
        return Verdict("pending")
    if expensive and len(logs) >= 2 and _all_large(logs, bar):
        return _verdict("changed", logs[:2])
    screening, fresh = logs[:SCREENING_PAIRS], logs[SCREENING_PAIRS:]
    suspect = _size(fmean(screening), bar) >= math.log(bar.suspect)
    if len(screening) == SCREENING_PAIRS and not suspect:
        return _verdict("same", screening)
    # Screening picked this comparison for looking extreme, so only fresh pairs may measure it.
    early = SCREENING_PAIRS + _PAIRS_FOR_A_LARGE_EFFECT
    if len(logs) >= early and _all_large(logs[:early], bar):
        return _verdict("changed", fresh[:_PAIRS_FOR_A_LARGE_EFFECT])
    for count in CONFIRMING_PAIRS:
        if len(fresh) < count:
            break
        ratio, (low, high) = estimate(fresh[:count])
        reaches = _size(math.log(ratio), bar) >= math.log(bar.report)
        if reaches and not low <= 1 <= high:
            return _verdict("changed", fresh[:count])
        could_hide = max(_size(math.log(end), bar) for end in (low, high)) >= math.log(bar.must_see)
        if not reaches and not could_hide:
            return _verdict("same", fresh[:count])
        if count == CONFIRMING_PAIRS[-1]:
            return _verdict("inconclusive", fresh[:count])
    return Verdict("pending", *estimate(logs), len(logs), suspect)


def stands_out(ratio: float, interval: tuple[float, float], pairs: int) -> bool:
    """For a fixed number of pairs, too few to screen and then confirm: a higher bar makes up for that."""
    reaches = abs(math.log(ratio)) >= math.log(BETWEEN_ENVIRONMENTS.must_see)
    return pairs >= _FIXED_PAIRS and reaches and not interval[0] <= 1 <= interval[1]


def _verdict(state: Literal["same", "changed", "inconclusive"], logs: Sequence[float]) -> Verdict:
    return Verdict(state, *estimate(logs), len(logs))


def _size(log_ratio: float, bar: Bar) -> float:
    return abs(log_ratio) if bar.two_sided else log_ratio


def _all_large(logs: Sequence[float], bar: Bar) -> bool:
    return min(logs) >= _LARGE or (bar.two_sided and max(logs) <= -_LARGE)
