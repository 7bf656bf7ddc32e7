"""Run a user's file as Python itself would."""

from __future__ import annotations

import builtins
import os
import sys
import types
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader

from jaxscale.worker.faults import BadInput


def execute(path: str, name: str) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(__file__=path, __builtins__=builtins, __cached__=None, __loader__=SourceFileLoader(name, path))
    sys.modules[name] = module
    with open(path, "rb") as file:  # bytes, so that a BOM or a coding line is honoured
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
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
