# jax#24255: a pure_callback whose host function runs a jitted JAX function deadlocks after 0.4.31.
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def build() -> Any:
    inner = jax.jit(jnp.linalg.eig)

    def on_host(mat: Any) -> Any:
        return np.asarray(inner(mat)[0])

    def repeat(mat: Any) -> Any:
        spec = jax.ShapeDtypeStruct(mat.shape[:1], mat.dtype)
        return [jax.pure_callback(on_host, spec, mat + k) for k in range(50)]

    return repeat, (jnp.asarray(np.diag(np.arange(120)), jnp.complex64),)
