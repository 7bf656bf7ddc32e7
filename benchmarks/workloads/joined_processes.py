"""Join the MPI ranks as the processes of one JAX program."""

import contextlib
import functools
import inspect
import socket
from typing import Any

import jax
import numpy as np
from jax._src.lib import xla_client
from jax.sharding import Mesh
from mpi4py import MPI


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
    visible = jax.config.values.get("jax_cuda_visible_devices", "all")
    # Anything left out starts cluster auto-detection, which can contact cloud metadata addresses.
    optional = {"cluster_detection_method": "deactivate", "coordinator_bind_address": address}
    accepted = inspect.signature(jax.distributed.initialize).parameters
    jax.distributed.initialize(
        coordinator_address=address,
        num_processes=world.size,
        process_id=world.rank,
        local_device_ids=list(range(8) if visible == "all" else map(int, visible.split(","))),
        **{name: value for name, value in optional.items() if name in accepted},
    )
    assert jax.process_count() == world.size, f"JAX sees {jax.process_count()} of {world.size} processes"
    return Mesh(np.array(jax.devices()), ("d",))


def keep_gloo_on_loopback() -> None:
    """Gloo listens on the address of the host's name, which JAX has no option to change."""
    if make := getattr(xla_client._xla, "make_gloo_tcp_collectives", None):
        xla_client._xla.make_gloo_tcp_collectives = functools.partial(make, hostname="127.0.0.1")
