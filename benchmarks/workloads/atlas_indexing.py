"""The atlas: sorting, cumulative operations, gathers, scatters, and operations that only move data."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from primitives import WHOLE, WIDTH, Input, Operation, on_each_device, primitive, table, vector

SEGMENTS = 1024


@primitive
def sort_each_row(rows: int) -> Operation:
    return Operation(jnp.sort, np.sort, table(rows))


@primitive
def sort_across_shards(rows: int) -> Operation:
    return Operation(jnp.sort, np.sort, vector(rows))


@primitive
def top_k(rows: int) -> Operation:
    return Operation(lambda x: jax.lax.top_k(x, 4)[0], lambda x: -np.sort(-x)[:, :4], table(rows))


@primitive
def top_k_shard_map(rows: int) -> Operation:
    return on_each_device(top_k.describe(rows))


@primitive
def top_k_across_shards(rows: int) -> Operation:
    return Operation(lambda x: jax.lax.top_k(x, 4)[0], lambda x: -np.sort(-x)[:4], vector(rows), WHOLE)


@primitive
def top_k_across_shards_shard_map(rows: int) -> Operation:
    def best_of_the_best(block: Any) -> Any:
        return jax.lax.top_k(jax.lax.all_gather(jax.lax.top_k(block, 4)[0], "d", tiled=True), 4)[0]

    return on_each_device(top_k_across_shards.describe(rows), best_of_the_best)


@primitive
def cumsum_each_row(rows: int) -> Operation:
    return Operation(lambda x: jnp.cumsum(x, 1), lambda x: np.cumsum(x, 1), table(rows))


@primitive
def cumsum(rows: int) -> Operation:
    return Operation(jnp.cumsum, np.cumsum, vector(rows))


def _of_earlier_devices(total: Any, neutral: float) -> Any:
    totals = jax.lax.all_gather(total, "d")
    return jnp.where(jnp.arange(len(totals)) < jax.lax.axis_index("d"), totals, neutral)


@primitive
def cumsum_shard_map(rows: int) -> Operation:
    return on_each_device(cumsum.describe(rows), lambda x: jnp.cumsum(x) + _of_earlier_devices(x.sum(), 0).sum())


@primitive
def cummax(rows: int) -> Operation:
    return Operation(jax.lax.cummax, np.maximum.accumulate, vector(rows))


@primitive
def cummax_shard_map(rows: int) -> Operation:
    def in_two_steps(block: Any) -> Any:
        return jnp.maximum(jax.lax.cummax(block), _of_earlier_devices(block.max(), -np.inf).max())

    return on_each_device(cummax.describe(rows), in_two_steps)


@primitive
def gather_by_sharded_indices(rows: int) -> Operation:
    inputs = (Input((64, WIDTH), WHOLE), Input((rows,), below=64))
    return Operation(lambda values, at: values[at], lambda values, at: values[at], inputs)


@primitive
def gather_from_a_sharded_table(rows: int) -> Operation:
    inputs = (*table(rows), Input((8,), WHOLE, below=rows))
    return Operation(lambda values, at: values[at], lambda values, at: values[at], inputs, WHOLE)


@primitive
def take_along_axis(rows: int) -> Operation:
    inputs = (*table(rows), Input((rows, 16), below=WIDTH))
    return Operation(lambda x, at: jnp.take_along_axis(x, at, 1), lambda x, at: np.take_along_axis(x, at, 1), inputs)


@primitive
def take_along_axis_shard_map(rows: int) -> Operation:
    return on_each_device(take_along_axis.describe(rows))


def _added_at(values: Any, at: Any, updates: Any) -> Any:
    result = values.copy()
    np.add.at(result, at, updates)
    return result


@primitive
def scatter_add(rows: int) -> Operation:
    inputs = (*table(rows), Input((8,), WHOLE, below=rows), Input((8, WIDTH), WHOLE))
    return Operation(lambda values, at, updates: values.at[at].add(updates), _added_at, inputs)


@primitive
def segment_sum(rows: int) -> Operation:
    return Operation(
        lambda values, ids: jax.ops.segment_sum(values, ids, SEGMENTS),
        lambda values, ids: np.bincount(ids, values, SEGMENTS),
        (*vector(rows), Input((rows * WIDTH,), below=SEGMENTS)),
        WHOLE,
    )


@primitive
def segment_max(rows: int) -> Operation:
    return Operation(
        lambda values, ids: jax.ops.segment_max(values, ids, 16),
        lambda values, ids: [values[ids == segment].max() for segment in range(16)],
        (*vector(rows), Input((rows * WIDTH,), below=16)),
        WHOLE,
    )


@primitive
def grad_gather(rows: int) -> Operation:
    return Operation(
        jax.grad(lambda values, at: jnp.sin(values[at]).sum()),
        lambda values, at: _added_at(0 * values, at, np.cos(values[at])),
        (Input((16, WIDTH), WHOLE), Input((rows,), below=16)),
        WHOLE,
    )


@primitive
def reshape(rows: int) -> Operation:
    return Operation(lambda x: x.reshape(-1, 16), lambda x: x.reshape(-1, 16), table(rows))


@primitive
def transpose(rows: int) -> Operation:
    return Operation(jnp.transpose, np.transpose, (Input((rows, rows)),))


@primitive
def concatenate_columns(rows: int) -> Operation:
    return Operation(lambda *parts: jnp.hstack(parts), lambda *parts: np.hstack(parts), table(rows) * 2)


@primitive
def concatenate_rows(rows: int) -> Operation:
    return Operation(lambda *parts: jnp.vstack(parts), lambda *parts: np.vstack(parts), table(rows) * 2)


@primitive
def roll(rows: int) -> Operation:
    return Operation(lambda x: jnp.roll(x, 1, 0), lambda x: np.roll(x, 1, 0), table(rows))


@primitive
def pad(rows: int) -> Operation:
    """The last row is dropped, so that the result can be sharded too."""
    widths = ((1, 0), (0, 0))
    return Operation(lambda x: jnp.pad(x, widths)[:-1], lambda x: np.pad(x, widths)[:-1], table(rows))
