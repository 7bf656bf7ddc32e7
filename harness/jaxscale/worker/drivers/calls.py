"""Time the cases of one workload file, one after another in this process."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers.cases import Cases
from jaxscale.worker.drivers.loading import load_workload
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.faults import BadInput


def drive(channel: Channel) -> None:
    job, cases = channel.job, Cases(channel)
    with cases.importing():
        # The file comes before JAX, because it may set flags that JAX reads only once.
        module = load_workload(job.path, job.declared)
        import jax  # noqa: F401
    for index, (entry, params) in enumerate(zip(job.entries, job.params)):
        with cases.case(index):
            build = getattr(module, entry, None)
            if not callable(build):
                raise BadInput(f"{os.path.basename(job.path)} has no function {entry}")
            if rehearsal := job.rehearsals[index]:
                cases.rehearse(_call_of(functools.partial(_built, build, params | rehearsal)))
            cases.time(_call_of(functools.partial(_built, build, params)))
    cases.finish()


def _call_of(build: Callable[[], tuple[Any, tuple[Any, ...], Any]]) -> TimedCall:
    fn, args, check = build()
    return TimedCall(fn, args, lambda: build()[1], check)


def _built(build: Callable[..., Any], params: dict[str, Any]) -> tuple[Any, tuple[Any, ...], Any]:
    name = getattr(build, "__name__", "the workload")
    _require_accepts(build, f"{name}() cannot be called with {params or 'no arguments'}", **params)
    made = build(**params)
    parts = list(made) if isinstance(made, (tuple, list)) else []
    if len(parts) not in (2, 3) or not all(map(callable, parts[::2])) or not isinstance(parts[1], (tuple, list)):
        found = f"({', '.join(type(part).__name__ for part in parts)})" if parts else type(made).__name__
        raise BadInput(f"{name}() must return (fn, args) or (fn, args, check), with args a tuple; it returned {found}")
    _require_accepts(parts[0], f"the fn that {name}() returns does not take its {len(parts[1])} args", *parts[1])
    return parts[0], tuple(parts[1]), parts[2] if len(parts) == 3 else None


def _require_accepts(function: Any, complaint: str, /, *args: Any, **kwargs: Any) -> None:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise BadInput(f"{complaint}: {error}") from None
