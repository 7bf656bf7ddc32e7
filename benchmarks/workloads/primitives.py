"""Make a workload of an operation: with shapes only, to be compiled, or with real arrays and NumPy's answer."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from any_release import shard_map

ROWS, COLUMNS, WHOLE = PartitionSpec("d"), PartitionSpec(None, "d"), PartitionSpec()
WIDTH = 256


class Input(NamedTuple):
    shape: tuple[int, ...]
    spec: Any = ROWS
    below: int = 0  # if given, it holds whole numbers under this
    dtype: str = "float32"

    @property
    def real_dtype(self) -> str:
        return "int32" if self.below else self.dtype

    def filled(self, rng: Any) -> Any:
        values = rng.integers(0, self.below, self.shape) if self.below else rng.uniform(-1, 1, self.shape)
        return values.astype(self.real_dtype)


class Operation(NamedTuple):
    fn: Callable[..., Any]
    reference: Callable[..., Any]  # NumPy's answer
    inputs: tuple[Input, ...]
    out: Any = ROWS
    observed: Callable[[Any], Any] = np.asarray  # what of the result is to equal the reference
    is_on_a_grid: bool = False  # its mesh has two axes, "d" and "m"


def table(rows: int) -> tuple[Input]:
    return (Input((rows, WIDTH)),)


def vector(rows: int) -> tuple[Input]:
    return (Input((rows * WIDTH,)),)


def line() -> Any:
    return Mesh(np.array(jax.devices()), ("d",))


def grid() -> Any:
    count = jax.device_count()
    across = max(size for size in range(1, math.isqrt(count) + 1) if count % size == 0)
    return Mesh(np.array(jax.devices()).reshape(-1, across), ("d", "m"))


def on_each_device(operation: Operation, fn: Callable[..., Any] | None = None) -> Operation:
    """Its twin under shard_map, where `fn`, or else the same function, gets each device's block."""
    specs = tuple(one.spec for one in operation.inputs)
    return operation._replace(fn=shard_map(fn or operation.fn, line(), specs, operation.out))


class primitive:
    """Decorates a function from a number of rows to an `Operation`."""

    def __init__(self, describe: Callable[[int], Operation]) -> None:
        self.describe = describe

    def __call__(self, rows: int = 4096, real: bool = False) -> Any:
        operation = self.describe(rows - rows % jax.device_count())
        mesh = grid() if operation.is_on_a_grid else line()
        fn = jax.jit(operation.fn, out_shardings=NamedSharding(mesh, operation.out))
        placed = [(one, NamedSharding(mesh, one.spec)) for one in operation.inputs]
        if not real:
            return fn, tuple(jax.ShapeDtypeStruct(one.shape, one.real_dtype, sharding=place) for one, place in placed)
        rng = np.random.default_rng(0)
        arrays = [one.filled(rng) for one in operation.inputs]

        def check(result: Any) -> None:
            expected = operation.reference(*(x.astype(float) if x.dtype.kind == "f" else x for x in arrays))
            tolerance = 1e-4 * np.abs(expected).max()
            np.testing.assert_allclose(operation.observed(np.asarray(result)), expected, rtol=1e-3, atol=tolerance)

        return fn, tuple(jax.device_put(array, place) for array, (_, place) in zip(arrays, placed, strict=True)), check
