"""A line that a worker saw, as the user knows it: its file in the working tree, and its function."""

import ast
import difflib
import functools
import os
import re
from pathlib import Path
from typing import Any

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import scrub
from jaxscale.model.cases import Case
from jaxscale.model.places import Place
from jaxscale.targets.files import public_path
from jaxscale.targets.notebook import as_python, cells_of
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.installed import path_in_a_local_project


def place_at(case: Case, spot: Spot, op: str, function: str = "", **figures: Any) -> Place:
    return Place(file_name(case, spot.file), spot.line, function or _function_at(spot), scrub(op), **figures)


def file_name(case: Case, file: str) -> str:
    """The same at every commit."""
    return public_path(_in_the_working_tree(case, file))


def path_for_a_patch(case: Case, file: str) -> str:
    return os.path.relpath(_in_the_working_tree(case, file))


def _in_the_working_tree(case: Case, file: str) -> Path:
    path, checkout = Path(file), case.checkout
    if checkout and path.is_relative_to(checkout.tree):
        path = checkout.original_of(path)
    elif checkout and checkout.site and path.is_relative_to(checkout.site):
        path = _source_of(path.relative_to(checkout.site), checkout.root)
    elif inside := path_in_a_local_project(file):
        path = _source_of(Path(inside), Path.cwd())
    return path.absolute()


def _source_of(installed: Path, project: Path) -> Path:
    places = (folder / layout / installed for folder in (Path.cwd(), project) for layout in ("", "src"))
    return next((one for one in places if one.is_file()), Path.cwd() / installed)


def line_in(file: str, spot: Spot) -> int | None:
    """The line of another version of a file that corresponds to this one, unless it has been removed."""
    return spot.line if file == spot.file else _matching_lines(spot.file, file).get(spot.line)


@functools.cache
def _matching_lines(old: str, new: str) -> dict[int, int]:
    matched: dict[int, int] = {}
    matcher = difflib.SequenceMatcher(None, _text(old).splitlines(), _text(new).splitlines(), autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if new_end > new_start:
            matched |= {at + 1: min(new_start + at - old_start, new_end - 1) + 1 for at in range(old_start, old_end)}
    return matched


def _text(file: str) -> str:
    try:
        if cell := re.fullmatch(r"(.*\.ipynb), cell (\d+)", file):
            return as_python(dict(cells_of(Path(cell[1])))[int(cell[2])])
        return Path(file).read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, UsageError, KeyError):
        return ""


def _function_at(spot: Spot) -> str:
    try:
        nodes = ast.walk(ast.parse(_text(spot.file)))
    except (SyntaxError, ValueError):
        return ""
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    starts = ((min(one.lineno for one in (node, *node.decorator_list)), node) for node in functions)
    around = [node.name for start, node in starts if start <= spot.line <= (node.end_lineno or 0)]
    return around[-1] if around else "<module>"
