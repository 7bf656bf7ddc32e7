"""The targets that are a whole program: `FILE.py`, `FILE.ipynb` and `-m MODULE`."""

import ast
import re
from pathlib import Path
from typing import Any

from jaxscale.common.errors import UsageError
from jaxscale.model.cases import Workload
from jaxscale.targets import declarations, source
from jaxscale.targets.subjects import Subject

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def program_subject(name: str, path: Path, argv: tuple[str, ...], scaling: Any = None) -> Subject:
    source.require_python(name, path)
    version, split = source.version_of(path, argv), declarations.split_axes(scaling, name)
    why_idle = _why_idle(name, source.parse(path))
    return Subject(Workload(name, path, version, "program", argv=argv, split=split, why_idle=why_idle))


def module_subject(module: str, folder: Path, argv: tuple[str, ...]) -> Subject:
    """Only the environment can find an installed module, so its path is the current folder."""
    if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
        meant = module.removesuffix(".py").strip("./").replace("/", ".")
        raise UsageError(
            f"-m {module}: give a module's name with dots and no .py, as in -m {meant or 'package.module'}"
        )
    places = (root.joinpath(*module.split(".")) for root in (folder, folder / "src"))
    files = (file for place in places for file in (place / "__main__.py", place.with_suffix(".py")))
    path = next((file for file in files if file.is_file()), folder)
    return Subject(Workload(f"-m {module}", path, source.version_of(path, argv), argv=argv, module=module))


def _why_idle(name: str, tree: ast.Module) -> str | None:
    """What to say of a file of tests, benchmarks or workloads that nothing in it calls, which would seem to pass."""
    definitions = [node for node in tree.body if isinstance(node, _Definition)]
    statements = [node for node in tree.body if not isinstance(node, _Definition)]
    if any(_may_run_them(statement, {one.name for one in definitions}) for statement in statements):
        return None
    if workload := next(filter(_returns_a_call, definitions), None):
        return f"{name} defines {workload.name}() and never calls it; type {name}:{workload.name}"
    if test := next((one for one in definitions if one.name.lower().startswith("test")), None):
        return (
            f"{name} holds tests, such as {test.name}, but no benchmark: none uses the `benchmark` fixture or mark. "
            f"Add one, or a function that returns (fn, args), and type {name}:FUNCTION"
        )
    return None


def _may_run_them(statement: ast.stmt, defined: set[str]) -> bool:
    if isinstance(statement, ast.For | ast.While | ast.With) or "__main__" in ast.unparse(statement):
        return True
    inside_calls = (node for call in ast.walk(statement) if isinstance(call, ast.Call) for node in ast.walk(call))
    return any(isinstance(node, ast.Name) and node.id in defined for node in inside_calls)


def _returns_a_call(definition: _Definition) -> bool:
    last = definition.body[-1]
    if definition.decorator_list or not isinstance(last, ast.Return) or not isinstance(last.value, ast.Tuple):
        return False
    if len(last.value.elts) not in (2, 3):
        return False
    has_arguments = isinstance(last.value.elts[1], ast.Tuple | ast.List) or "arg" in ast.unparse(last.value.elts[1])
    return has_arguments or bool(re.match(r"build|make|setup", definition.name))
