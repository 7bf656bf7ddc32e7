"""The target `FILE.py`: a whole program, run as under `python FILE.py`."""

import ast
import re
from pathlib import Path
from typing import Any

from jaxscale.model.cases import Workload
from jaxscale.targets import declarations, source
from jaxscale.targets.subjects import Subject

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def program_subject(name: str, path: Path, argv: tuple[str, ...], scaling: Any = None) -> Subject:
    source.require_python(name, path)
    version, split = source.version_of(path, argv), declarations.split_axes(scaling, name)
    why_idle = _why_idle(name, source.parse(path))
    return Subject(Workload(name, path, version, "program", argv=argv, split=split, why_idle=why_idle))


def _why_idle(name: str, tree: ast.Module) -> str | None:
    """What to say of a file of tests, benchmarks or workloads that nothing in it calls, which would seem to pass."""
    definitions = [node for node in tree.body if isinstance(node, _Definition)]
    statements = [node for node in tree.body if not isinstance(node, _Definition)]
    if any(_may_run_them(statement, {one.name for one in definitions}) for statement in statements):
        return None
    if workload := next(filter(_returns_a_call, definitions), None):
        return f"{name} defines {workload.name}() and never calls it; type {name}:{workload.name}"
    if benchmark := next(filter(_is_for_another_runner, definitions), None):
        return (
            f"{name} holds tests or benchmarks, such as {benchmark.name}, which do nothing when it is run as a program "
            f"and cannot be measured yet; add a function that returns (fn, args), and type {name}:FUNCTION"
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


def _is_for_another_runner(definition: _Definition) -> bool:
    members = definition.body if isinstance(definition, ast.ClassDef) else [definition]
    names = (member.name for member in members if isinstance(member, _Definition))
    return any(re.match(r"(test|time|timeraw|track|mem|peakmem)_", name) for name in names)
