"""Note what the parameters of a library's functions come to be where the user's lines call them.

A default often changes behind a `None`, so the attribute of that name on the result counts before the parameter.
"""

from __future__ import annotations

import contextlib
import enum
import inspect
import sys
from types import FrameType
from typing import Any

from jaxscale.worker.probes import frames
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Choice

_LONGEST_TEXT = 30
_MOST_WRAPPERS = 4


class Choices:
    def __init__(self) -> None:
        self._seen: dict[tuple[Spot, str], list[Choice]] = {}

    def start(self) -> None:
        sys.setprofile(self._hear)

    def seen(self) -> tuple[Choice, ...]:
        return tuple(choice for each in self._seen.values() for choice in each)

    def _hear(self, frame: FrameType, event: str, result: Any) -> None:
        if event != "return" or "-packages/" not in frame.f_code.co_filename or not (spot := _own_caller(frame)):
            return
        if (key := (spot, frame.f_code.co_name)) not in self._seen:
            self._seen[key] = []
            with contextlib.suppress(Exception):  # they can be any objects
                self._seen[key] = _choices_in(frame, spot, result)


def _own_caller(frame: FrameType) -> Spot | None:
    """Through wrappers that only pass their arguments on."""
    caller = frame.f_back
    for _ in range(_MOST_WRAPPERS):
        if caller and frames.is_own(caller.f_code.co_filename):
            return Spot(caller.f_code.co_filename, caller.f_lineno)
        if not caller or caller.f_code.co_argcount > 1 or not caller.f_code.co_flags & inspect.CO_VARKEYWORDS:
            break
        caller = caller.f_back
    return None


def _choices_in(frame: FrameType, spot: Spot, result: Any) -> list[Choice]:
    code, values, function = frame.f_code, frame.f_locals, frame.f_code.co_name
    if function == "__init__":
        result = values[code.co_varnames[0]]
        function = type(result).__name__
    package, found = frame.f_globals["__name__"].partition(".")[0], []
    for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        kept = [getattr(result, one) for one in (name, f"_{name}") if hasattr(result, one)]
        if text := next(filter(None, map(_spelled, (*kept, values.get(name)))), None):
            found.append(Choice(spot, function, package, name, text))
    return found


def _spelled(value: Any) -> str | None:
    if isinstance(value, enum.Enum):
        kind = type(value)
        public = (name for name in sys.modules if "._" not in name and name.startswith(kind.__module__.split(".")[0]))
        homes = [name for name in public if vars(sys.modules[name]).get(kind.__name__) is kind]
        return f"{min(homes, key=len)}.{kind.__name__}.{value.name}" if homes else None
    if type(value) is tuple:
        parts = [text for text in map(_spelled, value) if text]
        return f"({', '.join(parts)}{',' if len(parts) == 1 else ''})" if len(parts) == len(value) else None
    is_plain = value is None or type(value) in (bool, int, float, str)
    return repr(value) if is_plain and len(repr(value)) <= _LONGEST_TEXT else None
