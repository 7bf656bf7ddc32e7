"""Run a user's file as Python itself would."""

from __future__ import annotations

import builtins
import os
import sys
import types
from importlib.machinery import SourceFileLoader


def execute(path: str, name: str) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(__file__=path, __builtins__=builtins, __cached__=None, __loader__=SourceFileLoader(name, path))
    sys.modules[name] = module
    with open(path, "rb") as file:  # bytes, so that a BOM or a coding line is honoured
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def load_workload(path: str) -> types.ModuleType:
    stem = os.path.splitext(os.path.basename(path))[0]
    return execute(path, stem if stem.isidentifier() and stem not in sys.modules else "jaxscale_workload")
