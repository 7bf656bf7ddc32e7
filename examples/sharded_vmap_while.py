# jax#26586 / jax#20968 / diffrax#407: jit(vmap(while_loop)) on a sharded batch syncs all devices every
# iteration. A DEVICE-COUNT cliff (same total work at every count), not a release step.
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def build() -> Any:
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    def ticks_to_reach(level: Any) -> Any:
        return lax.while_loop(
            lambda s: s[0] < 24000.0, lambda s: (s[0] + 1.0 + jnp.sin(s[0]) ** 2, s[1] + 1), (level, 0)
        )[1]

    split = NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec("batch"))
    levels = jax.device_put(np.linspace(-4000, 0, 128, dtype=np.float32), split)
    return jax.jit(jax.vmap(ticks_to_reach)), (levels,)
