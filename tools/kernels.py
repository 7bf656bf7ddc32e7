"""Ten kinds of real work. `work` multiplies how many steps each takes, in twentieths."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

STEPS: dict[str, tuple[Any, int]] = {
    "elementwise": (lambda x: jnp.sin(x) * 0.9 + 0.1, 20),
    "matmul": (lambda x: jnp.tanh(x @ x / 96), 40),
    # Sorted rows sort again at almost no cost, so every step scrambles them first.
    "sort": (lambda x: x.at[:16].set(jnp.sort(jnp.sin(x[:16] * 999), axis=1)), 20),
    "cumsum": (lambda x: jnp.cumsum(x, axis=1) / 96, 60),
    "softmax": (lambda x: jax.nn.softmax(x, axis=1) * 96, 60),
    "fft": (lambda x: jnp.abs(jnp.fft.fft(x)) / 96, 40),
    "stencil": (lambda x: (jnp.roll(x, 1, 0) + jnp.roll(x, 1, 1)) / 2, 260),
    "gather": (lambda x: x[(x[:, 0] * 95).astype(int)], 500),
    "solve": (lambda x: jnp.linalg.solve(x + 96 * jnp.eye(96), x), 20),
    "scatter": (lambda x: x.at[(x[0] * 95).astype(int)].add(x) % 1, 60),
}


def build(kernel: str, seed: int = 0, work: float = 1) -> Any:
    step, count = STEPS[kernel]
    steps = round(count * work)
    start = jnp.asarray(np.random.default_rng(seed).random((96, 96), dtype=np.float32))
    return jax.jit(lambda x: jax.lax.fori_loop(0, steps, lambda _, state: step(state), x)), (start,)
