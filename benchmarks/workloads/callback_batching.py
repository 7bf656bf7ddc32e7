"""pure_callback under vmap, pmap and shard_map: pmap(vmap(pure_callback)) once segfaulted on CPU devices with x64."""

import inspect
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from scipy import optimize

from any_release import shard_map

jax.config.update("jax_enable_x64", True)

ROWS = 16  # in all, however many devices share them
TARGET = 0.5


def square(rows: Any) -> Any:
    return (np.asarray(rows) - TARGET) ** 2


def solve_cubic(rows: Any) -> Any:
    """The real root of y**3 + y = x."""
    x = np.asarray(rows).ravel()
    roots = optimize.newton(lambda y: y**3 + y - x, np.ones_like(x), fprime=lambda y: 3 * y**2 + 1, tol=1e-12)
    return roots.reshape(np.shape(rows))


def expanded_square(x: Any) -> Any:
    return x * x - 2 * x * TARGET + TARGET**2


def cardano(x: Any) -> Any:
    root = np.sqrt(x**2 / 4 + 1 / 27)
    return np.cbrt(x / 2 + root) + np.cbrt(x / 2 - root)


def on_host(function: Any, batched: bool) -> Any:
    if "vmap_method" in inspect.signature(jax.pure_callback).parameters:
        option: dict[str, Any] = {"vmap_method": "broadcast_all" if batched else "sequential"}
    else:
        option = {"vectorized": batched}
    return lambda row: jax.pure_callback(function, jax.ShapeDtypeStruct(row.shape, row.dtype), row, **option)


def nested(nesting: str, host: str, method: str) -> Any:
    function, reference = {"square": (square, expanded_square), "scipy": (solve_cubic, cardano)}[host]
    call, devices = on_host(function, method == "batched"), jax.device_count()
    shape: tuple[int, ...]
    if nesting == "shard_map":
        mesh, rows = Mesh(np.array(jax.devices()), ("d",)), PartitionSpec("d")
        fn, shape = jax.jit(shard_map(jax.vmap(call), mesh, rows, rows)), (ROWS,)
    else:
        each = max(ROWS // devices, 1)
        fn, shape = {
            "vmap": (jax.jit(jax.vmap(call)), (ROWS,)),
            "pmap": (jax.pmap(call), (devices, each)),
            "vmap(pmap)": (jax.vmap(jax.pmap(call)), (each, devices)),
            "pmap(vmap)": (jax.pmap(jax.vmap(call)), (devices, each)),
        }[nesting]
    data = np.random.default_rng(0).random((*shape, 8))
    return fn, (data,), lambda result: np.testing.assert_allclose(result, reference(data), atol=1e-9)


def large_rows() -> Any:
    """Host functions receive jax.Array, so the subtraction calls back into JAX, which deadlocks on large rows."""
    data = np.random.default_rng(0).random((jax.device_count(), 4, 200_000))
    fn = jax.pmap(jax.vmap(on_host(lambda row: np.asarray((row - TARGET) ** 2), batched=False)))
    return fn, (data,), lambda result: np.testing.assert_allclose(result, (data - TARGET) ** 2, atol=1e-6)
