"""Make the plan for some subjects in some environments."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from jaxscale.axes import DEVICES, JAX, NODES, PYTHON, RANKS
from jaxscale.axes.axis import Axis
from jaxscale.axes.grid import cross
from jaxscale.axes.variant import variant
from jaxscale.common.errors import UsageError
from jaxscale.common.secrets import note_variables
from jaxscale.measure.launch.launchers import choose_launcher
from jaxscale.model.cases import Case, Launcher, Setting
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.environments import Environment
from jaxscale.model.launches import METRICS
from jaxscale.model.request import Request
from jaxscale.targets.subjects import Subject

MOST_CASES = 10_000


def plan_for(subjects: Sequence[Subject], environments: Sequence[Environment], request: Request) -> Plan:
    check_size(subjects, len(environments), request)
    setting = setting_from(request.env)

    @functools.cache
    def launcher_for(environment: Environment, several: bool) -> Launcher:
        return choose_launcher(environment, several=several, mpi=request.mpi, custom=request.launcher)

    def finish(case: Case, several: bool) -> Case | None:
        return replace(case, launcher=launcher_for(case.environment, several)) if case.ranks >= case.nodes else None

    plans = []
    for subject in _without_varied(subjects, request):
        workload = replace(
            subject.workload,
            timeout_s=request.timeout_s or subject.workload.timeout_s,
            hang_after_s=request.hang_after_s or subject.workload.hang_after_s,
            prepare=request.prepare or subject.workload.prepare,
        )
        start = Case(workload, environments[0], subject.params, setting=setting, platform=request.platform)
        values = _counts(subject, request)
        values[JAX if environments[0].recipe else PYTHON] = environments
        values |= {variant(name): texts for name, texts in request.vary}
        plans.append(cross(start, values, functools.partial(finish, several=max(values[RANKS]) > 1)))
    cases = tuple(case for plan in plans for case in plan.cases)
    if not cases:
        raise UsageError("every node needs a rank: give --ranks at least as large as --nodes")
    return Plan(cases, tuple(as_asked(one, request) for plan in plans for one in plan.comparisons))


def as_asked(comparison: Comparison, request: Request) -> Comparison:
    """With the request's metrics and threshold."""
    metrics = tuple(metric for metric in METRICS if metric in (request.metrics or METRICS))
    return replace(comparison, metrics=metrics, threshold=request.threshold)


def _without_varied(subjects: Sequence[Subject], request: Request) -> list[Subject]:
    """`--vary` overrides a declared parameter, so the subjects that differ only in that are one."""
    varied = dict(request.vary)
    kept = (
        replace(one, params=tuple((name, None if name in varied else value) for name, value in one.params))
        for one in subjects
    )
    return list(dict.fromkeys(kept))


def check_size(subjects: Sequence[Subject], environments: int, request: Request) -> None:
    counts = (_counts(subject, request) for subject in _without_varied(subjects, request))
    variants = math.prod(len(texts) for _, texts in request.vary)
    cases = environments * variants * sum(len(each[DEVICES]) * len(each[RANKS]) * len(each[NODES]) for each in counts)
    if cases > MOST_CASES:
        raise UsageError(f"that makes {cases:,} cases, over the limit of {MOST_CASES:,}; give an axis fewer values")


def setting_from(assignments: Sequence[str], option: str = "--env") -> Setting:
    pairs = [assignment.partition("=") for assignment in assignments]
    note_variables((name, value) for name, _, value in pairs)
    for name, equals, value in pairs:
        if not equals or not name.isidentifier() or "\0" in value:
            raise UsageError(f"{option} {name}{equals}{value}: write KEY=VALUE")
    return Setting(env=tuple((name, value) for name, _, value in pairs))


def _counts(subject: Subject, request: Request) -> dict[Axis, Sequence[Any]]:
    nodes = request.nodes or (1,)
    ranks = request.ranks or (subject.ranks if subject.ranks != (1,) else (max(nodes),))
    return {DEVICES: request.devices or subject.devices, RANKS: ranks, NODES: nodes}
