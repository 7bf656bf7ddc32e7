"""Ten programs of the kinds that people run on a GPU, each with at least 100 MB of arrays."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

Call = tuple[Callable[..., Any], tuple[Any, ...]]


def normal(*shape: int, dtype: Any = jnp.float32) -> Any:
    return jax.random.normal(jax.random.key(sum(shape)), shape, dtype) / shape[-1] ** 0.5


def product() -> Call:
    return jnp.matmul, (normal(8192, 8192), normal(8192, 8192))


def perceptron() -> Call:
    def loss(layers: list[Any], x: Any) -> Any:
        for layer in layers:
            x = jax.nn.gelu(x @ layer)
        return jnp.mean(x**2)

    return jax.grad(loss), ([normal(4096, 4096) for _ in range(4)], normal(16384, 4096))


def attention() -> Call:
    def loss(queries: Any, keys: Any, values: Any) -> Any:
        return jax.nn.dot_product_attention(queries, keys, values, is_causal=True).astype(jnp.float32).sum()

    return jax.grad(loss, (0, 1, 2)), tuple(normal(8, 2048, 16, 64, dtype=jnp.bfloat16) for _ in range(3))


def stacked_layers() -> Call:
    def layer(x: Any, weights: tuple[Any, Any]) -> tuple[Any, None]:
        return x + jax.nn.silu(jax.nn.standardize(x) @ weights[0]) @ weights[1], None

    def loss(weights: tuple[Any, Any], x: Any) -> Any:
        return jnp.mean(jax.lax.scan(jax.checkpoint(layer), x, weights)[0].astype(jnp.float32) ** 2)

    weights = normal(12, 2048, 8192, dtype=jnp.bfloat16), normal(12, 8192, 2048, dtype=jnp.bfloat16)
    return jax.grad(loss), (weights, normal(16384, 2048, dtype=jnp.bfloat16))


def convolutions() -> Call:
    def loss(kernels: list[Any], images: Any) -> Any:
        for kernel in kernels:
            layout = ("NHWC", "HWIO", "NHWC")
            images = jax.nn.relu(jax.lax.conv_general_dilated(images, kernel, (1, 1), "SAME", None, None, layout))
        return images.mean()

    return jax.grad(loss), ([normal(3, 3, 64, 64) for _ in range(3)], normal(64, 128, 128, 64))


def spectral_filter() -> Call:
    return lambda field, mask: jnp.fft.irfftn(jnp.fft.rfftn(field) * mask), (normal(512, 512, 512), normal(257))


def sorting() -> Call:
    return lambda x: jnp.take_along_axis(x, jnp.argsort(x), 1), (normal(256, 2**18),)


def embedding() -> Call:
    def loss(table: Any, ids: Any) -> Any:
        return jnp.tanh(jax.ops.segment_sum(table[ids], ids % 4096, 4096)).sum()

    return jax.grad(loss), (normal(2**20, 256), jax.random.randint(jax.random.key(0), (2**21,), 0, 2**20))


def heat_equation() -> Call:
    def step(_: int, heat: Any) -> Any:
        return sum(jnp.roll(heat, shift, axis) for shift in (1, -1) for axis in (0, 1)) / 4

    return lambda heat: jax.lax.fori_loop(0, 50, step, heat), (normal(8192, 8192),)


def gaussian_process() -> Call:
    def likelihood(scale: Any, points: Any) -> Any:
        covariance = jnp.exp(-(((points[:, None] - points) * scale) ** 2).sum(-1)) + jnp.eye(len(points))
        factor = jnp.linalg.cholesky(covariance)
        whitened = jax.scipy.linalg.solve_triangular(factor, points[:, 0], lower=True)
        return whitened @ whitened + jnp.log(jnp.diag(factor)).sum()

    return jax.grad(likelihood), (jnp.ones(8), normal(8192, 8))


def build(model: str) -> Call:
    fn, args = globals()[model]()
    return jax.jit(fn), args


build.params = {  # type: ignore[attr-defined]
    "model": [
        "product",
        "perceptron",
        "attention",
        "stacked_layers",
        "convolutions",
        "spectral_filter",
        "sorting",
        "embedding",
        "heat_equation",
        "gaussian_process",
    ]
}
