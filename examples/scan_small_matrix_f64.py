# jax#36799: a scan that carries a 3x3 float64 matrix got much slower after 0.4.31.
import os
from typing import Any

os.environ["JAX_ENABLE_X64"] = "1"

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    steps = 60_000
    rng = np.random.default_rng(0)
    moves = jnp.asarray(0.6 * np.eye(3) + 0.05 * rng.normal(size=(steps, 3, 3)))
    probes = jnp.asarray(0.2 * rng.normal(size=(steps, 3)))

    def advance(cov: Any, item: Any) -> Any:
        move, probe = item
        seen = cov @ probe
        scale = jnp.sqrt(4.0 - probe @ seen)
        gain = (probe - move @ seen) / scale
        return move @ cov @ move.T + jnp.outer(gain, gain), (scale, gain)

    return jax.jit(lambda m, p: lax.scan(advance, jnp.zeros((3, 3)), (m, p))), (moves, probes)
