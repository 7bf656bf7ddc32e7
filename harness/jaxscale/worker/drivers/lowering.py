"""Compile a call for its devices, in place of making it."""

from __future__ import annotations

import contextlib
from typing import Any

from jaxscale.worker.faults import Unsupported
from jaxscale.worker.probes.equations import bytes_of
from jaxscale.worker.probes.shares import Shares
from jaxscale.worker.protocol import Lowered

_ADVICE = "name a function that returns (fn, args), where fn is jitted or could be, and its arrays are in args"


def lowered(case: int, fn: Any, args: tuple[Any, ...]) -> Lowered:
    import jax

    leaves, structure = jax.tree_util.tree_flatten(args)
    is_array = [hasattr(leaf, "shape") and hasattr(leaf, "dtype") for leaf in leaves]
    arrays = [leaf for leaf, chosen in zip(leaves, is_array) if chosen]

    def of_arrays(*given: Any) -> list[Any]:
        rest = iter(given)
        result = fn(*structure.unflatten([next(rest) if chosen else leaf for leaf, chosen in zip(leaves, is_array)]))
        return [leaf for leaf in jax.tree_util.tree_leaves(result) if isinstance(leaf, jax.Array)]

    # A jitted function is lowered as it is, so that its errors are its own, and its donations are kept.
    lowering = fn.lower(*args) if hasattr(fn, "lower") else None
    traced = _traced(of_arrays, arrays, is_jitted=lowering is not None)
    if lowering is None:
        lowering = _jitted_with_its_closure(traced).lower(traced.consts, *arrays)
    executable = lowering.compile()
    executable = getattr(executable, "compiled", executable)  # equinox wraps it
    memory = executable.memory_analysis()
    if memory and not memory.output_size_in_bytes + memory.argument_size_in_bytes:
        memory = None  # the oldest releases give zeros
    held = memory and memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    whole = sum(bytes_of(var.aval) for var in (*traced.jaxpr.constvars, *traced.jaxpr.invars, *traced.jaxpr.outvars))
    shares = Shares(traced, arrays)
    return Lowered(
        case,
        " ".join(sorted(shares.primitives)),
        executable.as_text(),
        _flops(executable),
        held + memory.temp_size_in_bytes if memory else None,
        memory.temp_size_in_bytes if memory else 0,
        whole,
        shares.of_a_device(memory.argument_size_in_bytes if memory else None),
    )


def _traced(function: Any, arrays: list[Any], *, is_jitted: bool) -> Any:
    import jax

    needs_values = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)
    try:
        traced = jax.make_jaxpr(function)(*arrays)
    except (*needs_values, AttributeError) as error:
        if is_jitted or not (isinstance(error, needs_values) or "block_until_ready" in str(error)):
            raise
        said = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
        raise Unsupported(f"it cannot be compiled without running, since it needs values ({said}); {_ADVICE}") from None
    if not traced.jaxpr.outvars or not (is_jitted or traced.jaxpr.eqns):
        raise Unsupported(f"it cannot be compiled without running, since it returns nothing that JAX makes; {_ADVICE}")
    return traced


def _jitted_with_its_closure(traced: Any) -> Any:
    """Arrays that a plain function closes over become arguments. As constants they would lose their sharding."""
    import jax
    from jax._src.core import eval_jaxpr

    return jax.jit(lambda closure, *arrays: eval_jaxpr(traced.jaxpr, closure, *arrays))


def _flops(executable: Any) -> float | None:
    """XLA leaves the figure out, or gives zero or less, where it has counted nothing."""
    costs = None
    with contextlib.suppress(RuntimeError):
        costs = executable.cost_analysis()
    flops = ((costs[0] if isinstance(costs, list) else costs) or {}).get("flops", 0) if costs else 0
    return float(flops) if flops > 0 else None
