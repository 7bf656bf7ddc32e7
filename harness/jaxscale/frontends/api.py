"""`jaxscale.run`: the command of the same name, for Python."""

import os
from collections.abc import Sequence
from inspect import Parameter, signature
from typing import Any

from jaxscale.frontends import operations
from jaxscale.model.request import OPTIONS, read_request
from jaxscale.model.results import Result

_KEYWORDS = [option.keyword for option in OPTIONS.values()]


def run(target: str | os.PathLike[str] | None = None, *, args: Sequence[str] = (), **options: Any) -> Result:
    """Measure `target` along the axes given, and judge it. The keywords are the options of `jaxscale run`.

    Launches are stored only if `results` is given. Bad input raises `UsageError`. The result's `status` is the
    command's exit status, and its `problems` are empty exactly when that is 0.
    """
    if unknown := [name for name in options if name not in _KEYWORDS]:
        raise TypeError(f"run() got an unexpected keyword argument {unknown[0]!r}; it takes {', '.join(_KEYWORDS)}")
    return operations.run(read_request(target, args, options))


# help() and a notebook's completion show each keyword in place of **options.
*_own, _ = signature(run).parameters.values()
_keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _KEYWORDS]
vars(run)["__signature__"] = signature(run).replace(parameters=[*_own, *_keywords])
