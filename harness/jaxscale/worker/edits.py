"""Load an edited copy of the user's files under their own names, so that nothing on the disk changes."""

from __future__ import annotations

import os
from importlib.machinery import SourceFileLoader
from typing import Any

_edited: dict[str, bytes] = {}


def use_edits(edits: dict[str, str]) -> None:
    _edited.update({os.path.realpath(path): text.encode("latin-1") for path, text in edits.items()})
    usual = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        """No bytecode is read for an edited file, and none is written."""
        if os.path.realpath(loader.path) in _edited:
            return compile(source_of(loader.path), loader.path, "exec", dont_inherit=True)
        return usual(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]


def source_of(path: str) -> bytes:
    """As bytes, so that a BOM or a coding line is honoured."""
    if edited := _edited.get(os.path.realpath(path)):
        return edited
    with open(path, "rb") as file:
        return file.read()
