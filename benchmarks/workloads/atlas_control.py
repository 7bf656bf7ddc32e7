"""The atlas: loops, branches, callbacks and random numbers."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from primitives import COLUMNS, WHOLE, WIDTH, Input, Operation, on_each_device, primitive, table

SEED = (Input((), WHOLE, below=100),)


def _running_total(x: Any) -> Any:
    return jax.lax.scan(lambda total, row: (total + row,) * 2, jnp.zeros(x.shape[1]), x)[1]


@primitive
def scan_over_sharded_rows(rows: int) -> Operation:
    return Operation(_running_total, lambda x: np.cumsum(x, 0), table(rows))


@primitive
def scan_with_a_sharded_carry(rows: int) -> Operation:
    """The rewrite of the one above: shard the axis that the loop does not step along."""
    return Operation(_running_total, lambda x: np.cumsum(x, 0), (Input((WIDTH, rows), COLUMNS),), COLUMNS)


@primitive
def grad_scan(rows: int) -> Operation:
    return scan_with_a_sharded_carry.describe(rows)._replace(
        fn=jax.grad(lambda x: jnp.sin(_running_total(x)).sum()),
        reference=lambda x: np.cumsum(np.cos(np.cumsum(x, 0))[::-1], 0)[::-1],
    )


@primitive
def map_over_sharded_rows(rows: int) -> Operation:
    return Operation(lambda x: jax.lax.map(jnp.sin, x), np.sin, table(rows))


@primitive
def map_over_sharded_rows_shard_map(rows: int) -> Operation:
    return on_each_device(map_over_sharded_rows.describe(rows))


@primitive
def while_loop(rows: int) -> Operation:
    return Operation(
        lambda x: jax.lax.while_loop(lambda v: jnp.abs(v).max() > 0.1, lambda v: v / 2, x),
        lambda x: x / 2 ** np.ceil(np.log2(np.abs(x).max() / 0.1)),
        table(rows),
    )


@primitive
def cond(rows: int) -> Operation:
    return Operation(
        lambda x: jax.lax.cond(x.max() > 0, jnp.sin, jnp.cos, x),
        lambda x: np.sin(x) if x.max() > 0 else np.cos(x),
        table(rows),
    )


@primitive
def pure_callback(rows: int) -> Operation:
    def on_the_host(x: Any) -> Any:
        return jax.pure_callback(lambda block: np.sin(np.asarray(block)), jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    return Operation(on_the_host, np.sin, table(rows))


@primitive
def pure_callback_shard_map(rows: int) -> Operation:
    return on_each_device(pure_callback.describe(rows))


def _uniform(key: Any, rows: int) -> Any:
    return jax.random.uniform(key, (rows, WIDTH))


@primitive
def random_uniform(rows: int) -> Operation:
    """NumPy cannot draw the same numbers, so it checks their mean, and that no device repeats another's."""
    return Operation(
        lambda seed: _uniform(jax.random.PRNGKey(seed), rows),
        lambda seed: [0.5, rows],
        SEED,
        observed=lambda x: [x.mean().round(1), len(np.unique(x, axis=0))],
    )


@primitive
def random_uniform_shard_map(rows: int) -> Operation:
    def with_its_own_key(seed: Any) -> Any:
        key = jax.random.fold_in(jax.random.PRNGKey(seed), jax.lax.axis_index("d"))
        return _uniform(key, rows // jax.device_count())

    return on_each_device(random_uniform.describe(rows), with_its_own_key)


@primitive
def random_permutation(rows: int) -> Operation:
    return Operation(
        lambda seed, x: jax.random.permutation(jax.random.PRNGKey(seed), x),
        lambda seed, x: np.sort(x, 0),
        (*SEED, *table(rows)),
        observed=lambda x: np.sort(x, 0),
    )
