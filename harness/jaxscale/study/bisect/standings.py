"""Which releases are good. Small steps add up, so each is held against the best release before it."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import IntEnum

from jaxscale.judge.allowance import judged_metrics
from jaxscale.judge.levels import level_ratio
from jaxscale.judge.summary import is_cut
from jaxscale.judge.thresholds import WORTH_AVOIDING
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.verdicts import Verdict
from jaxscale.study.bisect.series import Series

Verdicts = Mapping[Comparison, Sequence[Verdict]]
Ask = Callable[[Comparison], Sequence[Verdict]]  # it launches whatever the verdicts need


class Standing(IntEnum):
    """A release has the worst standing that any case and metric gives it."""

    GOOD = 0
    UNPROVEN = 1
    BAD = 2


def standings_in(series: Series, steps: Verdicts, to_prove: Collection[CaseId], ask: Ask) -> dict[CaseId, Standing]:
    """Bad releases fail, give another answer than the first good one, or are slower by a ratio worth avoiding."""
    clean = [case for case in series.timed() if not series.fails(case)]
    line = [case for case in clean if not series.changes_answer(clean[0], case)]
    found = dict.fromkeys(line, Standing.GOOD)
    for metric in judged_metrics(series.between(line[0], line[0])) if line else ():
        for case, standing in _along(metric, series, line, steps, to_prove, ask):
            found[case] = max(found[case], standing)
    found |= {case: Standing.BAD for case in series.supported() if case not in found or series.fails(case)}
    # Halving leaves releases out. They count as the worse of the two launched ones around them.
    for before, after in itertools.pairwise(series.supported()):
        for case in series.line[series.line.index(before) + 1 : series.line.index(after)]:
            if not series.known[case]:
                found[case] = max(found[before], found[after])
    return found


def _along(
    metric: Metric, series: Series, line: list[CaseId], steps: Verdicts, to_prove: Collection[CaseId], ask: Ask
) -> Iterator[tuple[CaseId, Standing]]:
    """Follow the level, which is the product of the steps since the best release so far.

    It is only an estimate. Where it crosses the limit or is unknown, the release is compared with the best one.
    """
    best, level, is_bad = line[0], 1.0, False
    for before, case in itertools.pairwise(line):
        step = _on(metric, steps.get(series.between(before, case), ()))
        if series.between(before, case) in steps:
            ratio = _ratio(step)
        else:
            ratio = level_ratio(series.known[before], series.known[case], metric) or 1.0
        level *= ratio
        if is_cut(series.known[case]):
            level, standing = math.nan, Standing.BAD
        elif step and step.is_worse and ratio >= WORTH_AVOIDING:
            level, standing = max(level, ratio), Standing.BAD
        elif case in to_prove or math.isnan(level) or (level >= WORTH_AVOIDING) != is_bad:
            verdicts = ask(series.between(best, case))
            level, standing = _ratio(_on(metric, verdicts)), _standing(metric, verdicts)
            if standing is Standing.GOOD and not level < WORTH_AVOIDING:  # under the floor, or a bound on a gain
                level = 1.0
        else:
            standing = Standing.BAD if is_bad else Standing.GOOD
        is_bad = standing is Standing.BAD
        if standing is Standing.GOOD and step and step.state == "changed" and not step.is_worse and level <= 1:
            best, level = case, 1.0
        yield case, standing


def _on(metric: Metric, verdicts: Sequence[Verdict]) -> Verdict | None:
    """The metric's verdict, if it says something of its own."""
    own = (one for one in verdicts if one.metric == metric and one.state != "not-measured" and not one.follows_run)
    return next(own, None)


def _ratio(verdict: Verdict | None) -> float:
    """It is not a number where only a bound is known."""
    if verdict is None:
        return 1.0
    return verdict.ratio if verdict.ratio and not verdict.at_least else math.nan


def _standing(metric: Metric, verdicts: Sequence[Verdict]) -> Standing:
    """From a comparison with the best release so far."""
    if not (verdict := _on(metric, verdicts)):
        return Standing.GOOD if any(one.state != "not-measured" for one in verdicts) else Standing.UNPROVEN
    if (verdict.is_worse or verdict.suspect) and (verdict.ratio or 1) >= WORTH_AVOIDING:
        return Standing.BAD
    is_bounded = verdict.interval and verdict.interval[1] < WORTH_AVOIDING and not verdict.at_least
    return Standing.GOOD if verdict.is_decided or is_bounded else Standing.UNPROVEN
