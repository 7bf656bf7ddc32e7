"""One workload's call: make it, wait for all of its work, and check its answer."""

from __future__ import annotations

import functools
import inspect
import time
from collections.abc import Callable
from typing import Any

from jaxscale.worker.faults import BadInput, WrongResult

_TRIVIAL_S = 5e-7  # dispatching even the smallest compiled function takes several times as long


class TimedCall:
    def __init__(self, build: Callable[..., Any], params: dict[str, Any]) -> None:
        import jax

        self._jax, self._build = jax, functools.partial(_built, build, params)
        self._fn, self.args, self._check = self._build()
        jax.block_until_ready(self.args)
        self._donated: set[int] = set()
        self._hides_arrays = False
        self.has_check = self._check is not None
        self.is_trivial = False  # it has returned at once, before it could have started any work

    def first(self) -> tuple[float, Any]:
        began = time.perf_counter()
        result = self._jax.block_until_ready(self._fn(*self.args))
        if inspect.isgenerator(result) or inspect.iscoroutine(result):
            raise BadInput(f"the call returns a {type(result).__name__}, whose work never runs; run it to its end")
        leaves = self._jax.tree_util.tree_leaves(result)
        # Arrays kept in an object, or not returned at all, would otherwise be timed as their dispatch alone.
        self._hides_arrays = not leaves or not all(hasattr(x, "dtype") or isinstance(x, (int, float)) for x in leaves)
        if self._hides_arrays:
            self._wait_for_everything()
        seconds = time.perf_counter() - began
        arguments = self._jax.tree_util.tree_leaves(self.args)
        self._donated = {i for i, x in enumerate(arguments) if isinstance(x, self._jax.Array) and x.is_deleted()}
        return seconds, result

    def again(self) -> tuple[float, Any]:
        args = self._copied_args() if self._donated else self.args
        began = time.perf_counter()
        result = self._fn(*args)
        returned = time.perf_counter()
        self._jax.block_until_ready(result)
        if self._hides_arrays:
            self._wait_for_everything()
        seconds = time.perf_counter() - began
        self.is_trivial |= returned - began < _TRIVIAL_S
        return seconds, result

    def check(self, result: Any) -> None:
        if self._check is None:
            return
        try:
            verdict = self._check(result)
        except AssertionError as error:
            raise WrongResult(f"its check failed: {str(error).strip() or 'an assertion'}") from error
        if verdict is not None and not (verdict.all() if hasattr(verdict, "all") else verdict):
            raise WrongResult("its check returned False")

    def _wait_for_everything(self) -> None:
        self._jax.block_until_ready([array for array in self._jax.live_arrays() if not array.is_deleted()])

    def _copied_args(self) -> Any:
        leaves, structure = self._jax.tree_util.tree_flatten(self.args)
        if any(leaves[index].is_deleted() for index in self._donated):
            self.args = self._build()[1]
            leaves = self._jax.tree_util.tree_leaves(self.args)
        if any(leaves[index].is_deleted() for index in self._donated):
            raise BadInput("the call donates its arguments, so the workload's function must make new ones each time")
        copies = [leaf.copy() if index in self._donated else leaf for index, leaf in enumerate(leaves)]
        return self._jax.block_until_ready(structure.unflatten(copies))


def _built(build: Callable[..., Any], params: dict[str, Any]) -> tuple[Any, tuple[Any, ...], Any]:
    name = getattr(build, "__name__", "the workload")
    _require_accepts(build, f"{name}() cannot be called with {params or 'no arguments'}", **params)
    made = build(**params)
    parts = list(made) if isinstance(made, (tuple, list)) else []
    if len(parts) not in (2, 3) or not all(map(callable, parts[::2])) or not isinstance(parts[1], (tuple, list)):
        found = f"({', '.join(type(part).__name__ for part in parts)})" if parts else type(made).__name__
        raise BadInput(f"{name}() must return (fn, args) or (fn, args, check), with args a tuple; it returned {found}")
    _require_accepts(parts[0], f"the fn that {name}() returns does not take its {len(parts[1])} args", *parts[1])
    return parts[0], tuple(parts[1]), parts[2] if len(parts) == 3 else None


def _require_accepts(function: Any, complaint: str, /, *args: Any, **kwargs: Any) -> None:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise BadInput(f"{complaint}: {error}") from None
