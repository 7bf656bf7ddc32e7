"""Compile a call, and report XLA's figures with what the program itself says of its arrays."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from typing import Any

from jaxscale.worker.plans import gpus
from jaxscale.worker.plans.hollow import Hollow
from jaxscale.worker.plans.shares import Shares
from jaxscale.worker.plans.tracing import Traced, donated_in, is_an_array, traced
from jaxscale.worker.probes import answers, frames
from jaxscale.worker.probes.equations import bytes_of, shape_of
from jaxscale.worker.protocol import Argument, Job, Lowered

_MOST_BYTES_TO_RUN = 256e6  # over all devices


def lowered(case: int, fn: Any, args: tuple[Any, ...], job: Job, hollow: Hollow) -> Lowered:
    is_for_a_gpu = job.compiles_for in gpus.GPUS
    program = traced(fn, args, keeps_its_jit=hasattr(fn, "trace" if is_for_a_gpu else "lower"))
    if target := gpus.target_of(job.compiles_for) if is_for_a_gpu else None:
        executable = gpus.compiled_for(job.compiles_for, program.jitted, program.args)
        text, memory, flops = executable.hlo_modules()[0].to_string(), executable.get_compiled_memory_stats(), None
    else:
        executable = program.jitted.lower(*program.args).compile()
        executable = getattr(executable, "compiled", executable)  # equinox wraps it
        text, memory, flops = executable.as_text(), executable.memory_analysis(), _flops(executable)
    parts = None
    if memory and memory.output_size_in_bytes + memory.argument_size_in_bytes:  # the oldest releases give zeros
        outputs = memory.output_size_in_bytes - memory.alias_size_in_bytes
        parts = memory.argument_size_in_bytes, outputs, memory.temp_size_in_bytes
    jaxpr, shares = program.jaxpr.jaxpr, Shares(program.jaxpr, program.arrays)
    is_small = parts and sum(parts) * job.devices <= _MOST_BYTES_TO_RUN and not hollow.has_made_one
    return Lowered(
        case,
        " ".join(sorted(shares.primitives)),
        text,
        flops,
        parts,
        sum(bytes_of(var.aval) for var in (*jaxpr.constvars, *jaxpr.invars, *jaxpr.outvars)),
        shares.of_a_device(parts[0] if parts else None),
        _arguments(fn, args, program, shares, hollow),
        shares.outputs(),
        shares.gathered,
        list(shares.batched.values()),
        frames.definition_of(fn),
        (target.memory, target.is_the_plugins) if target else None,
        gpus.temporaries_with_cublas(job.compiles_for, program.jitted, program.args, text)
        if job.bounds_memory
        else None,
        _answer(fn, args) if job.keeps_variables and is_small else None,
    )


def _arguments(fn: Any, args: tuple[Any, ...], program: Traced, shares: Shares, hollow: Hollow) -> list[Argument]:
    import jax

    names = [f"argument {position}" for position in range(len(args))]
    with contextlib.suppress(TypeError, ValueError):
        own = [one.name for one in inspect.signature(fn).parameters.values() if one.kind <= one.POSITIONAL_OR_KEYWORD]
        names[: len(own)] = own[: len(args)]
    leaves = [(-1, "an array that it closes over", leaf) for leaf in program.jaxpr.consts]
    for position, (name, value) in enumerate(zip(names, args)):
        flat = jax.tree_util.tree_flatten_with_path(value)[0]
        leaves += [(position, name + jax.tree_util.keystr(path), leaf) for path, leaf in flat if is_an_array(leaf)]
    donated = donated_in(program.jaxpr.jaxpr)
    return [
        Argument(
            path,
            position,
            str(leaf.dtype),
            shape_of(leaf),
            bytes_of(leaf),
            *split,
            place in donated,
            hollow.birth_of(leaf),
        )
        for place, ((position, path, leaf), split) in enumerate(zip(leaves, shares.arguments()))
    ]


def _answer(fn: Any, args: tuple[Any, ...]) -> dict[str, Any] | None:
    """From a run on the CPU devices. An argument that is only a shape gets the same numbers in every launch."""
    import jax
    import numpy as np

    generator = np.random.default_rng(0)

    def filled(leaf: Any, least: float) -> Any:
        if not isinstance(leaf, jax.ShapeDtypeStruct):
            return leaf
        # Small values around zero neither saturate a tanh nor average out, which would hide a change.
        scale = max(leaf.shape[-1:] or (1,)) ** -0.5
        is_inexact = jax.numpy.issubdtype(leaf.dtype, np.inexact)
        values = generator.uniform(*((least * scale, scale) if is_inexact else (0.0, 2.0)), leaf.shape)
        return jax.device_put(values.astype(leaf.dtype), leaf.sharding)

    for least in (-1.0, 0.0):  # a root or a logarithm needs positive ones
        with contextlib.suppress(Exception):  # such numbers may not suit it, and the answer is then not checked
            given = jax.tree_util.tree_map(functools.partial(filled, least=least), args)
            inputs, result = answers.summarise(given), fn(*given)
            if all(jax.numpy.isfinite(one).all() for one in jax.tree_util.tree_leaves(result) if _has_floats(one)):
                return {"inputs": inputs, "outputs": answers.summarise(result)}
    return None


def _has_floats(leaf: Any) -> bool:
    jnp = sys.modules["jax"].numpy
    return hasattr(leaf, "dtype") and bool(jnp.issubdtype(leaf.dtype, jnp.inexact))


def _flops(executable: Any) -> float | None:
    """XLA leaves the figure out, or gives zero or less, where it has counted nothing."""
    costs = None
    with contextlib.suppress(RuntimeError):
        costs = executable.cost_analysis()
    flops = ((costs[0] if isinstance(costs, list) else costs) or {}).get("flops", 0) if costs else 0
    return float(flops) if flops > 0 else None
