"""The target `FILE.py:NAME`: a function that returns the call to time."""

from pathlib import Path
from typing import Any

from jaxscale.common.secrets import note_variables
from jaxscale.model.cases import Workload
from jaxscale.targets import declarations, source
from jaxscale.targets.subjects import Subject
from jaxscale.worker.drivers.loading import describe_declaration


def function_subjects(
    name: str, path: Path, entry: str, argv: tuple[str, ...], params: Any = None, scaling: Any = None
) -> list[Subject]:
    source.require_python(name, path)
    read = {}
    if params is None:
        params = read["params"] = declarations.declared(path, entry, "params")
    if not scaling:
        scaling = read["scaling"] = declarations.declared(path, entry, "scaling")
    parameter_sets, split = declarations.parameter_sets(params, name), declarations.split_axes(scaling, name)
    note_variables((key, value) for values in parameter_sets for key, value in values if isinstance(value, str))
    declared = tuple((f"{entry}.{attribute}", describe_declaration(value)) for attribute, value in read.items())
    workload = Workload(name, path, source.version_of(path, argv), "call", entry, declared, argv, split)
    return [Subject(workload, values) for values in parameter_sets]
