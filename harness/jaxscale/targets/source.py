"""Read a workload file without running it: the controller must not import JAX."""

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest
from jaxscale.model.cases import COUNT_AXES, Params


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (SyntaxError, ValueError):
        # The environment's Python may be newer than ours, so whether it is an error is for the worker to say.
        return ast.Module([ast.Expr(ast.Constant(path.read_bytes()))], [])


def local_files(path: Path) -> list[Path]:
    """The file, and those beside it that it imports, directly or not."""
    files, root = [path], path.resolve().parent
    for file in files:
        for node in ast.walk(parse(file)):
            for name in _imported_names(node):
                module, package = root / f"{name}.py", root / name
                found = [module] if module.is_file() else sorted(package.rglob("*.py")) if package.is_dir() else []
                files += [new for new in found if new not in files]
    return files


def _imported_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module.partition(".")[0]]
    return []


def version_of(path: Path, argv: tuple[str, ...] = ()) -> str:
    """Changes with the workload, its arguments or a local module that it imports, but not with line endings."""
    return digest(*argv, *(file.read_bytes().replace(b"\r\n", b"\n") for file in local_files(path)))


class _Constants(Mapping[str, Any]):
    """A file's top-level assignments, each evaluated only if a declaration names it."""

    def __init__(self, tree: ast.Module) -> None:
        self._values = {
            ast.unparse(target): node.value
            for node in tree.body
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        }

    def __getitem__(self, name: str) -> Any:
        expression = self._values[name]
        names = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
        return eval(compile(ast.Expression(expression), name, "eval"), {n: self[n] for n in names & set(self._values)})

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def declared(path: Path, entry: str, attribute: str) -> Any:
    """The value of `entry.attribute = ...` at the top level of the file, or None."""
    constants, name = _Constants(parse(path)), f"{entry}.{attribute}"
    try:
        return constants[name] if name in set(constants) else None
    except Exception as error:
        raise UsageError(f"{path.name}: {name} must be plain values that need no import ({error})") from None


def parameter_sets(params: Any, owner: str) -> list[Params]:
    if not params:
        return [()]
    lists = isinstance(params, Mapping) and all(
        isinstance(name, str) and isinstance(values, Sequence) and not isinstance(values, str) and values
        for name, values in params.items()
    )
    if not lists or not all(isinstance(v, str | int | float | None) for values in params.values() for v in values):
        raise UsageError(f'{owner}: params must map names to lists of numbers or strings, as in {{"size": [128, 256]}}')
    return list(
        dict.fromkeys(tuple(zip(params, values, strict=True)) for values in itertools.product(*params.values()))
    )


def split_axes(scaling: Any, owner: str) -> tuple[str, ...]:
    by_axis = dict.fromkeys(("devices", "ranks"), scaling or "each") if isinstance(scaling, str | None) else scaling
    if not isinstance(by_axis, Mapping) or not all(
        a in COUNT_AXES and how in ("each", "split") for a, how in by_axis.items()
    ):
        raise UsageError(f'{owner}: scaling must be "each", "split", or one per axis as in {{"devices": "split"}}')
    return tuple(axis for axis in COUNT_AXES if by_axis.get(axis) == "split")


def check_syntax(path: Path, entry: str | None) -> None:
    """What can be said of a workload without running it."""
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise UsageError(f"syntax error in {path}, line {error.lineno}: {error.msg}") from None
    named = {getattr(node, field, None) for node in ast.walk(tree) for field in ("name", "asname", "id")}
    if entry and not {entry, "*"} & named:
        raise UsageError(f"{path} has no function {entry}")
