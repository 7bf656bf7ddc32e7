"""Let a workload make its arrays as it always does, while the large ones take no memory.

JAX still compiles each operation, so every array has its true sharding. Only the run is left out, and the result
is zeros on pages that are never touched.
"""

from __future__ import annotations

import math
import mmap
import sys
from typing import Any

from jaxscale.worker.probes import frames
from jaxscale.worker.probes.equations import bytes_of
from jaxscale.worker.watching.hooking import listen
from jaxscale.worker.watching.sightings import Stack

_LEAST_BYTES = 128e6  # over all devices
_NO_RESERVE = 0x4000  # MAP_NORESERVE, which Python names only from 3.13 on


class Hollow:
    def __init__(self) -> None:
        self.has_made_one = False
        self._births: dict[int, tuple[Any, Stack]] = {}

    def start(self) -> None:
        jax, pxla = sys.modules["jax"], sys.modules["jax._src.interpreters.pxla"]
        execute, device_put = pxla.ExecuteReplicated.__call__, jax.device_put

        def executing(executable: Any, *arrays: Any) -> Any:
            results = list(zip(executable.out_handler.out_avals, executable.out_handler.out_shardings))
            sizes = [*(_size_of(*result) for result in results), *(_size_of_an_array(one) for one in arrays)]
            if max(sizes, default=0) < _LEAST_BYTES or not all(_is_plain(aval) for aval, _ in results):
                return execute(executable, *arrays)
            return [self._made(aval, sharding) for aval, sharding in results]

        def putting(tree: Any, device: Any = None, **options: Any) -> Any:
            def put(place: Any, part: Any) -> Any:
                return jax.tree_util.tree_map(lambda leaf: put_one(leaf, place), part)

            def put_one(leaf: Any, place: Any) -> Any:
                is_large = (
                    isinstance(place, jax.sharding.Sharding)
                    and _is_plain(leaf)
                    and _size_of(leaf, place) >= _LEAST_BYTES
                )
                is_concrete = not isinstance(leaf, jax.core.Tracer)
                return self._made(leaf, place) if is_large and is_concrete else device_put(leaf, place, **options)

            return jax.tree_util.tree_map(put, device, tree, is_leaf=lambda node: node is None)

        self._device_put = device_put
        pxla.ExecuteReplicated.__call__, vars(jax)["device_put"] = executing, putting
        vars(sys.modules["jax._src.pjit"])["_get_fastpath_data"] = lambda *args, **kwargs: None
        listen(jax.ShapeDtypeStruct, "__init__", self._note_a_birth)

    def birth_of(self, leaf: Any) -> Stack:
        if id(leaf) in self._births:
            return self._births[id(leaf)][1]
        made = getattr(getattr(leaf, "traceback", None), "frames", ())
        return tuple(frames.Spot(one.file_name, one.line_num) for one in made if frames.is_own(one.file_name))

    def _note_a_birth(self, shape: Any, *args: Any, **kwargs: Any) -> None:
        self._births[id(shape)] = shape, frames.stack_of(frames.own_frames())  # kept, so that its id stays its own

    def _made(self, aval: Any, sharding: Any) -> Any:
        import jax
        import numpy as np

        self.has_made_one = True
        shape, dtype = sharding.shard_shape(aval.shape), jax.dtypes.canonicalize_dtype(aval.dtype)
        pages = mmap.mmap(
            -1, max(math.prod(shape) * dtype.itemsize, 1), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE
        )
        block = np.ndarray(shape, dtype, pages)
        if isinstance(sharding, jax.sharding.SingleDeviceSharding):
            return self._device_put(block)  # as JAX's own results are, it is free to move
        return jax.make_array_from_callback(aval.shape, sharding, lambda _: block)


def _is_plain(value: Any) -> bool:
    """An array of numbers, and not of random keys."""
    return hasattr(value, "shape") and isinstance(getattr(value, "dtype", None), sys.modules["numpy"].dtype)


def _size_of(aval: Any, sharding: Any) -> int:
    if not _is_plain(aval) or not hasattr(sharding, "device_set"):
        return 0
    return int(math.prod(sharding.shard_shape(aval.shape)) * aval.dtype.itemsize * len(sharding.device_set))


def _size_of_an_array(array: Any) -> int:
    return _size_of(array, array.sharding) if hasattr(array, "sharding") else bytes_of(array)
