"""`summed-twice`: an answer that is wrong by the count of devices."""

import math
from collections.abc import Iterator

import libcst as cst

from jaxscale.common.figures import number
from jaxscale.judge import thresholds
from jaxscale.model.launches import Array
from jaxscale.study.edits.edit import Edit
from jaxscale.study.edits.source import called_name, source_of
from jaxscale.study.explain.evidence import Evidence, Sign
from jaxscale.worker.probes.frames import Spot

_ADVICE = (
    "sum over the devices once: drop this one, or take the mean; in shard_map, the gradient of a replicated argument "
    "is summed already"
)
_MOST_SUMS_TRIED = 3


def sign(evidence: Evidence) -> Sign | None:
    side, baseline = evidence.side, evidence.baseline
    if not baseline or (count := side.case.devices / baseline.case.devices) == 1:
        return None
    before, after = (next((one.answer for one in each.launches if one.answer), None) for each in (baseline, side))
    pairs = list(zip(before.outputs, after.outputs, strict=False)) if before and after else []
    factor = next((one for one in (count, count**2) if any(_is_scaled(*pair, one) for pair in pairs)), None)
    sums = sorted(evidence.seen.sums, key=lambda one: one.is_of_copies)[::-1]
    if not sums:
        return None
    spots = list(dict.fromkeys(one.spot for one in sums))[:_MOST_SUMS_TRIED]
    # Where the sum is only a part of the answer, as a gradient is of an update, only a rerun shows the factor.
    words = f"the answer is {number(factor)} times as large" if factor else "a part of the answer grows with the count"
    return Sign(
        f"{words}: each device already has the total, and this line adds them up again",
        evidence.place(spots[0], "psum"),
        sure_share=1.0 if factor else 0.0,
        advice=_ADVICE,
        edits=tuple(edit for spot in spots for edit in _summed_once(spot)),
    )


def _is_scaled(before: Array, after: Array, factor: float) -> bool:
    expected, within = [factor * one for one in before.projections], thresholds.SUM_MATCHES_WITHIN
    is_alike = before.eps and before.rms and len(expected) == len(after.projections)
    return bool(is_alike) and math.dist(expected, after.projections) <= within * factor * before.rms


def _summed_once(spot: Spot) -> Iterator[Edit]:
    source = source_of(spot.file)
    for call in source.around(spot.line, cst.Call):
        if called_name(call) in ("psum", "pmean") and call.args and isinstance(call.func, cst.Attribute):
            summed, module = source.code(call.args[0].value), source.code(call.func.value)
            axis = ", ".join(source.code(one.value) for one in call.args[1:2])
            yield source.edited(f"drop the {called_name(call)}", call, {call: call.args[0].value})
            if called_name(call) == "psum":
                yield source.edited("take the mean over the devices", call, {call.func.attr: cst.Name("pmean")})
            divided = cst.parse_expression(
                f"jax.tree_util.tree_map(lambda total: total / {module}.psum(1, {axis}), {summed})"
            )
            yield source.edited("divide the total by the count of devices", call, {call: divided}, "import jax")
