"""An edit of some files, its diff, and several edits as one."""

import difflib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxscale.worker.probes.frames import Spot

Hunk = tuple[int, int, tuple[bytes, ...]]  # the lines from one index up to another, and what replaces them


class Edit(NamedTuple):
    title: str  # as in "donate the buffer in add"
    spot: Spot  # the main line that it changes
    files: tuple[tuple[str, bytes], ...]  # each as the launch sees it, with its new text


def diff_of(files: Sequence[tuple[str, bytes]], name_of: Callable[[str], str]) -> bytes:
    """A unified diff for the current folder. Without git's own header, `git apply` takes it in any folder."""
    lines: list[bytes] = []
    for file, text in files:
        old, new = (os.fsencode(f"{side}/{name_of(file)}\t") for side in "ab")
        lines += difflib.diff_bytes(difflib.unified_diff, _lines_in(Path(file).read_bytes()), _lines_in(text), old, new)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def together(edits: Sequence[Edit]) -> tuple[Edit, list[Edit]]:
    """One edit from those that do not collide with an earlier one, and which those are."""
    hunks: dict[str, set[Hunk]] = {}
    taken = []
    for edit in edits:
        own = {file: set(_hunks(file, text)) for file, text in edit.files}
        if not any(_collide(one, other) for file in own for one in own[file] for other in hunks.get(file, ())):
            hunks |= {file: own[file] | hunks.get(file, set()) for file in own}
            taken.append(edit)
    files = []
    for file, each in hunks.items():
        lines = _lines_in(Path(file).read_bytes())
        for start, end, new in sorted(each, reverse=True):
            lines[start:end] = new
        files.append((file, b"".join(lines)))
    return Edit(", and ".join(one.title for one in taken), edits[0].spot, tuple(files)), taken


def _hunks(file: str, text: bytes) -> Iterator[Hunk]:
    new = _lines_in(text)
    matcher = difflib.SequenceMatcher(None, _lines_in(Path(file).read_bytes()), new, autojunk=False)
    for tag, start, end, first, last in matcher.get_opcodes():
        if tag != "equal":
            yield start, end, tuple(new[first:last])


def _collide(one: Hunk, other: Hunk) -> bool:
    return one != other and one[0] < other[1] and other[0] < one[1]


def _lines_in(text: bytes) -> list[bytes]:
    """Only a line feed ends one, as for git."""
    *whole, last = text.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])
