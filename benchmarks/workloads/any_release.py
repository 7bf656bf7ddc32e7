"""The JAX calls whose spelling differs between releases."""

import inspect
from typing import Any

import jax


def shard_map(function: Any, mesh: Any, in_specs: Any, out_specs: Any) -> Any:
    if hasattr(jax, "shard_map"):
        mapper = jax.shard_map
    else:
        from jax.experimental.shard_map import shard_map as experimental

        mapper = experimental
    # Older releases have no replication rule for callbacks or scatters.
    unchecked = "check_vma" if "check_vma" in inspect.signature(mapper).parameters else "check_rep"
    return mapper(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **{unchecked: False})
