"""Find, explain and cure slowdowns and crashes of JAX programs. The names in `__all__` are the public API.

This module also loads in the environments under test, so each name is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxscale.bind import bind_rank
    from jaxscale.common.errors import UsageError
    from jaxscale.frontends.api import run
    from jaxscale.model.findings import Finding
    from jaxscale.model.results import CaseSummary, Result
    from jaxscale.targets.family import Cases, Family

__all__ = ["CaseSummary", "Cases", "Family", "Finding", "Result", "UsageError", "bind_rank", "run"]

_HOMES = {
    "bind_rank": "bind",
    "run": "frontends.api",
    "UsageError": "common.errors",
    "CaseSummary": "model.results",
    "Finding": "model.findings",
    "Result": "model.results",
    "Cases": "targets.family",
    "Family": "targets.family",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxscale' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jaxscale.{_HOMES[name]}"), name)
