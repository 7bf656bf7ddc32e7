"""The five collectives, on a mesh of devices and by mpi4py.

As in nccl-tests, `size` is the bytes of the larger of a participant's two buffers.
"""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from mpi4py import MPI

from any_release import shard_map


def _sent_by(index: int, kind: str, size: int, count: int) -> Any:
    """Small whole numbers, so that sums are exact in any order."""
    part = max(size // 4 // count, 1)
    return ((np.arange(part if kind == "all_gather" else part * count, dtype=np.int32) + index) % 251).astype("f4")


def _received_by(index: int, kind: str, size: int, count: int) -> Any:
    if kind == "ppermute":
        return _sent_by((index - 1) % count, kind, size, count)
    sent = (_sent_by(other, kind, size, count) for other in range(count))
    parts = [np.split(one, count)[index] if kind in ("reduce_scatter", "all_to_all") else one for one in sent]
    return sum(parts) if "reduce" in kind else np.concatenate(parts)


def on_a_mesh(mesh: Any, kind: str, size: int) -> Any:
    count, blocks = mesh.size, PartitionSpec("d")
    collective = {
        "all_reduce": lambda x: jax.lax.psum(x, "d"),
        "all_gather": lambda x: jax.lax.all_gather(x, "d", tiled=True),
        "reduce_scatter": lambda x: jax.lax.psum_scatter(x, "d", tiled=True),
        "all_to_all": lambda x: jax.lax.all_to_all(x, "d", 0, 0, tiled=True),
        "ppermute": lambda x: jax.lax.ppermute(x, "d", [(at, (at + 1) % count) for at in range(count)]),
    }[kind]
    devices = list(mesh.devices.flat)
    own = [jax.device_put(_sent_by(devices.index(one), kind, size, count), one) for one in mesh.local_devices]
    sent = jax.make_array_from_single_device_arrays((count * len(own[0]),), NamedSharding(mesh, blocks), own)

    def check(result: Any) -> bool:
        first = result.addressable_shards[0]
        return np.array_equal(first.data, _received_by(devices.index(first.device), kind, size, count))

    return jax.jit(shard_map(collective, mesh, blocks, blocks)), (sent,), check


def across_devices(kind: str, size: int) -> Any:
    return on_a_mesh(Mesh(np.array(jax.local_devices()), ("d",)), kind, size)


def by_mpi(kind: str, size: int) -> Any:
    world = MPI.COMM_WORLD
    expected = _received_by(world.rank, kind, size, world.size)
    after, before = ((world.rank + step) % world.size for step in (1, -1))
    collective = {
        "all_reduce": world.Allreduce,
        "all_gather": world.Allgather,
        "reduce_scatter": world.Reduce_scatter_block,
        "all_to_all": world.Alltoall,
        "ppermute": lambda sent, received: world.Sendrecv(sent, after, recvbuf=received, source=before),
    }[kind]

    def exchange(sent: Any, received: Any) -> Any:
        collective(sent, received)
        return received

    buffers = (_sent_by(world.rank, kind, size, world.size), np.zeros_like(expected))
    return exchange, buffers, lambda result: np.array_equal(result, expected)
