"""A workload's file as text: whether it is Python, what it imports, and its version."""

import ast
import functools
from pathlib import Path

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest
from jaxscale.targets.notebook import as_python, cells_of, is_notebook

LARGEST_FILE_MB = 16


def require_python(name: str, path: Path) -> None:
    """Refuse a file of another kind. JSON, for one, is valid Python that does nothing."""
    if is_notebook(path):
        return
    if path.stat().st_size > LARGEST_FILE_MB * 1e6:
        raise UsageError(f"{name} is over the limit of {LARGEST_FILE_MB} MB for a Python file; load its data instead")
    has_code = ast.Call | ast.Import | ast.ImportFrom | ast.FunctionDef
    if path.suffix not in ("", ".py") and not any(isinstance(node, has_code) for node in ast.walk(parse(path))):
        raise UsageError(f"{name} is not a Python program; type FILE.py, or FILE.py:FUNCTION for a single call")


def code_of(path: Path) -> bytes:
    return "\n".join(code for _, code in cells_of(path)).encode() if is_notebook(path) else path.read_bytes()


def _python_in(path: Path) -> bytes:
    try:
        if is_notebook(path):
            return "\n".join(as_python(code) for _, code in cells_of(path)).encode()
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def parse(path: Path) -> ast.Module:
    return _tree_of(_python_in(path))


def _tree_of(code: bytes) -> ast.Module:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError):
        # The environment's Python may be newer than ours, so whether it is an error is for the worker to say.
        return ast.Module([], [])


def local_files(path: Path) -> list[Path]:
    """The file, and those beside it that it imports, directly or not."""
    files, root, followed = [path] * path.is_file(), path.resolve().parent, set()
    for file in files:
        files += [new for new in _imported_relatively(file) if new not in files]
        for name in (name for node in _imports_in(file) for name in imported_names(node)):
            if name not in followed:
                followed.add(name)
                module, package = root / f"{name}.py", root / name
                found = [module] if module.is_file() else sorted(package.rglob("*.py")) if package.is_dir() else []
                files += [new for new in found if new != path]
    return files


def _imports_in(file: Path) -> tuple[ast.stmt, ...]:
    return _imports_of(_python_in(file))


@functools.lru_cache(maxsize=256)
def _imports_of(code: bytes) -> tuple[ast.stmt, ...]:
    """A suite asks this of the same file for each of its workloads."""
    return tuple(node for node in ast.walk(_tree_of(code)) if isinstance(node, ast.Import | ast.ImportFrom))


def _imported_relatively(file: Path) -> list[Path]:
    found = []
    for node in _imports_in(file):
        if isinstance(node, ast.ImportFrom) and 0 < node.level <= len(file.parents):
            place = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            found += [place.parent / f"{place.name}.py", *(place / f"{alias.name}.py" for alias in node.names)]
    return [one for one in dict.fromkeys(found) if one.is_file()]


def imported_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module.partition(".")[0]]
    return []


def version_of(path: Path, argv: tuple[str, ...] = ()) -> str:
    """Changes with the workload, its arguments or a local module that it imports, but not with line endings."""
    return digest(*argv, *(code_of(file).replace(b"\r\n", b"\n") for file in local_files(path)))


def check_syntax(path: Path, entry: str | None) -> None:
    """What can be said of a workload without running it."""
    try:
        tree = ast.parse(_python_in(path), str(path))
    except SyntaxError as error:
        raise UsageError(f"syntax error in {path}, line {error.lineno}: {error.msg}") from None
    named = {getattr(node, field, None) for node in ast.walk(tree) for field in ("name", "asname", "id")}
    if entry and not {entry, "*"} & named:
        raise UsageError(f"{path} has no function {entry}")
