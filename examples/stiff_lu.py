# Repeated dense solves: the core of an implicit ODE step. Up to jax 0.12.1, it blows up on two or more ranks.
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def build() -> Any:
    size = 256
    matrix = jnp.asarray(np.random.default_rng(0).normal(size=(size, size)) / size + 2 * np.eye(size))

    def step(_: Any, state: Any) -> Any:
        return jnp.linalg.solve(matrix + jnp.diag(state * state), 1 + state)

    return jax.jit(lambda state: jax.lax.fori_loop(0, 30, step, state)), (jnp.zeros(size),)
