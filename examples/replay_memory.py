"""An agent's memory that is copied whole in every step, since the step does not donate it."""

import jax
import jax.numpy as jnp


def with_one_more(memory: jax.Array, step: int) -> jax.Array:
    return memory.at[step].set(jnp.sin(jnp.arange(64.0) + step))


remember = jax.jit(with_one_more)
memory = jnp.zeros((200_000, 64))
for step in range(200):
    memory = remember(memory, step)
print(f"mean square {float((memory**2).mean()):.6g}")
