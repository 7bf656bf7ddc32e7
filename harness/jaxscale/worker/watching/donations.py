"""Find the large arguments that a caller hands to a jitted function and never uses again."""

from __future__ import annotations

import sys
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jaxscale.worker.probes import frames
from jaxscale.worker.probes.compilations import names_of_arguments
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Discarded

_LEAST_BYTES = 1e6
Argument = tuple[Spot, str, int, str]  # the function's definition and name, and the argument's position and name


class Donations:
    """An argument counts as discarded if it has gone by the function's next call, and no other program has read it."""

    def __init__(self) -> None:
        self._last: dict[Argument, weakref.ref[Any]] = {}  # its largest array
        self._bytes: dict[Argument, int] = {}
        self._discarded: Counter[Argument] = Counter()
        self._kept: Counter[Argument] = Counter()

    def hear(self, arrays: Sequence[Any], call: dict[str, Any]) -> None:
        """`call` is empty unless the user's own line has called a jitted function of the user's."""
        given = {id(one) for one in arrays}
        for argument, last in list(self._last.items()):
            if id(last()) in given:
                self._kept[argument] += 1
                del self._last[argument]
        if not call or not (definition := frames.definition_of(call["fun"])):
            return
        for position, (name, value) in enumerate(zip(names_of_arguments(call), call["args"])):
            argument = (definition, call["fun"].__name__, position, name)
            if earlier := self._last.pop(argument, None):
                (self._kept if earlier() is not None else self._discarded)[argument] += 1
            leaves = [one for one in sys.modules["jax"].tree_util.tree_leaves(value) if hasattr(one, "is_deleted")]
            if (size := sum(one.nbytes for one in leaves)) >= _LEAST_BYTES and not _is_donated(call, position, name):
                largest = max(leaves, key=lambda one: one.nbytes)
                self._last[argument], self._bytes[argument] = weakref.ref(largest), size

    def seen(self) -> tuple[Discarded, ...]:
        return tuple(
            Discarded(*argument, self._bytes[argument], times + 1)
            for argument, times in self._discarded.items()
            if times > self._kept[argument]
        )


def _is_donated(call: dict[str, Any], position: int, name: str) -> bool:
    numbers, names = (
        getattr(call.get("jit_info"), key, None) or call.get(key) or () for key in ("donate_argnums", "donate_argnames")
    )
    return position in numbers or name in names
