"""A queue in which each step reads one entry and moves eight. The compiled loop copies the whole queue every time."""

from typing import Any

import jax
import numpy as np


def serve(queue: Any, position: Any) -> tuple[Any, Any]:
    served = queue[position]
    following = jax.lax.dynamic_slice_in_dim(queue, position + 1, 8)
    return jax.lax.dynamic_update_slice_in_dim(queue, following, position, 0), served


def build(orders: int = 16_000) -> tuple[Any, tuple[Any, ...]]:
    rng = np.random.default_rng(0)
    queue, positions = rng.random(orders + 16, dtype=np.float32), rng.integers(0, orders, orders, dtype=np.int32)
    return jax.jit(lambda queue, positions: jax.lax.scan(serve, queue, positions)), jax.device_put((queue, positions))
