"""Run a user's file as Python itself would."""

from __future__ import annotations

import builtins
import os
import sys
import types
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec

from jaxscale.worker.edits import source_of
from jaxscale.worker.faults import BadInput
from jaxscale.worker.protocol import Job


def main_of(job: Job, folder: str) -> Callable[[], None]:
    """What runs the program as `__main__`."""
    if job.cells is None:
        return lambda: _run_as_main(job)
    from jaxscale.worker.drivers.notebook import runner_of

    return runner_of(job.path, job.cells, job.cells_that_may_raise, folder)


def _run_as_main(job: Job) -> None:
    if job.module:
        spec = _main_of(job.module)
        sys.argv[0] = str(spec.origin)
        execute(sys.argv[0], "__main__", __spec__=spec, __package__=spec.parent)
    else:
        execute(job.path, "__main__")


def _main_of(name: str) -> ModuleSpec:
    spec = find_spec(name)
    if spec is None:
        raise BadInput(f"there is no module {name}") if "." in name else ModuleNotFoundError(name, name=name)
    return spec if spec.submodule_search_locations is None else _main_of(f"{name}.__main__")


def execute(path: str, name: str, **attributes: object) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(__file__=path, __builtins__=builtins, __cached__=None, __loader__=SourceFileLoader(name, path))
    vars(module).update(attributes)
    sys.modules[name] = module
    exec(compile(source_of(path), path, "exec", dont_inherit=True), vars(module))
    return module


def load_workload(path: str, declared: dict[str, str]) -> types.ModuleType:
    """Load the file, and check that its declarations are those that the controller read without running it."""
    stem = os.path.splitext(os.path.basename(path))[0]
    module = execute(path, stem if stem.isidentifier() and stem not in sys.modules else "jaxscale_workload")
    for name, as_read in declared.items():
        entry, attribute = name.split(".")
        found = describe_declaration(getattr(getattr(module, entry, None), attribute, None))
        if found != as_read:
            raise BadInput(
                f"{name} is {found[:100]} once the file has run, but its text says {as_read[:100]}; "
                f"set it at the top level of this file, from plain values, as `{name} = ...`"
            )
    return module


def describe_declaration(value: object) -> str:
    """The same text in every Python for the same parameters, in whatever order and kind of sequence."""
    if isinstance(value, Mapping):
        kinds = (list, tuple, range)
        return repr({name: sorted(one, key=repr) if isinstance(one, kinds) else one for name, one in value.items()})
    return repr(value)
