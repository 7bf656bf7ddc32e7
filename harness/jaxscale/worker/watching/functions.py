"""Note the user's functions that dispatch operations: how often each is called, and whether `jit` could take it."""

from __future__ import annotations

import numbers
import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Function

_CALLS_LOOKED_AT = 20


@dataclass
class _Seen:
    calls: int = 0
    statics: set[str] = field(default_factory=set)
    whole_numbers: dict[str, set[int]] = field(default_factory=dict)


class Functions:
    def __init__(self) -> None:
        self._seen: dict[CodeType, _Seen] = {}

    def hear(self, own: list[FrameType]) -> None:
        for frame in own:
            # The flag marks a call as counted. Keeping the frame itself would keep its arrays alive.
            if frame.f_trace_lines and not frame.f_code.co_name.startswith("<"):
                frame.f_trace_lines = False
                seen = self._seen.setdefault(frame.f_code, _Seen())
                seen.calls += 1
                if seen.calls <= _CALLS_LOOKED_AT:
                    _look_at_the_arguments(frame, seen)

    def seen(self) -> tuple[Function, ...]:
        return tuple(
            Function(
                Spot(code.co_filename, code.co_firstlineno),
                code.co_name,
                seen.calls,
                sorted(seen.statics),
                [name for name, values in seen.whole_numbers.items() if len(values) == 1],
            )
            for code, seen in self._seen.items()
        )


def _look_at_the_arguments(frame: FrameType, seen: _Seen) -> None:
    code, values = frame.f_code, frame.f_locals
    for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        value = values.get(name)
        if isinstance(value, int):
            seen.whole_numbers.setdefault(name, set()).add(value)
        elif not all(map(_can_be_traced, sys.modules["jax"].tree_util.tree_leaves(value))):
            seen.statics.add(name)
    if type(values) is dict:
        values.clear()  # before Python 3.13 it is a copy that the frame keeps


def _can_be_traced(leaf: Any) -> bool:
    return isinstance(leaf, numbers.Number) or (hasattr(leaf, "shape") and hasattr(leaf, "dtype"))
