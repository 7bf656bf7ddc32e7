"""Keep compiled code and reference answers between launches: every rank of every launch would make the same."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np


def remembered(name: str, make: Callable[[], Any]) -> Any:
    """jaxscale names a folder that is specific to this code, environment, hardware and setting."""
    if "JAXSCALE_SHARED_WORK" not in os.environ:
        return make()
    path = Path(os.environ["JAXSCALE_SHARED_WORK"], name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.uname().nodename}.{os.getpid()}")
        draft.write_bytes(pickle.dumps(make()))
        draft.replace(path)
    return pickle.loads(path.read_bytes())


def precompiled(name: str, jitted: Any, argument: Any, device: Any) -> Any:
    """`jitted`, already compiled: by an earlier launch, where this release can save executables."""
    client = device.client
    # JAX finds LAPACK while it lowers a call to it, which a loaded executable skips.
    jax.jit(jax.scipy.linalg.lu_factor).lower(np.eye(2))

    def saved() -> Any:
        from jax.experimental import serialize_executable

        try:
            return serialize_executable.serialize(jitted.lower(argument).compile())
        except (RuntimeError, ValueError, TypeError):
            return None

    executable = remembered(f"{name}-{device.id}-of-{client.device_count()}", saved)
    if executable is None:
        return jitted.lower(argument).compile()
    from jax.experimental.serialize_executable import deserialize_and_load

    on_device = (
        {"execution_devices": [device]} if "execution_devices" in deserialize_and_load.__code__.co_varnames else {}
    )
    return deserialize_and_load(*executable, **on_device)
