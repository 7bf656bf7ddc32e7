"""Read `build.params` and `build.scaling` without running the whole file: the controller must not import JAX."""

import ast
import builtins
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jaxscale.axes import COUNTS, DEVICES, RANKS
from jaxscale.common.errors import UsageError
from jaxscale.model.cases import Params
from jaxscale.targets import source
from jaxscale.worker.protocol import MOST_PARAMETER_SETS

LONGEST_PARAMETER = 10_000
_LONGEST_RANGE = 1_000_000


def declared(path: Path, entry: str, attribute: str) -> Any:
    """The value of `entry.attribute` after the top-level statements that build it, or None."""
    function = SimpleNamespace()
    names = {"__name__": path.stem, "__builtins__": vars(builtins) | {"range": _bounded_range}, entry: function}
    statements = _statements_behind(source.parse(path), entry, f"{entry}.{attribute}")
    try:
        exec(compile(ast.Module(statements, []), str(path), "exec"), names)
    except UsageError as error:
        raise UsageError(f"{path.name}: {entry}.{attribute} {error}") from None
    except Exception as error:
        problem = f"{entry}.{attribute} must be plain values that need no import ({error})"
        raise UsageError(f"{path.name}: {problem}") from None
    return getattr(function, attribute, None)


def _bounded_range(*bounds: int) -> range:
    if range(*bounds)[_LONGEST_RANGE:]:
        raise UsageError(f"has a range of over {_LONGEST_RANGE:,} values; the limit is {MOST_PARAMETER_SETS:,} cases")
    return range(*bounds)


def _statements_behind(tree: ast.Module, entry: str, target: str) -> list[ast.stmt]:
    """Working backwards, each statement that sets or changes the target, or a name that a later one of them uses."""
    needed, chosen = {target}, []
    for statement in reversed(tree.body):
        is_main_block = isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
        if not is_main_block and needed.intersection(_changed_by(statement)):
            chosen.append(statement)
            if isinstance(statement, ast.Assign):
                needed -= set(map(ast.unparse, statement.targets))
            nodes = ast.walk(statement)
            needed |= {one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load)} - {entry}
    return chosen[::-1]


def _changed_by(node: ast.AST) -> Iterator[str]:
    """What a statement assigns to or calls a method of, as in `sizes` or `build.params`, with all that holds it."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield from list(_holders(node.value.func))[1:]
    elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and not isinstance(node, ast.Tuple | ast.List):
        yield from _holders(node)
    elif not isinstance(node, ast.comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _changed_by(child)


def _holders(node: ast.AST) -> Iterator[str]:
    yield ast.unparse(node)
    if isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        yield from _holders(node.value)


def parameter_sets(params: Any, owner: str) -> list[Params]:
    if not params:
        return [()]
    shape = f'{owner}: params must map names to lists of numbers or strings, as in {{"size": [128, 256]}}'
    if not isinstance(params, Mapping) or not all(map(_is_a_parameter, params.items())):
        raise UsageError(shape)
    if (count := math.prod(map(len, params.values()))) > MOST_PARAMETER_SETS:
        raise UsageError(f"{owner}: its params make {count:,} cases, over the limit of {MOST_PARAMETER_SETS:,}")
    for value in itertools.chain(*params.values()):
        if not isinstance(value, str | int | float | None):
            raise UsageError(shape)
        if isinstance(value, str) and len(value) > LONGEST_PARAMETER:
            raise UsageError(f"{owner}: a parameter is over the limit of {LONGEST_PARAMETER:,} characters")
    for name, values in params.items():
        if len({(type(value), value) for value in values}) > len(set(values)):
            raise UsageError(f"{owner}: {name} has values that are equal but of other types; pass them as strings")
    combinations = itertools.product(*params.values())
    return list(dict.fromkeys(tuple(zip(params, values, strict=True)) for values in combinations))


def _is_a_parameter(item: tuple[object, object]) -> bool:
    name, values = item
    return isinstance(name, str) and isinstance(values, Sequence) and not isinstance(values, str) and bool(values)


def split_axes(scaling: Any, owner: str) -> tuple[str, ...]:
    """The counts along which a fixed total is divided."""
    names = [axis.name for axis in COUNTS]
    if isinstance(scaling, str | None):
        scaling = dict.fromkeys((DEVICES.name, RANKS.name), scaling or "each")
    if not isinstance(scaling, Mapping) or not all(
        a in names and how in ("each", "split") for a, how in scaling.items()
    ):
        raise UsageError(f'{owner}: scaling must be "each", "split", or one per axis as in {{"devices": "split"}}')
    return tuple(name for name in names if scaling.get(name) == "split")
