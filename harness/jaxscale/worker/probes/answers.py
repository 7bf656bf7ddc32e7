"""Reduce arrays to a few numbers each, from which the controller estimates how far two answers are apart."""

from __future__ import annotations

import contextlib
import itertools
import sys
import zlib
from typing import Any

from jaxscale.worker.probes.leaves import leaves_of, named_leaves

_MOST_ARRAYS = 8
_MOST_SUMMARISED_APART = 2000  # each costs a fraction of a millisecond, however small it is
_PROJECTIONS = 3
_CHUNK = 1 << 18
_FINITE = 1e150  # its square is too
_BUCKETS = 32  # the bits of a random byte that the projections leave
_LEAST_FOR_BUCKETS = 128  # in a smaller array, one element moves the projections enough


def arrays_in(tree: Any) -> dict[str, Any]:
    """The first few leaves that hold numbers, by their place in the tree."""
    numeric = ((name, leaf) for name, leaf in named_leaves(tree) if _as_numbers(leaf) is not None)
    return dict(itertools.islice(numeric, _MOST_ARRAYS))


def names_in(tree: Any) -> list[str]:
    is_summed_by_type = sum(1 for _ in named_leaves(tree)) > _MOST_SUMMARISED_APART
    return [] if is_summed_by_type else list(arrays_in(tree))[: _MOST_ARRAYS - 1]


def summarise(tree: Any) -> list[list[Any]]:
    leaves = [array for _, leaf in named_leaves(tree) if (array := _as_numbers(leaf)) is not None]
    if len(leaves) > _MOST_SUMMARISED_APART:
        return _by_type(leaves)
    rows = [_summarise(leaf, seed) for seed, leaf in enumerate(leaves)]
    if len(rows) > _MOST_ARRAYS:
        rows[_MOST_ARRAYS - 1 :] = [_merge(rows[_MOST_ARRAYS - 1 :])]
    return rows


def of_variables(variables: dict[str, Any]) -> dict[str, list[list[Any]]]:
    """What a program's variables hold at its end. Plain numbers are left out, since many are times."""
    found = {}
    for name, value in list(variables.items()) if "jax" in sys.modules else ():
        with contextlib.suppress(Exception):  # they can be any objects
            arrays = [leaf for leaf in leaves_of(value) if getattr(leaf, "ndim", 0) or hasattr(leaf, "is_deleted")]
            if not name.startswith("__") and not isinstance(value, type) and (rows := summarise(arrays)):
                found[name] = rows
    return found


def _by_type(leaves: list[Any]) -> list[list[Any]]:
    """One summary for all the leaves of each type, taken a batch at a time so that no large copy is made."""
    import numpy as np

    batches: dict[str, list[list[Any]]] = {}
    sizes: dict[str, int] = {}
    for leaf in leaves:
        name = "integer" if leaf.dtype.kind in "biu" else leaf.dtype.name
        if sizes.get(name, _CHUNK) + leaf.size > _CHUNK or name not in batches:
            batches.setdefault(name, []).append([])
            sizes[name] = 0
        batches[name][-1].append(leaf.reshape(-1))
        sizes[name] += leaf.size
    return [
        _merge([_summarise(np.concatenate(batch), seed) for seed, batch in enumerate(batches[name])])
        for name in sorted(batches)
    ]


def _as_numbers(leaf: Any) -> Any:
    import numpy as np

    if not hasattr(leaf, "__array__") and not isinstance(leaf, (int, float, complex)):
        return None  # NumPy would walk through any object that has a length
    if not getattr(leaf, "is_fully_addressable", True):
        leaf = leaf.addressable_data(0)
    try:
        array = np.asarray(leaf)
    except (TypeError, ValueError, RuntimeError):  # random keys, donated buffers, and objects that are not numbers
        return None
    return array if array.dtype.kind in "biufc" or "float" in array.dtype.name else None


def _summarise(array: Any, seed: int) -> list[Any]:
    import numpy as np

    flat = np.ascontiguousarray(array).reshape(-1)
    if array.dtype.kind in "biu":
        return [array.shape, "integer", 0.0, 0, 0.0, [zlib.crc32(flat.astype(np.int64).tobytes())]]
    eps = float(sys.modules["jax"].numpy.finfo(array.dtype).eps)
    values = flat.astype(np.complex128).view(np.float64) if array.dtype.kind == "c" else flat
    non_finite, norm, peak, totals = 0, 0.0, 0.0, np.zeros(256)
    for start in range(0, values.size, _CHUNK):
        chunk = values[start : start + _CHUNK].astype(np.float64)
        if not (largest := max(chunk.max(), -chunk.min())) < _FINITE:
            finite = np.abs(chunk) < _FINITE
            chunk[~finite] = 0.0
            non_finite, largest = non_finite + int(chunk.size - finite.sum()), np.abs(chunk).max()
        # Each element draws a byte. RandomState's stream is frozen, so every NumPy release gives the same ones.
        drawn = np.random.RandomState([seed, start // _CHUNK]).randint(0, 256, chunk.size, dtype=np.uint8)
        totals += np.bincount(drawn, chunk, 256)
        norm += float(np.square(chunk, out=chunk).sum())
        peak = max(peak, float(largest))
    # A byte's lowest bits are the element's signs in the projections, and the others choose its bucket.
    signed = np.array([np.where(np.arange(256) >> k & 1, totals, -totals) for k in range(_PROJECTIONS)])
    sums, buckets = signed.sum(axis=1), signed[-1].reshape(_BUCKETS, -1).sum(axis=1)
    size = max(values.size, 1) ** 0.5
    row = [array.shape, array.dtype.name, eps, non_finite, norm**0.5 / size, (sums / size).tolist()]
    return [*row, peak, buckets.tolist()] if values.size >= _LEAST_FOR_BUCKETS else row


def _merge(rows: list[list[Any]]) -> list[Any]:
    inexact = [row for row in rows if row[2]]
    large = [row[6:] for row in rows if row[6:] and row[7]]
    layout = zlib.crc32(repr([(row[0], row[1], row[2] or row[5]) for row in rows]).encode())
    return [
        [len(rows)],
        f"more arrays {layout:x}",
        max((row[2] for row in inexact), default=0.0),
        sum(row[3] for row in inexact),
        sum(row[4] ** 2 for row in inexact) ** 0.5,
        [sum(row[5][k] for row in inexact) for k in range(_PROJECTIONS)],
        max((peak for peak, _ in large), default=0.0),
        [sum(each) for each in zip(*(buckets for _, buckets in large))],
    ]
