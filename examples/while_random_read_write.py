"""A loop that reads at a random index and writes one element. It is quadratic on jax 0.7.1 alone (jax#31284)."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax


def build() -> Any:
    length = 50_000

    def step(state: Any) -> Any:
        index, cells = state
        source = jax.random.randint(jax.random.PRNGKey(index), (), 0, 4)
        return index + 1, cells.at[index].set(cells[source])

    def shuffle(cells: Any) -> Any:
        return lax.while_loop(lambda state: state[0] < length, step, (0, cells))[1]

    return jax.jit(shuffle), (jnp.linspace(0.0, 1.0, length),)
