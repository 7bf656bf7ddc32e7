"""An adaptive solve of a small chaotic system. It is slower on jax 0.4.33 than on 0.4.31 (diffrax#606)."""

import os
from typing import Any

os.environ["JAX_ENABLE_X64"] = "1"

import diffrax
import jax
import jax.numpy as jnp


def build() -> Any:
    def field(t: Any, state: Any, args: Any) -> Any:
        x, y, z = state
        return jnp.stack([-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)])

    def solve(start: Any) -> Any:
        options = {
            "stepsize_controller": diffrax.PIDController(rtol=1e-6, atol=1e-8),
            "saveat": diffrax.SaveAt(ts=jnp.linspace(0.0, 6000.0, 500)),
            "max_steps": 200_000,
        }
        return diffrax.diffeqsolve(diffrax.ODETerm(field), diffrax.Tsit5(), 0.0, 6000.0, 0.01, start, **options).ys

    return jax.jit(solve), (jnp.array([1.0, 1.0, 0.0]),)
