"""shard_map across jax.distributed processes, where a jitted scatter once ended without a word."""

import contextlib
import functools
import inspect
import socket
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.lib import xla_client
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec
from mpi4py import MPI

from any_release import shard_map


@functools.cache
def global_mesh() -> Any:
    """Join the processes. MPI only carries the coordinator's address."""
    world = MPI.COMM_WORLD
    if world.size > 1 and not hasattr(xla_client._xla, "make_gloo_tcp_collectives"):
        raise NotImplementedError("this release has no collectives between CPU processes (Gloo)")
    for option, value in (("jax_cpu_collectives_implementation", "gloo"), ("jax_cpu_enable_gloo_collectives", True)):
        with contextlib.suppress(AttributeError):
            jax.config.update(option, value)
            break
    hosts = world.allgather(socket.gethostname())
    one_host = len(set(hosts)) == 1
    if one_host:
        keep_gloo_on_loopback()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = world.bcast(f"{'127.0.0.1' if one_host else hosts[0]}:{probe.getsockname()[1]}")
    # Anything left out starts cluster auto-detection, which can contact cloud metadata addresses.
    optional = {"cluster_detection_method": "deactivate", "coordinator_bind_address": address}
    accepted = inspect.signature(jax.distributed.initialize).parameters
    jax.distributed.initialize(
        coordinator_address=address,
        num_processes=world.size,
        process_id=world.rank,
        local_device_ids=list(range(8)),
        **{name: value for name, value in optional.items() if name in accepted},
    )
    assert jax.process_count() == world.size, f"JAX sees {jax.process_count()} of {world.size} processes"
    return Mesh(np.array(jax.devices()), ("d",))


def keep_gloo_on_loopback() -> None:
    """Gloo listens on the address of the host's name, which JAX has no option to change."""
    if make := getattr(xla_client._xla, "make_gloo_tcp_collectives", None):
        xla_client._xla.make_gloo_tcp_collectives = functools.partial(make, hostname="127.0.0.1")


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
