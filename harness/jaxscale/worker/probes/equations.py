"""What one equation of a jaxpr costs, and where it takes the dimensions of its operands."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

_LAYOUT = ("broadcast_in_dim", "reshape", "squeeze", "transpose", "slice", "dynamic_slice", "copy", "iota")


def shape_of(aval: Any) -> tuple[int, ...]:
    return tuple(getattr(aval, "shape", ()))


def elements_of(aval: Any) -> int:
    return math.prod(shape_of(aval))


def bytes_of(aval: Any) -> int:
    return elements_of(aval) * int(getattr(getattr(aval, "dtype", None), "itemsize", 4))


def jaxprs_in(params: dict[str, Any]) -> Iterator[Any]:
    for value in params.values():
        for one in value if isinstance(value, (tuple, list)) else (value,):
            if hasattr(one, "eqns"):
                yield getattr(one, "jaxpr", one)


def work_of(equation: Any, result: Any) -> int:
    """Roughly, in flops."""
    name, shapes = equation.primitive.name, [shape_of(var.aval) for var in equation.invars]
    if name == "dot_general":
        summed = equation.params["dimension_numbers"][0][0]
        return int(2 * elements_of(result) * math.prod(shapes[0][at] for at in summed))
    if name == "conv_general_dilated":
        features = shapes[1][equation.params["dimension_numbers"].rhs_spec[0]]
        return int(2 * elements_of(result) * math.prod(shapes[1]) // features)
    if name in _LAYOUT:
        return 0
    return max(elements_of(result), math.prod(shapes[0])) if name.startswith("reduce") else elements_of(result)


def dimensions_kept(equation: Any, operand: int, result: Any) -> dict[int, int]:
    """For those of an operand's dimensions that are known to live on in the result, their place there."""
    name, params, shapes = equation.primitive.name, equation.params, [shape_of(var.aval) for var in equation.invars]
    if name == "dot_general":
        summed, batch = params["dimension_numbers"]
        free = [[at for at in range(len(shapes[side])) if at not in (*summed[side], *batch[side])] for side in (0, 1)]
        before = len(batch[0]) + operand * len(free[0])
        return {at: new for new, at in (*enumerate(batch[operand]), *enumerate(free[operand], before))}
    if name == "transpose":
        return {old: new for new, old in enumerate(params["permutation"])}
    if name == "broadcast_in_dim":
        return dict(enumerate(params["broadcast_dimensions"]))
    if name.startswith("reduce") and "axes" in params:
        return {old: new for new, old in enumerate(at for at in range(len(shapes[0])) if at not in params["axes"])}
    is_in_place = len(shapes[operand]) == len(shape_of(result)) and not name.startswith(("conv_", "scatter"))
    return {
        at: at for at, (old, new) in enumerate(zip(shapes[operand], shape_of(result))) if is_in_place and old == new
    }
