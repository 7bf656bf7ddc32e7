"""Whether swapping a package between two environments moves the step between them."""

import math
from collections.abc import Sequence

from jaxscale.judge import rule, thresholds
from jaxscale.judge.answers import changed_answer
from jaxscale.judge.pairs import interleaved_readings, pairs_of, readings
from jaxscale.model.comparisons import JudgedAxis
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch


def rounds_for_a_swap(step: Finding) -> int:
    """Few are enough for a failure, and for a step that is large or stands far out of its own noise."""
    if step.ratio and step.interval:
        size, width = abs(math.log(step.ratio)), math.log(step.interval[1] / step.interval[0])
        if size < min(math.log(thresholds.CLEAR_STEP), 2 * width):
            return thresholds.SWAP_ROUNDS
    return thresholds.SWAP_ROUNDS_FOR_A_CLEAR_STEP


def moves_the_step(
    step: Finding, axis: JudgedAxis, own: Sequence[Launch], swapped: Sequence[Launch], *, is_forward: bool
) -> bool | None:
    """Whether a forward swap makes the step, or a backward one undoes it. None if these launches cannot tell."""
    if step.kind in ("failure", "recovery"):
        return endings(swapped).isdisjoint(endings(own))
    if step.metric is None or not step.ratio:
        return bool(changed_answer(axis, own, swapped))
    pairs = pairs_of(own, swapped)
    seen = (interleaved_readings(pairs) if step.metric == "run" else []) or readings(pairs, step.metric)
    if pairs and all(launch.cut_short for pair in pairs for launch in pair):
        return False  # it is as slow with the swap as without
    if not (ratios := [one.ratio if is_forward else 1 / one.ratio for one in seen]):
        return None
    return math.log(rule.estimate(ratios)[0]) / math.log(step.ratio) >= thresholds.SHARE_THAT_CARRIES_A_STEP


def endings(launches: Sequence[Launch]) -> set[str]:
    """How a case fails if it always does, and otherwise "ok"."""
    return {one.outcome for one in launches} if all(one.failed for one in launches) else {"ok"}
