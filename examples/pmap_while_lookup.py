"""A scalar while_loop that reads a table, under pmap. It is far slower on jax 0.4.33 than on 0.4.31 (jax#25190)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    size = 3_000_000

    def walk(origin: Any, table: Any) -> Any:
        def step(state: Any) -> Any:
            position, best = state
            return position + 1, jnp.maximum(best, table[position])

        return lax.while_loop(lambda state: state[1] < size - 1, step, (origin, jnp.int32(0)))[0]

    origins = np.arange(jax.device_count(), dtype=np.int32)
    return jax.pmap(walk, in_axes=(0, None)), (origins, jnp.arange(size, dtype=jnp.int32))
