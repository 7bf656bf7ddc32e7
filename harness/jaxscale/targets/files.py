"""Find the file that a target names, and choose its kind."""

import re
from pathlib import Path
from typing import Any

from jaxscale.common.errors import UsageError
from jaxscale.targets.function import function_subjects
from jaxscale.targets.notebook import is_notebook
from jaxscale.targets.program import program_subject
from jaxscale.targets.subjects import Subject


def names_a_file(target: str) -> bool:
    return bool(re.search(r"\.(py|ipynb)(:|$)|/", target)) or Path(target.partition(":")[0]).is_file()


def file_subjects(
    target: str, folder: Path, argv: tuple[str, ...] = (), params: Any = None, scaling: Any = None
) -> list[Subject]:
    """One subject for each parameter set. What is not given here is taken from the file's own declarations."""
    path, entry = _split(target, folder)
    shown = public_path(path)
    if entry:
        return function_subjects(f"{shown}:{entry}", path, entry, argv, params, scaling)
    if params:
        raise UsageError(f"{shown}: a whole program takes arguments, not params")
    return [program_subject(shown, path, argv, scaling)]


def public_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path.name)


def _split(target: str, folder: Path) -> tuple[Path, str | None]:
    file, _, entry = target.rpartition(":")
    if not file or (folder / Path(target).expanduser()).is_file():
        file, entry = target, ""
    path = (folder / Path(file).expanduser()).absolute()
    if not path.is_file():
        raise UsageError(f"{file}: {'a folder; name a Python file in it' if path.is_dir() else 'no such file'}")
    entry = entry.removesuffix("()")
    if file != target and not entry.isidentifier():
        raise UsageError(f"{target}: write the name of a function after the colon")
    if entry and is_notebook(path):
        raise UsageError(f"{target}: a notebook runs as a whole; leave out :{entry}")
    return path, entry or None
