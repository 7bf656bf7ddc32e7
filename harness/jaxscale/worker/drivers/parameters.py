"""The parameters of another runner's benchmarks, as values that can be stored and typed."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

_LONGEST_TEXT = 60
_T = TypeVar("_T")


def plain(value: object, stand_in: str) -> Any:
    """The value, its name or its text, if that is short and the same in every process."""
    if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return value
    name = getattr(value, "__name__", None)
    if isinstance(value, str):
        text = str(value)
    elif isinstance(name, str):
        text = name
    else:
        text = repr(value) if _is_literal(value) else stand_in
    return text if re.fullmatch(rf"[^<\n]{{0,{_LONGEST_TEXT}}}", text) else stand_in


def _is_literal(value: object) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, complex, str)


def told_apart(sets: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The parameter sets of one benchmark. Those that read alike, as 1 and 1.0 do, are numbered."""
    if len({tuple(one.items()) for one in sets}) == len(sets):
        return sets
    return [{**one, "variant": index} for index, one in enumerate(sets)]


def nearest(known: Iterable[tuple[Mapping[str, Any], _T]], wanted: Mapping[str, Any], varied: list[str]) -> _T | None:
    """Of what is `known` by its parameters, the one that differs least, and only in the varied ones."""
    fitting = [
        (len(replaced(own, wanted)), one)
        for own, one in known
        if own.keys() == wanted.keys() and replaced(own, wanted).keys() <= set(varied)
    ]
    return min(fitting, key=lambda each: each[0])[1] if fitting else None


def replaced(own: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The values that a benchmark does not have. One that it has may only be the name of a function or an object."""
    return {name: value for name, value in wanted.items() if own[name] != value}
