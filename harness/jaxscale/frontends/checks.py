"""Check a request's options, before anything is built or launched."""

import contextlib
import math
import os
import re
import shlex
from collections.abc import Sequence
from typing import get_args

from jaxscale.axes import COUNTS, DEVICES
from jaxscale.axes.size import size
from jaxscale.common.errors import UsageError
from jaxscale.common.secrets import note_variables, note_words
from jaxscale.environments import machine
from jaxscale.measure.planning import setting_from
from jaxscale.model.cases import COMPILED_METRICS, Metric
from jaxscale.model.findings import KINDS, Kind
from jaxscale.model.request import Request


def failing_kinds(request: Request) -> tuple[Kind, ...]:
    """The kinds that `--fail-on` names, which may be written as the terminal prints them."""
    known = {kind.replace("-", ""): kind for kind in KINDS}
    names = [name.strip() for text in request.fail_on for name in text.split(",") if name.strip()]
    plain = {name: "".join(filter(str.isalpha, name.lower())) for name in names}
    if unknown := [name for name in names if plain[name] not in known]:
        raise UsageError(f"--fail-on {unknown[0]}: choose from {', '.join(KINDS)}")
    return tuple(known[plain[name]] for name in names)


def parse_metrics(texts: Sequence[str]) -> tuple[str, ...]:
    """Names with commas between them, which may be written as the terminal prints them."""
    return tuple(
        re.sub(r"[ -]", "_", name.strip().lower()) for text in texts for name in text.split(",") if name.strip()
    )


def _note_secrets(request: Request) -> None:
    note_variables(os.environ.items())  # a caller in Python may have set one since our import
    note_variables((name, value) for name, values in request.vary for value in values)
    note_words([*request.args, *request.extras])
    for command in (request.launcher or "", request.prepare or ""):
        note_words(command.split())
        with contextlib.suppress(ValueError):  # its quotes are checked where it is used
            note_words(shlex.split(command))


def _check_for_compiling(request: Request) -> None:
    DEVICES.check_for_compiling(request.devices)
    if {*request.ranks, *request.nodes} - {1}:
        raise UsageError("--compile-only starts one process; give the devices of all ranks together to --devices")
    if request.platform != "cpu":
        raise UsageError(f"--compile-only reads the CPU compiler's plans; leave out --platform {request.platform}")


def check_options(request: Request) -> None:
    _note_secrets(request)
    machine.require_linux()
    setting_from(request.env)
    failing_kinds(request)
    if request.compile_only:
        _check_for_compiling(request)
    else:
        for axis in COUNTS:
            axis.check(getattr(request, axis.name))
    for option, seconds in (
        ("--timeout", request.timeout_s),
        ("--hang-after", request.hang_after_s),
        ("--budget", request.budget_s),
    ):
        if seconds is not None and not 0 < seconds < math.inf:
            raise UsageError(f"{option} {seconds:g}: give a positive number of seconds")
    if request.threshold is not None and not 1 < request.threshold < math.inf:
        raise UsageError(f"--threshold {request.threshold:g}: give a ratio above 1, such as 1.05 for 5%")
    if unknown := [metric for metric in request.metrics if metric not in get_args(Metric)]:
        raise UsageError(f"--metric {unknown[0]}: choose from {', '.join(get_args(Metric))}")
    if misplaced := [one for one in request.metrics if (one in COMPILED_METRICS) != request.compile_only]:
        needs = f"--compile-only gives {', '.join(COMPILED_METRICS)}" if request.compile_only else "add --compile-only"
        raise UsageError(f"--metric {misplaced[0]}: {needs}")
    for option, named in (("--vary", request.vary), ("--package", request.packages)):
        if empty := [name for name, values in named if not values]:
            raise UsageError(f"{option} {empty[0]}: give it at least one value")
    for name, texts in request.sizes:
        size(name).ordered(texts)
        if name in dict(request.vary):
            raise UsageError(f"{name} is given to both --vary and --size; choose one")
    if request.growth is not None and not (request.sizes and 0 <= request.growth <= 10):
        raise UsageError(f"--growth {request.growth:g}: give the fair exponent, from 0 to 10, of a --size")
    if request.scaling not in (None, "each", "split"):
        raise UsageError(f"--scaling {request.scaling}: choose each, or split for a fixed total")
    if request.module is not None and request.target is not None:
        raise UsageError(f"give a module or a target, not both {request.module} and {request.target}")
    if request.platform not in ("cpu", "gpu", "tpu"):
        raise UsageError(f"--platform {request.platform}: choose cpu, gpu or tpu")
    if request.python and request.jax is not None:
        raise UsageError("give --jax or --python, not both: each names the environments to measure")
    if request.python and request.extras:
        raise UsageError("--with cannot be used with --python, whose environment is never modified")
