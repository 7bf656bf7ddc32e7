"""A 20B-parameter layer whose weights are sharded, while its momentum is whole on every device."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def step(weights: jax.Array, momentum: jax.Array, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    momentum = 0.9 * momentum + gradient
    return weights - 0.01 * momentum, momentum


def build() -> Any:
    mesh = Mesh(np.array(jax.devices()), ("d",))
    rows, whole = NamedSharding(mesh, PartitionSpec("d")), NamedSharding(mesh, PartitionSpec())

    def layer(sharding: NamedSharding) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((2**17, 150_000), "float32", sharding=sharding)

    weights, gradient = layer(rows), layer(rows)
    momentum = layer(whole)
    return jax.jit(step, donate_argnums=(0, 1)), (weights, momentum, gradient)
