"""Verdicts on two values of a history that no run has measured together, from the steps between them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from jaxscale.common.figures import rounded
from jaxscale.judge import rule, thresholds
from jaxscale.judge.allowance import limits_for
from jaxscale.judge.pairs import typical
from jaxscale.model.cases import Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Launch
from jaxscale.model.reasons import Reason
from jaxscale.model.verdicts import Verdict


class Level(NamedTuple):
    """One metric of one case, with what the steps along its line have shown up to it."""

    figure: float
    values: list[float]  # of its launches
    is_bound: bool
    limits: rule.Limits  # with this case as the baseline
    steps: float  # the product of the confirmed changes so far
    doubts: int  # how many steps so far have no confirmed verdict


def level_of(
    comparison: Comparison, metric: Metric, launches: Sequence[Launch], steps: Sequence[Verdict]
) -> Level | None:
    """`comparison` is any along the line, and `steps` are the verdicts between its neighbours, up to this case."""
    if not (figure := typical(launches, metric)):
        return None
    known = [launch for launch in launches if launch.value(metric)]
    confirmed = [step for step in steps if step.is_decided and step.alternated]
    return Level(
        rounded(figure, 3),
        [launch.value(metric) or 0.0 for launch in known],
        any(launch.is_lower_bound(metric) for launch in known),
        limits_for(comparison, metric, known, known[0].context),
        math.prod(step.ratio or 1.0 for step in confirmed if step.state == "changed"),
        len(steps) - len(confirmed),
    )


def decide(blank: Verdict, before: Level | None, after: Level | None) -> Verdict:
    """It is never `same`. A change counts as alternated if the confirmed steps account for it.

    The ratio is that of the two cases' own figures. A product of many steps would add up their errors.
    """
    if not before or not after:
        return blank.because(Reason.ONE_FIGURE())
    ratio, steps, limits = after.figure / before.figure, after.steps / before.steps, before.limits
    at_least = before.is_bound or after.is_bound
    verdict = replace(blank, ratio=ratio, before=before.figure, after=after.figure, at_least=at_least)
    slower, faster = (after, before) if ratio > 1 else (before, after)
    if faster.is_bound or (slower.is_bound and limits.unchanged.holds(ratio)):
        return verdict.because(Reason.LOWER_BOUND())
    if limits.unchanged.holds(ratio):
        reason = Reason.OPEN_STEP if after.doubts != before.doubts else Reason.NO_STEP
        return verdict.because(reason() if limits.unchanged.holds(steps) else Reason.UNDONE())
    if not limits.unchanged.holds(steps) and math.log(steps, ratio) >= thresholds.SHARE_THAT_CARRIES_A_STEP:
        assert blank.conditions
        return replace(verdict, state="changed", conditions=replace(blank.conditions, alternated=True))
    ratios = [new / old for old, new in zip(before.values, after.values, strict=False)]
    if not limits.harmless.holds(ratio) and rule.decide_apart(ratios, limits) == "changed":
        return replace(verdict, state="changed")
    return verdict.because(Reason.UNEXPLAINED(), suspect=True)
