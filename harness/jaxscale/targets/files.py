"""Find the file that a target names, and choose its kind."""

import re
from pathlib import Path
from typing import Any

from jaxscale.common.errors import UsageError
from jaxscale.targets.function import function_subjects
from jaxscale.targets.program import program_subject
from jaxscale.targets.subjects import Subject


def names_a_file(target: str) -> bool:
    return bool(re.search(r"\.(py|ipynb)(:|$)|/", target)) or Path(target.partition(":")[0]).is_file()


def file_subjects(
    target: str, folder: Path, argv: tuple[str, ...] = (), params: Any = None, scaling: Any = None
) -> list[Subject]:
    """One subject for each parameter set. What is not given here is taken from the file's own declarations."""
    path, entry = _split(target, folder)
    shown = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path.name)
    if entry:
        return function_subjects(f"{shown}:{entry}", path, entry, argv, params, scaling)
    if params:
        raise UsageError(f"{shown}: a whole program takes arguments, not params")
    return [program_subject(shown, path, argv, scaling)]


def _split(target: str, folder: Path) -> tuple[Path, str | None]:
    if "::" in target:
        raise UsageError(
            f"{target}: pytest tests cannot be measured yet; write a function that returns (fn, args), and type "
            "FILE.py:FUNCTION"
        )
    file, _, entry = target.rpartition(":")
    if not file or (folder / Path(target).expanduser()).is_file():
        file, entry = target, ""
    path = (folder / Path(file).expanduser()).absolute()
    if not path.is_file():
        raise UsageError(f"{file}: {'a folder; name a Python file in it' if path.is_dir() else 'no such file'}")
    entry = entry.removesuffix("()")
    if file != target and not entry.isidentifier():
        raise UsageError(f"{target}: write the name of a function after the colon")
    return path, entry or None
