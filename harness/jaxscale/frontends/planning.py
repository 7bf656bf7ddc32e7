"""Check a request, cheapest checks first, and find its workloads and environments."""

import math
import re
from pathlib import Path

from jaxscale.axes.counts import check_counts
from jaxscale.axes.grid import plan_for, setting_from
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.environments import machine
from jaxscale.environments.build import release_environment
from jaxscale.environments.existing import active_environment, user_environment
from jaxscale.environments.extras import resolve_extra
from jaxscale.environments.inventory import build_all
from jaxscale.environments.select import select
from jaxscale.model.cases import COUNT_AXES, Environment, Plan
from jaxscale.model.request import Request
from jaxscale.targets.subjects import Subject, file_subjects
from jaxscale.targets.suite import built_in_subjects


def resolve(request: Request) -> Plan:
    subjects = subjects_of(request)
    return plan_for(subjects, _environments(request, is_suite=subjects[0].workload.family is not None), request)


def subjects_of(request: Request) -> list[Subject]:
    _check_options(request)
    target = request.target or "*"
    if re.search(r"\.py(:|$)|/", target) or Path(target.partition(":")[0]).is_file():
        return file_subjects(target, Path.cwd(), request.args)
    subjects = built_in_subjects(target)
    if request.args:
        raise UsageError(
            f"{request.args[0]}: the suite takes no arguments; quote a glob to keep the shell from expanding it"
        )
    return subjects


def _check_options(request: Request) -> None:
    machine.require_linux()
    for axis in COUNT_AXES:
        check_counts(getattr(request, axis), axis)
    setting_from(request.env)
    if request.timeout_s is not None and not 0 < request.timeout_s < math.inf:
        raise UsageError(f"--timeout {request.timeout_s:g}: give a positive number of seconds")
    if request.platform not in ("cpu", "gpu", "tpu"):
        raise UsageError(f"--platform {request.platform}: choose cpu, gpu or tpu")
    if request.python and request.jax is not None:
        raise UsageError("give --jax or --python, not both: each names the environments to measure")
    if request.python and request.extras:
        raise UsageError("--with cannot be used with --python, whose environment is never modified")


def _environments(request: Request, *, is_suite: bool) -> list[Environment]:
    if request.python:
        return [user_environment(python) for python in request.python]
    wants_active = request.platform != "cpu" or not is_suite
    if request.jax is None and wants_active and not request.extras and (active := active_environment()):
        return [active]
    if request.platform != "cpu":
        raise UsageError(
            f"--platform {request.platform} needs --python: jaxscale's own environments have CPU builds only"
        )
    spec = "latest" if request.jax is None else request.jax
    releases, extras = select(spec), [resolve_extra(text) for text in request.extras]
    if ".." not in spec:
        return [release_environment(release, extras) for release in releases]
    environments, skipped = build_all(releases, extras)
    for reason in skipped.values():
        warn(f"skipping: {reason}")
    return environments
