"""The leaves of a result or of arguments, including those that `jax.tree` refuses or does not look at."""

from __future__ import annotations

import dataclasses
import sys
import types
from collections.abc import Iterator
from typing import Any

_DEEPEST_OBJECT = 3
_NOT_DATA = (type, types.ModuleType, types.FunctionType)


def leaves_of(tree: Any) -> list[Any]:
    """As `jax.tree.leaves`, which refuses a dict whose keys cannot be sorted."""
    try:
        return list(sys.modules["jax"].tree_util.tree_leaves(tree))
    except (TypeError, ValueError):
        return [leaf for _, leaf in named_leaves(tree, depth=0)]


def wait_for(tree: Any) -> None:
    try:
        sys.modules["jax"].block_until_ready(tree)
    except (TypeError, ValueError):
        sys.modules["jax"].block_until_ready(leaves_of(tree))


def named_leaves(tree: Any, place: str = "", depth: int = _DEEPEST_OBJECT) -> Iterator[tuple[str, Any]]:
    """Each with its place, as in ['loss'] or [1].mean. It looks into objects that are no pytrees, `depth` deep."""
    tree_util = sys.modules["jax"].tree_util
    try:
        flat = tree_util.tree_flatten_with_path(tree)[0]
    except (TypeError, ValueError):
        flat = tree_util.tree_flatten_with_path(tree, is_leaf=lambda node: isinstance(node, dict))[0]
    for path, leaf in flat:
        name = place + tree_util.keystr(path)
        if isinstance(leaf, dict):
            for key, value in leaf.items():
                yield from named_leaves(value, f"{name}[{key!r}]", depth)
        elif depth and (attributes := _attributes_of(leaf)):
            for key, value in attributes.items():
                yield from named_leaves(value, f"{name}.{key}", depth - 1)
        else:
            yield name, leaf


def _attributes_of(leaf: Any) -> dict[str, Any]:
    """The public ones only: the others are caches, locks and counters."""
    if hasattr(leaf, "__array__") or isinstance(leaf, _NOT_DATA):
        return {}
    if dataclasses.is_dataclass(leaf):
        return {field.name: getattr(leaf, field.name, None) for field in dataclasses.fields(leaf)}
    return {name: value for name, value in getattr(leaf, "__dict__", {}).items() if not str(name).startswith("_")}
