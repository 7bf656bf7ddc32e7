"""Write the proven edits to the file that `--patch` names."""

import os
import re
from pathlib import Path

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say

_HEADING = b"Edits that jaxscale has proven. Apply them with: git apply FILE, or patch -p1 < FILE\n\n"


def check_file(path: Path) -> None:
    """Before anything is measured. Only an empty file, or an earlier patch of ours, is written over."""
    if path.is_dir() or not os.access(path.absolute().parent, os.W_OK):
        raise UsageError(f"--patch {path}: name a file in a folder that exists and can be written")
    if path.is_file() and path.stat().st_size and not _is_ours(path):
        raise UsageError(f"--patch {path}: that file exists, and jaxscale did not write it; name another")


def write(path: Path, diff: bytes) -> None:
    """With nothing proven, an earlier patch must not pass for this run's."""
    try:
        if diff:
            path.write_bytes(_HEADING + diff)
        elif path.is_file() and _is_ours(path):
            path.unlink()
    except OSError as error:
        raise UsageError(f"--patch {path}: {error.strerror}") from None
    say(f"wrote {path}; apply it with: git apply {path}" if diff else f"no edit was proven, so there is no {path}")
    if re.search(rb"^--- a/\.\./", diff, re.MULTILINE):
        say("it edits a file outside this folder, which takes git apply --unsafe-paths")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEADING)) == _HEADING
