"""Check a request's options against each other and this machine, before anything is built or launched."""

import contextlib
import os
import shlex

from jaxscale.axes import COUNTS, DEVICES
from jaxscale.axes.size import size
from jaxscale.common.errors import UsageError
from jaxscale.common.secrets import note_variables, note_words
from jaxscale.environments import machine
from jaxscale.measure.planning import setting_from
from jaxscale.model.cases import COMPILED_METRICS
from jaxscale.model.request import Request

_MOST_COMPILED_DEVICES = 1024  # devices that never run cost next to nothing


def _note_secrets(request: Request) -> None:
    note_variables(os.environ.items())  # a caller in Python may have set one since our import
    note_variables((name, value) for name, values in request.vary for value in values)
    note_words([*request.args, *request.extras])
    for command in (request.launcher or "", request.prepare or ""):
        note_words(command.split())
        with contextlib.suppress(ValueError):  # its quotes are checked where it is used
            note_words(shlex.split(command))


def _check_for_compiling(request: Request) -> None:
    DEVICES.refuse_over(max(request.devices, default=1), _MOST_COMPILED_DEVICES)
    if {*request.ranks, *request.nodes} - {1}:
        raise UsageError("--compile-only starts one process; give the devices of all ranks together to --devices")
    if request.wants_an_accelerator:
        raise UsageError(
            f"--compile-only runs nothing; in place of --platform {request.platform}, give --compile-for h100"
        )


def check_options(request: Request) -> None:
    _note_secrets(request)
    machine.require_linux()
    setting_from(request.env)
    if request.compile_only:
        _check_for_compiling(request)
    else:
        for axis in COUNTS:
            axis.check_limit(max(getattr(request, axis.name), default=1))
    if misplaced := [one for one in request.metrics if (one in COMPILED_METRICS) != request.compile_only]:
        needs = f"--compile-only gives {', '.join(COMPILED_METRICS)}" if request.compile_only else "add --compile-only"
        raise UsageError(f"--metric {misplaced[0]}: {needs}")
    for name, texts in request.sizes:
        if any(".." in text for text in texts):
            raise UsageError(f"--size {name}={','.join(texts)}: a range is for bisect; here, list three sizes or more")
        size(name).ordered(texts)
        if name in dict(request.vary):
            raise UsageError(f"{name} is given to both --vary and --size; choose one")
    if request.growth is not None and not request.sizes:
        raise UsageError(f"--growth {request.growth:g}: that is the fair exponent of a --size, and none is given")
    if request.module is not None and request.target is not None:
        raise UsageError(f"give a module or a target, not both {request.module} and {request.target}")
    if request.python and request.jax is not None:
        raise UsageError("give --jax or --python, not both: each names the environments to measure")
    if request.python and request.extras:
        raise UsageError("--with cannot be used with --python, whose environment is never modified")
