"""The atlas: elementwise operations, reductions, products, convolutions, FFTs and linear algebra."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

from primitives import COLUMNS, ROWS, WHOLE, WIDTH, Input, Operation, on_each_device, primitive, table

WEIGHTS = Input((WIDTH, 64), WHOLE)


def _softmax(x: Any) -> Any:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@primitive
def elementwise(rows: int) -> Operation:
    return Operation(lambda x: 2 * jnp.tanh(x) + x, lambda x: 2 * np.tanh(x) + x, table(rows))


@primitive
def sum_of_each_row(rows: int) -> Operation:
    return Operation(lambda x: x.sum(1), lambda x: x.sum(1), table(rows))


@primitive
def sum_over_rows(rows: int) -> Operation:
    return Operation(lambda x: x.sum(0), lambda x: x.sum(0), table(rows), WHOLE)


@primitive
def argmax_over_rows(rows: int) -> Operation:
    return Operation(lambda x: x.argmax(0), lambda x: x.argmax(0), table(64 * rows), WHOLE)


@primitive
def softmax(rows: int) -> Operation:
    return Operation(jax.nn.softmax, _softmax, table(rows))


@primitive
def batch_norm(rows: int) -> Operation:
    return Operation(lambda x: (x - x.mean(0)) / x.std(0), lambda x: (x - x.mean(0)) / x.std(0), table(rows))


@primitive
def matmul(rows: int) -> Operation:
    return Operation(jnp.matmul, np.matmul, (*table(rows), WEIGHTS))


@primitive
def matmul_over_shards(rows: int) -> Operation:
    return Operation(jnp.matmul, np.matmul, (Input((64, 16 * rows), COLUMNS), Input((16 * rows, 64))), WHOLE)


@primitive
def matmul_on_a_grid(rows: int) -> Operation:
    inputs = (*table(rows), Input((WIDTH, rows), PartitionSpec(None, "m")))
    return Operation(jnp.matmul, np.matmul, inputs, PartitionSpec("d", "m"), is_on_a_grid=True)


@primitive
def einsum(rows: int) -> Operation:
    return Operation(lambda a, b: jnp.einsum("bij,bjk->bik", a, b), np.matmul, (Input((rows, 32, 32)),) * 2)


def _attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.softmax(q @ k.swapaxes(-1, -2)) @ v


@primitive
def attention(rows: int) -> Operation:
    return Operation(_attention, lambda q, k, v: _softmax(q @ k.swapaxes(-1, -2)) @ v, (Input((rows, 32, 16)),) * 3)


@primitive
def attention_over_a_sequence(rows: int) -> Operation:
    return attention.describe(rows)._replace(inputs=(Input((rows, 16)),) * 3)


@primitive
def attention_over_a_sequence_shard_map(rows: int) -> Operation:
    """Ring attention: keys and values visit each device in turn."""
    count = jax.device_count()

    def around_the_ring(q: Any, k: Any, v: Any) -> Any:
        def visit(_: int, state: Any) -> Any:
            peak, total, weighted, k, v = state
            scores = q @ k.T
            higher = jnp.maximum(peak, scores.max(1, keepdims=True))
            kept, weights = jnp.exp(peak - higher), jnp.exp(scores - higher)
            passed = jax.lax.ppermute((k, v), "d", [(at, (at + 1) % count) for at in range(count)])
            return higher, kept * total + weights.sum(1, keepdims=True), kept * weighted + weights @ v, *passed

        start = (jnp.full((len(q), 1), -np.inf), jnp.zeros((len(q), 1)), 0 * v, k, v)
        _, total, weighted, _, _ = jax.lax.fori_loop(0, count, visit, start)
        return weighted / total

    return on_each_device(attention_over_a_sequence.describe(rows), around_the_ring)


def _correlated(images: Any, kernel: Any) -> Any:
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    return np.einsum("nhwcij,ijcf->nhwf", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)), kernel)


def _convolved(images: Any, kernel: Any) -> Any:
    return jax.lax.conv_general_dilated(images, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


@primitive
def convolution(rows: int) -> Operation:
    return Operation(_convolved, _correlated, (Input((rows, 16, 16, 4)), Input((3, 3, 4, 4), WHOLE)))


@primitive
def convolution_over_space(rows: int) -> Operation:
    inputs = (Input((1, rows, WIDTH, 4), COLUMNS), Input((3, 3, 4, 4), WHOLE))
    return Operation(_convolved, _correlated, inputs, COLUMNS)


@primitive
def fft(rows: int) -> Operation:
    return Operation(jnp.fft.fft, np.fft.fft, (Input((rows, WIDTH), dtype="complex64"),))


@primitive
def fft_shard_map(rows: int) -> Operation:
    return on_each_device(fft.describe(rows))


@primitive
def fft2(rows: int) -> Operation:
    return Operation(jnp.fft.fft2, np.fft.fft2, (Input((rows, rows), dtype="complex64"),))


@primitive
def fft2_shard_map(rows: int) -> Operation:
    def by_pencils(block: Any) -> Any:
        columns = jax.lax.all_to_all(jnp.fft.fft(block), "d", 1, 0, tiled=True)
        return jax.lax.all_to_all(jnp.fft.fft(columns, axis=0), "d", 0, 1, tiled=True)

    return on_each_device(fft2.describe(rows), by_pencils)


def _batch_of(name: str, rows: int) -> Operation:
    """A function of jnp.linalg on many small matrices, which are symmetric and positive definite."""

    def using(library: Any) -> Any:
        return lambda x: getattr(library, name)(x + x.swapaxes(1, 2) + 32 * np.eye(16, dtype="float32"))

    return Operation(using(jnp.linalg), using(np.linalg), (Input((rows, 16, 16)),))


@primitive
def inv(rows: int) -> Operation:
    return _batch_of("inv", rows)


@primitive
def inv_shard_map(rows: int) -> Operation:
    return on_each_device(inv.describe(rows))


@primitive
def cholesky(rows: int) -> Operation:
    return _batch_of("cholesky", rows)


@primitive
def cholesky_shard_map(rows: int) -> Operation:
    return on_each_device(cholesky.describe(rows))


@primitive
def eigvalsh(rows: int) -> Operation:
    return _batch_of("eigvalsh", rows)


@primitive
def eigvalsh_shard_map(rows: int) -> Operation:
    return on_each_device(eigvalsh.describe(rows))


@primitive
def grad_matmul(rows: int) -> Operation:
    of_weights = jax.grad(lambda x, weights: jnp.sin(x @ weights).sum(), 1)
    return Operation(of_weights, lambda x, weights: x.T @ np.cos(x @ weights), (*table(rows), WEIGHTS), WHOLE)


@primitive
def grad_softmax(rows: int) -> Operation:
    return Operation(jax.grad(lambda x: jax.nn.logsumexp(x, 1).sum()), _softmax, table(rows), ROWS)


@primitive
def grad_convolution(rows: int) -> Operation:
    def reference(images: Any, kernel: Any) -> Any:
        return _correlated(np.cos(_correlated(images, kernel)), kernel[::-1, ::-1].swapaxes(2, 3))

    of_images = jax.grad(lambda images, kernel: jnp.sin(_convolved(images, kernel)).sum())
    return Operation(of_images, reference, convolution.describe(rows).inputs)
