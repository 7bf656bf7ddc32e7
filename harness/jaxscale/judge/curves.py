"""The shape of one metric over some sizes: its exponents, with a fixed cost taken off."""

import math
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

import mpmath

from jaxscale.judge import rule, thresholds
from jaxscale.judge.allowance import floor_for, policy_for
from jaxscale.judge.summary import ByCase
from jaxscale.model.cases import Metric
from jaxscale.model.comparisons import Comparison, Rung
from jaxscale.model.launches import Launch

_FLAT, _STEEPEST = 1e-3, 20.0


class Point(NamedTuple):
    size: float
    value: float


class Rungs(NamedTuple):
    """The sizes that a verdict rests on, each about half of the next or less."""

    fixed: Rung | None
    low: Rung
    middle: Rung
    top: Rung


def is_expensive(launches: Sequence[Launch]) -> bool:
    return any(launch.wall_s >= thresholds.EXPENSIVE_PAIR_S for launch in launches)


def exponent(start: Point, end: Point, base: Point | None = None, noise: float = 0.0) -> float:
    """The p for which `fixed + a * size**p` goes through the points. Without a smaller `base`, nothing is fixed."""
    if base is None:
        return math.log(end.value / start.value, end.size / start.size)
    before, after = (max(point.value - base.value, noise * base.value) for point in (start, end))

    def miss(power: float) -> float:
        low, high = ((point.size / base.size) ** power - 1 for point in (start, end))
        return float(high / low - after / before)

    if miss(_FLAT) >= 0 or miss(_STEEPEST) <= 0:
        return 0.0 if miss(_FLAT) >= 0 else _STEEPEST
    return float(mpmath.fp.findroot(miss, (_FLAT, _STEEPEST), solver="bisect", tol=1e-6, verify=False))


def _jackknifed(statistic: Callable[[Sequence[int]], float], count: int) -> list[float]:
    """What each round adds to a statistic of all. Differences within one round alone would be mostly noise."""
    whole = statistic(range(count))
    if count == 1:
        return [whole]
    return [count * whole - (count - 1) * statistic([i for i in range(count) if i != left]) for left in range(count)]


class Curve:
    """One metric at the chosen sizes, in every round that has them all."""

    def __init__(
        self,
        comparison: Comparison,
        metric: Metric,
        rungs: Rungs,
        values: dict[Rung, list[float]],
        launches: ByCase,
        pacing: thresholds.Pacing,
    ) -> None:
        self._comparison, self._rungs, self._values = comparison, rungs, values
        self._fair, self._pacing = comparison.fair_exponent, pacing
        self._floor = floor_for(comparison, metric, launches[rungs.low.case])
        self._is_expensive = is_expensive(launches[rungs.top.case])

    def estimate(self, start: Rung, end: Rung) -> tuple[float, rule.Interval]:
        """The exponent between two sizes, with its interval."""
        ratio, interval = rule.estimate(self._excesses(start, end), self._pacing)
        middle, low, high = (max(self._fair + math.log(one, end.size / start.size), 0) for one in (ratio, *interval))
        return middle, (low, high)

    def is_a_blowup(self) -> bool:
        _, low, middle, top = self._rungs
        steps = [(start, end) for start, end in ((low, middle), (middle, top)) if start != end]
        if self._rise() < self._floor:
            return False
        if any(self._exceeds(self._raw_excesses(*step), policy_for(self._comparison).threshold) for step in steps):
            return True
        goes_on = all(self.estimate(*step)[0] >= self._fair + thresholds.GROWTH_IN_EACH_STEP for step in steps)
        least = max((top.size / low.size) ** thresholds.GROWTH_OF_A_BLOWUP, thresholds.LEAST_EXCESS_OF_GROWTH)
        return len(steps) == 2 and goes_on and self._exceeds(self._excesses(low, top), least)

    def is_fair(self) -> bool:
        _, low, middle, top = self._rungs
        if self._rise() < max(self._floor, self._noise() * geometric_mean(self._values[low])):
            return True
        (last, (_, last_most)), (_, (_, most)) = self.estimate(middle, top), self.estimate(low, top)
        may_be_a_cliff = max(self._raw_excesses(low, middle)) >= policy_for(self._comparison).threshold
        is_excluded = min(last_most, most) < self._fair + thresholds.GROWTH_OF_A_BLOWUP and not may_be_a_cliff
        return last < self._fair + thresholds.GROWTH_THAT_IS_FAIR and is_excluded

    def is_one_step(self) -> bool:
        fixed, low, middle, top = self._rungs
        first, last = self.estimate(low, middle)[0], self.estimate(middle, top)[1][0]
        stands_out = not fixed or self._point(low).value > (1 + self._noise()) * self._point(fixed).value
        return stands_out and first < self._fair + thresholds.GROWTH_THAT_IS_FAIR <= last

    def _rise(self) -> float:
        return self._point(self._rungs.top).value - self._point(self._rungs.fixed or self._rungs.low).value

    def _noise(self) -> float:
        by_burst = self._pacing is thresholds.BY_BURST
        return thresholds.GROWTH_NOISE_BY_BURST if by_burst else thresholds.GROWTH_NOISE_BY_LAUNCH

    def _point(self, rung: Rung, rounds: Sequence[int] | None = None) -> Point:
        values = self._values[rung]
        return Point(rung.size, geometric_mean(values if rounds is None else [values[index] for index in rounds]))

    def _excesses(self, start: Rung, end: Rung) -> list[float]:
        """For each round, how many times the fair growth there is between two sizes, beyond the fixed cost."""
        fixed = self._rungs.fixed or (self._rungs.low if start != self._rungs.low else None)

        def power(rounds: Sequence[int]) -> float:
            base = self._point(fixed, rounds) if fixed else None
            return exponent(self._point(start, rounds), self._point(end, rounds), base, self._noise())

        return [(end.size / start.size) ** (one - self._fair) for one in _jackknifed(power, len(self._values[end]))]

    def _raw_excesses(self, start: Rung, end: Rung) -> list[float]:
        fair = (end.size / start.size) ** self._fair
        return [after / before / fair for before, after in zip(self._values[start], self._values[end], strict=True)]

    def _exceeds(self, ratios: Sequence[float], least: float) -> bool:
        within = rule.Band(0.0, least)
        limits = rule.Limits(self._pacing, 1.0, within, within, within, within, within)
        return rule.decide(ratios, limits, expensive=self._is_expensive) == "changed"
