"""A notebook's code cells as plain Python, line for line."""

import ast
import contextlib
import functools
import json
import re
import shlex
from pathlib import Path

import msgspec

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.environments.on_demand import make_importable

LARGEST_NOTEBOOK_MB = 256
# These run their code once here. `%timeit` would repeat it for a fixed time, and so hide any change.
_WRAPPERS = ("time", "timeit", "capture", "prun")
_WRAPPER_OPTIONS = re.compile(r"^(-[nrplsTD] ?\S+\s+|-[oqtc]+\s+|--no-raise-error\s+)*")
_WITHOUT_EFFECT = re.compile(
    r"matplotlib|(re|un)?load_ext|autoreload|aimport|config|xmode|precision|pinfo2?|pwd|whos?|colors|watermark"
    r"|html|HTML|markdown|latex|svg|SVG|javascript|js"
)
_CALL_OF_IPYTHON = re.compile(r"(\s*)(.*?= *)?get_ipython\(\)\.(run_line_magic|system|getoutput)(\(.*\))")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def cells_of(path: Path) -> list[tuple[int, str]]:
    """Each code cell with its number among all cells, from 1."""
    status = path.stat()
    if status.st_size > LARGEST_NOTEBOOK_MB * 1e6:
        raise UsageError(f"{path.name} is over the limit of {LARGEST_NOTEBOOK_MB} MB for a notebook; clear its outputs")
    return _cells(path, status.st_mtime_ns)


@functools.cache
def _cells(path: Path, changed_ns: int) -> list[tuple[int, str]]:
    try:
        notebook = msgspec.convert(json.loads(path.read_bytes()), _Notebook)
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path.name} is not a notebook in Jupyter's format 4: {error}") from None
    left_out: list[str] = []
    texts = (
        (number, "".join(cell.source)) for number, cell in enumerate(notebook.cells, 1) if cell.cell_type == "code"
    )
    cells = [(number, _as_python(text.replace("\r\n", "\n"), left_out)) for number, text in texts if text.strip()]
    if not cells:
        raise UsageError(f"{path.name} has no code cells")
    if left_out:
        warn(f"{path.name}: leaving out {', '.join(dict.fromkeys(left_out))}; for packages, use --with")
    return cells


def _as_python(text: str, left_out: list[str]) -> str:
    blank = text[: len(text) - len(text.lstrip("\n"))]
    if header := re.match(r"\s*%%(\w+)(.*)\n?", text):
        name, rest, body = header[1], header[2].strip(), text[header.end() :]
        if name in _WRAPPERS:
            set_up = _WRAPPER_OPTIONS.sub("", f"{rest} ").strip() if name == "timeit" else ""
            return f"{blank}{set_up}\n{_as_python(body, left_out)}"
        if name in ("writefile", "file") and (words := shlex.split(rest)):
            mode = "a" if words[0] in ("-a", "--append") else "w"
            return f"with open({words[-1]!r}, {mode!r}, encoding='utf-8') as _file: _file.write({body!r})"
        return _left_out(f"%%{name}", left_out)
    lines = _without_syntax_of_ipython(text).split("\n")
    return blank + "\n".join(_line_as_python(line, left_out) for line in lines)


def _without_syntax_of_ipython(text: str) -> str:
    """IPython is large and few people need it, so it is installed only for a cell that is not plain Python."""
    with contextlib.suppress(SyntaxError, ValueError):
        ast.parse(text)
        return text.strip("\n") + "\n"
    make_importable("IPython", "ipython>=8.12,<10")
    from IPython.core.inputtransformer2 import TransformerManager

    return str(TransformerManager().transform_cell(text))


def _line_as_python(line: str, left_out: list[str]) -> str:
    """IPython has turned each magic and shell command into a call of its shell."""
    if not (found := _CALL_OF_IPYTHON.fullmatch(line)):
        return line
    indent, assignment, method, arguments = found[1], found[2] or "", found[3], ast.literal_eval(found[4])
    if method != "run_line_magic":
        command = arguments.partition(" ")[0]
        return indent + assignment + _left_out(f"!{command}", left_out)
    name, rest = arguments
    if name in _WRAPPERS:
        return indent + assignment + (_WRAPPER_OPTIONS.sub("", f"{rest} ").strip() or "None")
    if name in ("env", "set_env"):
        key, *value = re.split(r"\s*=\s*|\s+", rest.strip(), maxsplit=1)
        return f"{indent}__import__('os').environ[{key!r}] = {value[0]!r}" if value else f"{indent}{assignment}None"
    if name == "cd":
        return f"{indent}__import__('os').chdir({shlex.split(rest)[-1]!r})"
    if name == "run" and rest.strip().endswith(".py"):
        file = shlex.split(rest)[-1]
        return f"{indent}globals().update(__import__('runpy').run_path({file!r}, globals(), '__main__'))"
    return indent + assignment + _left_out(f"%{name}", left_out)


def _left_out(command: str, left_out: list[str]) -> str:
    if not _WITHOUT_EFFECT.fullmatch(command.lstrip("%")):
        left_out.append(command)
    return "None"
