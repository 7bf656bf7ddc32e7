"""shard_map across jax.distributed processes, where a jitted scatter once ended without a word."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import PartitionSpec
from mpi4py import MPI

from any_release import shard_map
from joined_processes import global_mesh


def through_hosts(fn: Any, mesh: Any, in_spec: Any) -> Any:
    def call(local: Any) -> Any:
        result = fn(multihost_utils.host_local_array_to_global_array(local, mesh, in_spec))
        return multihost_utils.global_array_to_host_local_array(result, mesh, PartitionSpec())

    return call


def last_element(update: str, mode: str) -> Any:
    mesh, whole = global_mesh(), PartitionSpec()

    def sum_into_last(x: Any) -> Any:
        return x.at[-1].set(x.sum()) if update == "at_set" else jnp.where(jnp.arange(10) == 9, x.sum(), x)

    mapped = shard_map(sum_into_last, mesh, whole, whole)
    fn = through_hosts(jax.jit(mapped) if mode == "jit" else mapped, mesh, whole)
    return fn, (np.ones(10, np.float32),), lambda result: np.testing.assert_array_equal(result, [1] * 9 + [10])


def psum() -> Any:
    mesh, local = global_mesh(), jax.local_device_count()
    total = jax.jit(shard_map(lambda block: jax.lax.psum(block, "d"), mesh, PartitionSpec("d"), PartitionSpec()))
    mine = np.full((local, 1024), MPI.COMM_WORLD.rank + 1, np.float32)
    expected = np.full((1, 1024), local * sum(range(1, MPI.COMM_WORLD.size + 1)))
    fn = through_hosts(total, mesh, PartitionSpec("d"))
    return fn, (mine,), lambda result: np.testing.assert_array_equal(result, expected)
