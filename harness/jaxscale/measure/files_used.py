"""What one launch did with files, as far as Python's own functions show it."""

from collections.abc import Iterable
from typing import NamedTuple

from jaxscale.worker.protocol import FileUse


class FilesUsed(NamedTuple):
    read: set[str]
    written: set[str]
    overwritten: set[str]
    relied_on: set[str]  # what it read before writing it, or saw to be there and then left alone

    @classmethod
    def of(cls, uses: Iterable[tuple[str, FileUse]]) -> "FilesUsed":
        """`uses` are in the order in which they happened."""
        used, looked_at = cls(set(), set(), set(), set()), set()
        for path, use in uses:
            if use == "look":
                looked_at.add(path)
            elif use == "read":
                used.read.add(path)
                used.relied_on.update({path} - used.written)
            else:
                used.written.add(path)
                used.overwritten.update([path] if use == "overwrite" else [])
        used.relied_on.update(looked_at - used.written - used.read)
        return used
