"""Keep compiled code and reference answers between launches: every rank of every launch would make the same."""

import functools
import inspect
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize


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
    # JAX finds LAPACK while it lowers a call to it, which a loaded executable skips.
    jax.jit(jax.scipy.linalg.lu_factor).lower(np.eye(2))
    compile_here = functools.cache(lambda: jitted.lower(argument).compile())

    def load(saved: Any) -> Any:
        takes_devices = "execution_devices" in inspect.signature(deserialize_and_load).parameters
        return deserialize_and_load(*saved, **({"execution_devices": [device]} if takes_devices else {}))

    def save() -> Any:
        try:
            saved = serialize(compile_here())
            # From 0.5.1 to 0.6.0 these solves load without an error, and then return their input.
            return saved if np.array_equal(load(saved)(argument), compile_here()(argument)) else None
        except (RuntimeError, ValueError, TypeError):
            return None

    saved = remembered(f"{name}-{device.id}-of-{jax.device_count()}", save)
    return compile_here() if saved is None else load(saved)
