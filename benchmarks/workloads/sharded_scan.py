"""A scan over the rows of a sharded array, which once segfaulted past two devices."""

from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def row_sums(size: int, mode: str, select: bool) -> Any:
    mesh = Mesh(np.array(jax.devices()), ("d",))
    values = np.random.default_rng(0).integers(0, 4, size).astype(np.float32)  # whole numbers sum exactly

    def accumulate(p: Any, x: Any) -> Any:
        rows = x.reshape(16, -1)
        first_row = jax.tree_util.tree_map(lambda leaf: leaf[0], rows)

        def step(carry: Any, row: Any) -> Any:
            total, is_first = carry
            term = p + row.sum()
            return (lax.select(is_first, term, total + term) if select else total + term, False), None

        return lax.scan(step, (0 * first_row.sum(), True), rows)[0][0]

    p = jax.device_put(np.float32(2), NamedSharding(mesh, PartitionSpec()))
    x = jax.device_put(values, NamedSharding(mesh, PartitionSpec("d")))
    fn = jax.jit(accumulate) if mode == "jit" else accumulate
    return fn, (p, x), lambda total: np.testing.assert_array_equal(total, 16 * 2 + values.sum(dtype=np.float64))
