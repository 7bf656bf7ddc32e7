"""Note each compilation: of which function, from which line, and what has changed since its last one."""

from __future__ import annotations

import inspect
import re
import sys
import time
import weakref
from typing import Any, NamedTuple

from jaxscale.worker.probes import frames
from jaxscale.worker.probes.recording import Compilation

_STEPS = {
    "jaxpr_trace_duration": "tracing",
    "jaxpr_to_mlir_module_duration": "lowering",
    "backend_compile_duration": "compiling",
}
_MOST_LEAVES = 1000
_LONGEST_VALUE = 80


class _Call(NamedTuple):
    """What JAX's cache of compiled code is keyed by, as far as it can be read from outside."""

    function: Any  # a weak reference, since a closure may hold arrays
    statics: dict[str, str]
    shapes: dict[str, tuple[int, ...]]
    dtypes: dict[str, str]


class Compilations:
    def __init__(self) -> None:
        self.seen: list[Compilation] = []
        self._last: dict[object, _Call] = {}

    def hear(self, event: str, seconds: float, name: str, section: str) -> None:
        if not (step := _STEPS.get(event.rpartition("/")[2])):
            return
        now, site, missed = time.perf_counter(), frames.here(), _missed_call()
        name = re.sub(r"^\w*(jit|pmap)[(_]|\)$", "", name)
        definition, change = frames.definition_of(missed.get("fun")), None
        if step == "compiling" and missed:
            call, key = _described(missed), (name, definition or site)
            change = _change(self._last[key], call) if key in self._last else None
            self._last[key] = call
        self.seen.append(Compilation(now - seconds, now, step, name, section, site, definition, change))


def _missed_call() -> dict[str, Any]:
    """The variables of the call that missed the cache. Every release has a function of this name on the way."""
    frame: Any = sys._getframe()
    while frame and not (frame.f_code.co_name == "cache_miss" and "args" in frame.f_locals):
        frame = frame.f_back
    found = dict(frame.f_locals) if frame else {}
    # The oldest releases keep the static arguments in the closure of a helper.
    helper = found.get("infer_params_fn")
    return dict(inspect.getclosurevars(helper).nonlocals) | found if inspect.isfunction(helper) else found


def _described(missed: dict[str, Any]) -> _Call:
    function, args = missed.get("fun"), missed["args"]
    names = [f"argument {index}" for index in range(len(args))]
    if function is not None and frames.definition_of(function):
        named = [
            one.name for one in inspect.signature(function).parameters.values() if one.kind <= one.POSITIONAL_OR_KEYWORD
        ]
        names[: len(named)] = named[: len(args)]
    info = missed.get("jit_info")
    numbers, keywords = (
        getattr(info, key, None) or missed.get(key) or () for key in ("static_argnums", "static_argnames")
    )
    static = {*keywords, *(names[index] for index in numbers if index < len(names))}
    call = _Call(_weak(function), {}, {}, {})
    tree_util = sys.modules["jax"].tree_util
    for name, value in {**dict(zip(names, args)), **missed.get("kwargs", {})}.items():
        if name in static:
            call.statics[name] = repr(value)[:_LONGEST_VALUE]
            continue
        for path, leaf in tree_util.tree_flatten_with_path(value)[0][:_MOST_LEAVES]:
            call.shapes[name + tree_util.keystr(path)] = tuple(getattr(leaf, "shape", ()))
            weak = "weak " * getattr(leaf, "weak_type", False)
            call.dtypes[name + tree_util.keystr(path)] = f"{weak}{getattr(leaf, 'dtype', type(leaf).__name__)}"
    return call


def _weak(function: Any) -> Any:
    try:
        return weakref.WeakMethod(function) if inspect.ismethod(function) else weakref.ref(function)
    except TypeError:
        return lambda: function


def _change(before: _Call, now: _Call) -> tuple[str, str]:
    if before.shapes.keys() != now.shapes.keys():
        return "shape", "its arguments have another structure"
    aspects: tuple[tuple[str, str, dict[str, Any], dict[str, Any]], ...] = (
        ("static", "the static argument {}", before.statics, now.statics),
        ("shape", "the shape of {}", before.shapes, now.shapes),
        ("dtype", "the dtype of {}", before.dtypes, now.dtypes),
    )
    for kind, words, old, new in aspects:
        if name := next((name for name in new if old.get(name) != new[name]), None):
            return kind, f"{words.format(name)} changes, as from {old.get(name)} to {new[name]}"
    if before.function() != now.function():
        return "closure", "it is a new function or closure each time"
    return "unknown", "its arguments look alike, so their sharding or a static object differs, or the cache was cleared"
