"""Trace a call that may be no jitted function, and make one that stands for it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from jaxscale.worker.faults import Unsupported

_ADVICE = "name a function that returns (fn, args), where fn is jitted or could be, and its arrays are in args"


class Traced(NamedTuple):
    jaxpr: Any
    arrays: list[Any]  # its arguments, without its constants
    jitted: Any
    args: tuple[Any, ...]  # of that


def traced(fn: Any, args: tuple[Any, ...], *, keeps_its_jit: bool) -> Traced:
    """A jitted function is lowered as it is, so that its errors are its own."""
    import jax

    leaves, structure = jax.tree_util.tree_flatten(args)
    arrays, waited_for = list(filter(is_an_array, leaves)), list[Any]()

    def of_arrays(*given: Any) -> list[Any]:
        rest = iter(given)
        with _without_waiting(waited_for):
            result = fn(*structure.unflatten([next(rest) if is_an_array(leaf) else leaf for leaf in leaves]))
        made = [leaf for leaf in jax.tree_util.tree_leaves(result) if isinstance(leaf, jax.Array)]
        return made or [leaf for leaf in jax.tree_util.tree_leaves(waited_for) if isinstance(leaf, jax.Array)]

    try:
        closed = jax.make_jaxpr(of_arrays)(*arrays)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        if keeps_its_jit:
            raise
        said = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
        raise Unsupported(f"it cannot be compiled without running, since it needs values ({said}); {_ADVICE}") from None
    if not closed.jaxpr.outvars or not (keeps_its_jit or closed.jaxpr.eqns):
        raise Unsupported(f"it cannot be compiled without running, since it returns nothing that JAX makes; {_ADVICE}")
    if keeps_its_jit:
        return Traced(closed, arrays, fn, args)
    from jax._src.core import eval_jaxpr

    # Arrays that a plain function closes over become arguments. As constants they would lose their sharding.
    first, donated = len(closed.consts), donated_in(closed.jaxpr)
    jitted = jax.jit(
        lambda *given: eval_jaxpr(closed.jaxpr, given[:first], *given[first:]), donate_argnums=sorted(donated)
    )
    return Traced(closed, arrays, jitted, (*closed.consts, *arrays))


def is_an_array(leaf: Any) -> bool:
    """One of NumPy's scalars is a plain number, and may be static."""
    return hasattr(leaf, "shape") and hasattr(leaf, "dtype") and not isinstance(leaf, sys.modules["numpy"].generic)


def donated_in(jaxpr: Any) -> set[int]:
    """The places, among its constants and arguments, of those that a `jit` inside it donates."""
    places = {id(var): place for place, var in enumerate((*jaxpr.constvars, *jaxpr.invars))}
    given = (zip(equation.invars, equation.params.get("donated_invars", ())) for equation in jaxpr.eqns)
    return {places[id(var)] for each in given for var, is_donated in each if is_donated and id(var) in places}


@contextlib.contextmanager
def _without_waiting(waited_for: list[Any]) -> Iterator[None]:
    """A benchmark waits for its result, and may then drop it."""
    jax = sys.modules["jax"]

    def note(value: Any) -> Any:
        waited_for.append(value)
        return value

    usual, of_a_tracer = jax.block_until_ready, vars(jax.core.Tracer).get("block_until_ready")
    vars(jax)["block_until_ready"] = jax.core.Tracer.block_until_ready = note
    try:
        yield
    finally:
        vars(jax)["block_until_ready"] = usual
        del jax.core.Tracer.block_until_ready
        if of_a_tracer:
            jax.core.Tracer.block_until_ready = of_a_tracer
