"""Unsorted segment_sum with values and ids both sharded, which once failed in its all-reduce."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from any_release import shard_map

jax.config.update("jax_enable_x64", True)

SEGMENTS = 1024
SPLIT, WHOLE = PartitionSpec("d"), PartitionSpec()


def sharded(array: Any) -> Any:
    return jax.device_put(array, NamedSharding(all_devices(), SPLIT))


def all_devices() -> Any:
    return Mesh(np.array(jax.devices()), ("d",))


def unsorted(size: int, partitioning: str) -> Any:
    rng = np.random.default_rng(0)
    values, ids = rng.integers(0, 100, size, dtype=np.int32), rng.integers(0, SEGMENTS, size, dtype=np.int32)

    def add_up(values: Any, ids: Any) -> Any:
        return jax.ops.segment_sum(values, ids, num_segments=SEGMENTS)

    explicit = shard_map(lambda *blocks: jax.lax.psum(add_up(*blocks), "d"), all_devices(), (SPLIT, SPLIT), WHOLE)
    fn = jax.jit(explicit if partitioning == "shard_map" else add_up)
    expected = np.bincount(ids, weights=values, minlength=SEGMENTS)
    return fn, (sharded(values), sharded(ids)), lambda result: np.testing.assert_array_equal(result, expected)


def all_reduce(bytes_each: int) -> Any:
    blocks = np.random.default_rng(0).integers(0, 100, (jax.device_count(), bytes_each // 4)).astype(np.float32)
    fn = jax.jit(shard_map(lambda block: jax.lax.psum(block, "d"), all_devices(), SPLIT, WHOLE))
    return fn, (sharded(blocks),), lambda result: np.array_equal(result[0], blocks.sum(axis=0))


def unsynchronised_psum() -> Any:
    """All-reduces dispatched faster than they finish deadlock the CPU client."""
    rounds, start = 300, np.full((64 * jax.device_count(), 64), 0.25)

    def relax(block: Any) -> Any:
        return 0.5 * block + 1e-6 * jax.lax.psum(jnp.tanh(block @ block.T).sum(), "d")

    step = jax.jit(shard_map(relax, all_devices(), SPLIT, SPLIT))

    def many_steps(state: Any) -> Any:
        for _ in range(rounds):
            state = step(state)
        return state

    level = 0.25  # all elements stay equal, so one number follows them
    for _ in range(rounds):
        level = 0.5 * level + 1e-6 * start.size * np.tanh(64 * level**2)
    return many_steps, (sharded(start),), lambda result: np.testing.assert_allclose(result, level, rtol=1e-6)
