"""Whether two cases gave answers that differ by more than rounding."""

import math
from collections.abc import Sequence

from jaxscale.judge.thresholds import ANSWER_DIGITS_SHARE, ANSWER_ROUNDINGS_OF_INPUTS
from jaxscale.model.comparisons import JudgedAxis
from jaxscale.model.launches import Array, Launch


def changed_answer(axis: JudgedAxis, baseline: Sequence[Launch], other: Sequence[Launch]) -> str | None:
    """Say how the answer changed, or None if it did not or the question has no meaning."""
    sides = [[launch.answer for launch in launches if launch.answer] for launches in (baseline, other)]
    if not all(sides):
        return None
    before, after = sides[0][0], sides[1][0]
    scale = max((array.rms for array in before.inputs), default=0.0) or 1.0
    if any(difference(side[0].outputs, again.outputs, scale) for side in sides for again in side[1:]):
        return None  # it differs from launch to launch
    if not axis.keeps_answer(before, after):
        return None
    return difference(before.outputs, after.outputs, scale, after.names)


def difference(
    before: Sequence[Array], after: Sequence[Array], input_scale: float, names: Sequence[str] = ()
) -> str | None:
    if len(before) != len(after):
        return f"it has {len(after)} arrays instead of {len(before)}"
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        name = "it" if len(before) == 1 else f"output {names[index]}" if index < len(names) else f"array {index}"
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            return f"{name} is {new.dtype}{list(new.shape)} instead of {old.dtype}{list(old.shape)}"
        if old.non_finite != new.non_finite:
            return f"{name} has {new.non_finite} non-finite values instead of {old.non_finite}"
        if not old.eps:
            if old.projections != new.projections:
                return f"{name} has other integer values"
            continue
        # Sums with random signs: their spread estimates the root mean square of the difference.
        apart = max(
            math.dist(old.projections, new.projections) / math.sqrt(len(old.projections)), abs(old.rms - new.rms)
        )
        size = max(old.rms, new.rms)
        if apart > old.eps**ANSWER_DIGITS_SHARE * size + ANSWER_ROUNDINGS_OF_INPUTS * old.eps * min(input_scale, 1.0):
            return f"{name} differs by about {apart / size:.1e} of its size, beyond {old.dtype} rounding"
    return None
