"""Read the value of one option, from the command line's text or from a Python value.

Each reader takes the option's flag, which its refusals name, and what was given.
"""

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from packaging.utils import canonicalize_name

from jaxscale.common.errors import UsageError
from jaxscale.model.cases import Metric
from jaxscale.model.findings import KINDS, Kind
from jaxscale.model.literals import size_of, spelled
from jaxscale.worker.plans.gpus import GPUS

Named = tuple[tuple[str, tuple[str, ...]], ...]
# A comma inside quotes or brackets belongs to its value.
_VALUE = re.compile(r"""\s*("[^"]*"|'[^']*'|[(\[][^)\]]*[)\]]|[^,]*?)\s*,""")


def switch(flag: str, given: Any) -> bool:
    return bool(given)


def text(flag: str, given: Any) -> str:
    return os.fsdecode(given) if isinstance(given, os.PathLike) else str(given)


def texts(flag: str, given: Any) -> tuple[str, ...]:
    return tuple(text(flag, value) for value in _each(given))


def joined(flag: str, given: Any) -> str:
    return ",".join(texts(flag, given))


def path(flag: str, given: Any) -> Path:
    return Path(given).expanduser()


def paths(flag: str, given: Any) -> tuple[str, ...]:
    """Commas separate them, unless the whole text is a path that exists."""
    split = ([word] if os.path.exists(word) else word.strip(" ,").split(",") for word in texts(flag, given))
    return tuple(part.strip() for parts in split for part in parts)


def assignments(flag: str, given: Any) -> tuple[str, ...]:
    return texts(flag, [f"{name}={value}" for name, value in given.items()] if isinstance(given, Mapping) else given)


def counts(flag: str, given: Any) -> tuple[int, ...]:
    found: list[int] = []
    for listed in texts(flag, given):
        words = re.split(r"[\s,]+", listed.strip(" ,"))
        if not all(re.fullmatch(r"[-+]?\d{1,18}", word) for word in words):
            raise UsageError(f"{flag} {listed}: write whole numbers with commas between them, as in 1,2,4")
        found += map(int, words)
    if found and min(found) < 1:
        raise UsageError(f"{flag} {min(found)}: counts start at 1")
    return tuple(found)


def seconds(flag: str, given: Any) -> float:
    if not 0 < (value := _number(given)) < math.inf:
        raise UsageError(f"{flag} {given}: give a positive number of seconds")
    return value


def ratio(flag: str, given: Any) -> float:
    """As in 1.05, 1.05x or 5%."""
    word = str(given)
    value = 1 + _number(word[:-1]) / 100 if word.endswith("%") else _number(word.removesuffix("x"))
    if not 1 < value < math.inf:
        raise UsageError(f"{flag} {given}: give a ratio above 1, such as 1.05 for 5%")
    return value


def exponent(flag: str, given: Any) -> float:
    if not 0 <= (value := _number(given)) <= 10:
        raise UsageError(f"{flag} {given}: give the fair exponent, from 0 to 10, of a --size")
    return value


def scaling(flag: str, given: Any) -> str:
    if given not in ("each", "split"):
        raise UsageError(f"{flag} {given}: choose each, or split for a fixed total")
    return str(given)


def platform(flag: str, given: Any) -> str:
    if given not in ("cpu", "gpu", "tpu"):
        raise UsageError(f"{flag} {given}: choose cpu, gpu or tpu")
    return str(given)


def compilers(flag: str, given: Any) -> tuple[str, ...]:
    known, names = ("cpu", *GPUS), _split(joined(flag, given).lower())
    if unknown := [name for name in names if name not in known] or [""] * (not names):
        raise UsageError(f"{flag} {unknown[0]}: choose from {', '.join(known)}")
    return tuple(dict.fromkeys(names))


def size_in_bytes(flag: str, given: Any) -> int:
    """A bare number counts bytes, so a small one lacks its unit."""
    found = re.fullmatch(r"\s*([\d.]+(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(given).lower())
    power = "_kmgt".index(found[2] or "_") if found else 0
    size = _number(found[1]) * (1024 if found[3] else 1000) ** power if found else math.nan
    if not 1000 <= size < math.inf:
        raise UsageError(f"{flag} {given}: write a size with its unit, as in 40GB or 38GiB")
    return int(size)


def metrics(flag: str, given: Any) -> tuple[str, ...]:
    return _chosen(flag, given, get_args(Metric))


def kinds(flag: str, given: Any) -> tuple[Kind, ...]:
    return _chosen(flag, given, KINDS)


def variants(flag: str, given: Any) -> Named:
    if isinstance(given, Mapping):
        return _by_name(flag, ((name, map(spelled, _each(values))) for name, values in given.items()))
    pairs = []
    for word in texts(flag, given):
        name, equals, listed = (part.strip() for part in word.partition("="))
        if not equals or not name.isidentifier():
            raise UsageError(f"{flag} {word}: write NAME=A,B")
        pairs.append((name, _VALUE.findall(f"{listed.rstrip(', ')},")))
    return _by_name(flag, pairs)


def sizes(flag: str, given: Any) -> Named:
    """A whole size is spelled in digits, since a program's own parser may not take 1e3 for an integer."""
    if isinstance(given, Mapping):
        given = {name: [word.removesuffix(".0") for word in texts(flag, values)] for name, values in given.items()}
    named = _by_name(flag, given.items()) if isinstance(given, Mapping) else variants(flag, given)

    def in_digits(name: str, word: str) -> str:
        return "..".join(str(size_of(name, end.strip())) for end in word.split(".."))

    return tuple((name, tuple(in_digits(name, word) for word in words)) for name, words in named)


def packages(flag: str, given: Any) -> Named:
    """Each package's versions and ranges, as typed."""
    if isinstance(given, Mapping):
        given = [f"{name}={joined(flag, versions)}" for name, versions in given.items()]
    pairs = []
    for word in texts(flag, given):
        if not (found := re.fullmatch(r"\s*([A-Za-z0-9][\w.-]*)\s*==?(.*)", word)):
            raise UsageError(f"{flag} {word}: write NAME=A,B or NAME=A..B; to hold a package still, use --with")
        pairs.append((canonicalize_name(found[1]), _split(found[2])))
    return _by_name(flag, pairs)


def _each(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _split(listed: str) -> list[str]:
    return [part.strip() for part in listed.split(",") if part.strip()]


def _number(given: Any) -> float:
    """NaN, which is in no range, for what is not a number."""
    try:
        return float(given)
    except (TypeError, ValueError):
        return math.nan


def _chosen(flag: str, given: Any, choices: Iterable[str]) -> tuple[Any, ...]:
    """Names with commas between them. Only their letters count, so they may be written as the terminal prints them."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalpha, name.lower()))

    known, names = {letters(choice): choice for choice in choices}, _split(joined(flag, given))
    if unknown := [name for name in names if letters(name) not in known]:
        raise UsageError(f"{flag} {unknown[0]}: choose from {', '.join(known.values())}")
    return tuple(known[letters(name)] for name in names)


def _by_name(flag: str, pairs: Iterable[tuple[str, Iterable[str]]]) -> Named:
    merged: dict[str, tuple[str, ...]] = {}
    for name, values in pairs:
        merged[name] = (*merged.get(name, ()), *values)
    if empty := [name for name, values in merged.items() if not values]:
        raise UsageError(f"{flag} {empty[0]}: give it at least one value")
    return tuple(merged.items())
