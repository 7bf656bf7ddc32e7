"""Check a request, cheapest checks first, and find its workloads and environments."""

import contextlib
import math
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from jaxscale.axes import COUNTS
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.common.secrets import note_variables, note_words
from jaxscale.environments import machine
from jaxscale.environments.build import release_environment
from jaxscale.environments.catalogue import YANKED
from jaxscale.environments.existing import active_environment, user_environment
from jaxscale.environments.extras import resolve_extras
from jaxscale.environments.inventory import build_all
from jaxscale.environments.select import parse_version, select
from jaxscale.investigate.bisect.command import Span
from jaxscale.measure.planning import check_size, plan_for, setting_from
from jaxscale.model.comparisons import Plan
from jaxscale.model.environments import Environment
from jaxscale.model.findings import KINDS, Kind
from jaxscale.model.launches import METRICS
from jaxscale.model.request import Request
from jaxscale.targets.files import file_subjects, names_a_file
from jaxscale.targets.subjects import Subject
from jaxscale.targets.suite import built_in_subjects


def resolve(request: Request) -> Plan:
    subjects = subjects_of(request)
    plan = plan_for(subjects, _environments(request, subjects), request)
    if request.threshold and not any(one.axis.question == "change" for one in plan.comparisons):
        warn("--threshold applies to changes between environments or variants, and there is none to judge here")
    return plan


def resolve_span(request: Request, subjects: Sequence[Subject]) -> Span:
    """The releases to bisect, with their environments built."""
    releases = sorted(set(select(request.jax or "..", with_obstacles=True)), key=lambda one: parse_version(one.version))
    if sum(not release.obstacle for release in releases) < 2:
        raise UsageError(f"{request.jax}: bisecting needs at least two releases; give a range such as 0.4.31..0.5.3")
    check_size(subjects, len(releases), request)
    extras = resolve_extras(request.extras)
    environments, skipped = build_all(releases, extras)
    spanned = select(f"{releases[0].version}..{releases[-1].version}", with_obstacles=True)
    # A yanked release was withdrawn for everyone, so it leaves no gap in the history.
    asked, published = (tuple(one.version for one in each if one.obstacle != YANKED) for each in (releases, spanned))
    return Span(plan_for(subjects, environments, request).cases, asked, published, skipped, tuple(extras))


def subjects_of(request: Request) -> list[Subject]:
    _note_secrets(request)
    _check_options(request)
    target = request.target or "*"
    if names_a_file(target):
        return file_subjects(target, Path.cwd(), request.args)
    return built_in_subjects(target, request.args)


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


def _check_options(request: Request) -> None:
    machine.require_linux()
    setting_from(request.env)
    failing_kinds(request)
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
    if unknown := [metric for metric in request.metrics if metric not in METRICS]:
        raise UsageError(f"--metric {unknown[0]}: choose from {', '.join(METRICS)}")
    if empty := [name for name, values in request.vary if not values]:
        raise UsageError(f"--vary {empty[0]}: give it at least one value")
    if request.platform not in ("cpu", "gpu", "tpu"):
        raise UsageError(f"--platform {request.platform}: choose cpu, gpu or tpu")
    if request.python and request.jax is not None:
        raise UsageError("give --jax or --python, not both: each names the environments to measure")
    if request.python and request.extras:
        raise UsageError("--with cannot be used with --python, whose environment is never modified")


def _environments(request: Request, subjects: Sequence[Subject]) -> list[Environment]:
    check_size(subjects, len(request.python) or 1, request)
    if request.python:
        return [user_environment(python) for python in request.python]
    wants_active = request.platform != "cpu" or not subjects[0].workload.family
    if request.jax is None and wants_active and not request.extras and (active := active_environment()):
        return [active]
    if request.platform != "cpu":
        raise UsageError(
            f"--platform {request.platform} needs --python: jaxscale's own environments have CPU builds only"
        )
    spec = "latest" if request.jax is None else request.jax
    releases = select(spec)
    check_size(subjects, len(releases), request)
    extras = resolve_extras(request.extras)
    if ".." not in spec:
        return [release_environment(release, extras) for release in releases]
    environments, skipped = build_all(releases, extras)
    for reason in skipped.values():
        warn(f"skipping: {reason}")
    return environments
