"""Work out from a jaxpr what the user has asked one device to do, whatever the compiler then makes of it.

Each value is taken to be split by all the mesh axes that split what it is made from. So work on what the user has
replicated counts in full, and work on anything sharded counts by its pieces.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Cuts = frozenset[tuple[object, int]]  # the mesh axes that split a value, each with its size
_WHOLE: Cuts = frozenset()
_CONTRACTIONS = ("dot_general", "conv_general_dilated", "reduce_sum", "scatter-add", "scatter_add")
_ON_EACH_DEVICE = ("shard_map", "xla_pmap")
_LAYOUT = ("broadcast_in_dim", "reshape", "squeeze", "transpose", "slice", "dynamic_slice", "copy", "iota")


@dataclass(eq=False)
class _Value:
    aval: Any
    cuts: Cuts = _WHOLE
    is_placed: bool = False  # the user has chosen its cuts, or those of an array that it is an update of
    work: int = 0
    inputs: Sequence[_Value] = ()
    is_contracted: bool = False


class Shares:
    def __init__(self, traced: Any, arrays: Sequence[Any]) -> None:
        self._devices, self._made = 1, list[_Value]()
        self.primitives = set[str]()
        jaxpr = traced.jaxpr
        self._arguments = [
            _Value(var.aval, self._cuts_of(getattr(array, "sharding", None), var.aval), is_placed=True)
            for var, array in zip((*jaxpr.constvars, *jaxpr.invars), (*traced.consts, *arrays))
        ]
        self._outputs = self._follow(jaxpr, self._arguments, on_each_device=False)
        self._spread_backwards()

    def of_a_device(self, argument_bytes: int | None) -> tuple[int, int, int] | None:
        """Its work, its arguments and outputs, and all of its values. None if several devices go unused."""
        import jax

        if self._devices == 1 < jax.device_count():
            return None
        if argument_bytes is None:
            argument_bytes = self._bytes_of(self._arguments)
        return (
            sum(value.work // self._pieces(value.cuts) for value in self._made),
            argument_bytes + self._bytes_of(self._outputs),
            self._bytes_of([value for value in self._made if value.work]),
        )

    def _bytes_of(self, values: Sequence[_Value]) -> int:
        return sum(bytes_of(value.aval) // self._pieces(value.cuts) for value in values)

    def _pieces(self, cuts: Cuts) -> int:
        return min(math.prod(size for _, size in cuts), self._devices)

    def _cuts_of(self, sharding: Any, aval: Any) -> Cuts:
        sharding = getattr(sharding, "_original_sharding", sharding)
        if hasattr(sharding, "spec"):
            sizes = dict(sharding.mesh.shape)
            self._devices = max(self._devices, math.prod(sizes.values()))
            names = (name for part in sharding.spec for name in (part if isinstance(part, tuple) else (part,)))
            return frozenset((name, sizes[name]) for name in names if name in sizes)
        if not hasattr(sharding, "device_set"):
            return _WHOLE
        self._devices = max(self._devices, len(sharding.device_set))
        return _in_pieces(_elements(aval) // max(math.prod(sharding.shard_shape(aval.shape)), 1))

    def _follow(self, jaxpr: Any, inputs: Sequence[_Value], *, on_each_device: bool) -> list[_Value]:
        """The values that a jaxpr returns. A loop's or a branch's own inputs come first, so they match from the end."""
        known = dict(zip(map(id, reversed([*jaxpr.constvars, *jaxpr.invars])), reversed(inputs)))

        def read(var: Any) -> _Value:
            return known.get(id(var)) or _Value(var.aval)

        for equation in jaxpr.eqns:
            results = self._results(equation, list(map(read, equation.invars)), on_each_device)
            known.update(zip(map(id, equation.outvars), results))
        return list(map(read, jaxpr.outvars))

    def _results(self, equation: Any, inputs: list[_Value], on_each_device: bool) -> list[_Value]:
        name, params, avals = equation.primitive.name, equation.params, [var.aval for var in equation.outvars]
        self.primitives.add(name)
        inner = list(_jaxprs_in(params)) if not name.startswith(("scatter", "reduce")) else []
        if name in _ON_EACH_DEVICE:
            self._devices = max(self._devices, params.get("axis_size") or math.prod(params["mesh"].shape.values()))
            blocks = self._follow(inner[0], (), on_each_device=True)
            pieces = (_elements(aval) // max(_elements(block.aval), 1) for aval, block in zip(avals, blocks))
            return [_Value(aval, _in_pieces(count), is_placed=True) for aval, count in zip(avals, pieces)]
        for value, sharding in zip(inputs, params.get("in_shardings") or ()):
            if _is_given(sharding) and not on_each_device:
                value.cuts = self._cuts_of(sharding, value.aval)
        returned = [self._follow(one, inputs, on_each_device=on_each_device) for one in inner]
        if len(returned) == 1 and name != "scan" and len(returned[0]) == len(avals):
            results = returned[0]
        else:
            results = [self._made_from(aval, inputs, name, 0 if inner else _work(equation, aval)) for aval in avals]
        asked = params.get("out_shardings") or [params.get("sharding") if name == "sharding_constraint" else None]
        for index, (aval, sharding) in enumerate(zip(avals, (*asked, *[None] * len(avals)))):
            sharding = _typed_sharding(aval) or sharding
            if _is_given(sharding) and not on_each_device:
                results[index] = _Value(aval, self._cuts_of(sharding, aval), is_placed=True, inputs=[results[index]])
                self._made.append(results[index])
        return results

    def _made_from(self, aval: Any, inputs: list[_Value], name: str, work: int) -> _Value:
        cuts = _WHOLE.union(*(one.cuts for one in inputs))
        value = _Value(aval, cuts, work=work, inputs=inputs, is_contracted=name in _CONTRACTIONS)
        if value.is_contracted:
            self._made.append(value)
            # The work is split, but a sum over the batch in the shape of some weights is as whole as they are.
            alike = [one.cuts for one in self._arguments if sorted(_shape(one.aval)) == sorted(_shape(aval))]
            if alike and all(one < cuts for one in alike):
                return _Value(aval, max(alike, key=self._pieces), is_placed=True)
            return value
        if updated := [one for one in inputs if one.is_placed and _shape(one.aval) == _shape(aval)]:
            value.cuts, value.is_placed = _WHOLE.union(*(one.cuts for one in updated)), True
        self._made.append(value)
        return value

    def _spread_backwards(self) -> None:
        """What is made from nothing sharded, as random numbers are, is split like the array that it goes into."""
        for value in reversed(self._made):
            for one in value.inputs if value.cuts and not value.is_contracted else ():
                if not one.cuts and not one.is_placed and _elements(one.aval) >= _elements(value.aval):
                    one.cuts = value.cuts


def bytes_of(aval: Any) -> int:
    return _elements(aval) * int(getattr(getattr(aval, "dtype", None), "itemsize", 4))


def _shape(aval: Any) -> tuple[int, ...]:
    return tuple(getattr(aval, "shape", ()))


def _elements(aval: Any) -> int:
    return math.prod(_shape(aval))


def _in_pieces(count: int) -> Cuts:
    return frozenset({("pieces", count)}) if count > 1 else _WHOLE


def _is_given(sharding: Any) -> bool:
    """Whether it is a sharding that leaves nothing to the compiler."""
    if hasattr(sharding, "spec"):
        return not any("UNCONSTRAINED" in repr(part).upper() for part in sharding.spec)
    return hasattr(sharding, "device_set")


def _typed_sharding(aval: Any) -> Any:
    """On a mesh of explicit axes, every value's sharding is part of its type."""
    sharding = getattr(aval, "sharding", None)
    return sharding if getattr(getattr(sharding, "mesh", None), "are_all_axes_explicit", False) else None


def _jaxprs_in(params: dict[str, Any]) -> Iterator[Any]:
    for value in params.values():
        for one in value if isinstance(value, (tuple, list)) else (value,):
            if hasattr(one, "eqns"):
                yield getattr(one, "jaxpr", one)


def _work(equation: Any, aval: Any) -> int:
    name, shapes = equation.primitive.name, [_shape(var.aval) for var in equation.invars]
    if name == "dot_general":
        summed = equation.params["dimension_numbers"][0][0]
        return int(2 * _elements(aval) * math.prod(shapes[0][at] for at in summed))
    if name == "conv_general_dilated":
        features = shapes[1][equation.params["dimension_numbers"].rhs_spec[0]]
        return int(2 * _elements(aval) * math.prod(shapes[1]) // features)
    if name in _LAYOUT:
        return 0
    return max(_elements(aval), math.prod(shapes[0])) if name.startswith("reduce") else _elements(aval)
