"""A notebook's code cells."""

import ast
import functools
import json
import re
from pathlib import Path

import msgspec

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.worker.protocol import INSTALLS

LARGEST_NOTEBOOK_MB = 256
_OF_IPYTHON = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?(?:%\w|%%|!(?!=)).*|^([ \t]*)[\w.]+\?+[ \t]*$", re.MULTILINE)


class _Metadata(msgspec.Struct, frozen=True):
    tags: tuple[str, ...] = ()


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""
    metadata: _Metadata = _Metadata()


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def cells_of(path: Path) -> list[tuple[int, str]]:
    """Each code cell with its number among all cells, from 1."""
    return [(number, "".join(cell.source).replace("\r\n", "\n")) for number, cell in _code_cells(path)]


def cells_that_may_raise(path: Path) -> list[int]:
    """Jupyter goes on after an error in a cell with this tag."""
    return [number for number, cell in _code_cells(path) if "raises-exception" in cell.metadata.tags]


def _code_cells(path: Path) -> list[tuple[int, _Cell]]:
    status = path.stat()
    if status.st_size > LARGEST_NOTEBOOK_MB * 1e6:
        raise UsageError(f"{path.name} is over the limit of {LARGEST_NOTEBOOK_MB} MB for a notebook; clear its outputs")
    return _cells(path, status.st_mtime_ns)


@functools.cache
def _cells(path: Path, changed_ns: int) -> list[tuple[int, _Cell]]:
    try:
        notebook = msgspec.convert(json.loads(path.read_bytes()), _Notebook)
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path.name} is not a notebook in Jupyter's format 4: {error}") from None
    numbered = ((number, cell) for number, cell in enumerate(notebook.cells, 1) if cell.cell_type == "code")
    if not (cells := [(number, cell) for number, cell in numbered if "".join(cell.source).strip()]):
        raise UsageError(f"{path.name} has no code cells")
    if any(
        re.search(INSTALLS, text) and _OF_IPYTHON.search(text) for text in ("".join(cell.source) for _, cell in cells)
    ):
        warn(f"{path.name}: leaving out its commands that install something; for packages, use --with")
    return cells


def as_python(cell: str) -> str:
    """Enough of a cell to find its imports and functions, line for line. Only IPython runs it."""
    text = _OF_IPYTHON.sub(lambda found: f"{found[1] or found[2] or ''}pass", cell)
    try:
        ast.parse(text)
    except (SyntaxError, ValueError):
        return ""
    return text
