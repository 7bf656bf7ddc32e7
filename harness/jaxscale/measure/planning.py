"""Make the plan for some subjects in some environments."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from jaxscale.axes import COMMITS, DEVICES, JAX, NODES, PYTHON, RANKS
from jaxscale.axes.axis import Axis
from jaxscale.axes.grid import cross
from jaxscale.axes.package import package
from jaxscale.axes.size import size
from jaxscale.axes.variant import Variant, variant
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say_once
from jaxscale.common.secrets import note_variables
from jaxscale.environments.existing import default_platform
from jaxscale.measure.launch.launchers import choose_launcher
from jaxscale.measure.sides import Sides
from jaxscale.model.cases import COMPILED_METRICS, Case, Launcher, Setting, Workload
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.environments import Environment
from jaxscale.model.request import Request
from jaxscale.targets.declarations import split_axes
from jaxscale.targets.subjects import Subject

MOST_CASES = 10_000


def plan_for(
    subjects: Sequence[Subject], environments: Sequence[Environment], request: Request, sides: Sides | None = None
) -> Plan:
    sides = sides or Sides([one.workload for one in subjects])
    check_size(subjects, len(environments) * max(len(sides.revisions), 1), request)
    setting, varied = setting_from(request.env), _varied(request)

    @functools.cache
    def launcher_for(environment: Environment, several: bool) -> Launcher:
        return choose_launcher(environment, several=several, mpi=request.mpi, custom=request.launcher)

    def finish(draft: Case, several: bool) -> Case | None:
        case = sides.complete(draft) if draft.ranks >= draft.nodes else None
        return case and replace(case, launcher=launcher_for(draft.environment, several))

    plans, left_out = [], {}
    # Each compiler has its own plan, so none is ever judged against another.
    for subject, compiler in itertools.product(_without_varied(subjects, request), request.compile_for or ("cpu",)):
        workload = _as_set(subject.workload, request)
        if request.compile_for:
            workload = replace(workload, compiled_for=None if compiler == "cpu" else compiler)
        platform = "cpu" if workload.is_compile_only else request.platform or _own_platform(environments, setting)
        start = Case(workload, environments[0], subject.params, setting=setting, platform=platform)
        if missing := next((axis for axis in varied if not axis.applies_to(start)), None):
            left_out[subject.workload.name] = missing
            continue
        values = _counts(subject, request)
        values[JAX if environments[0].recipe else PYTHON] = environments
        # A set of versions that does not install is put down to the last, so the one that varies comes last.
        values |= {package(name): versions for name, versions in sorted(request.packages, key=lambda one: len(one[1]))}
        values |= {COMMITS: sides.revisions} if sides.revisions else {}
        values.update(varied.items())
        plan = cross(start, values, functools.partial(finish, several=max(values[RANKS]) > 1))
        comparisons = (as_asked(one, request) for one in plan.comparisons)
        plans.append(replace(plan, comparisons=tuple(comparisons)))
    if not plans:
        axis = next(iter(left_out.values()))
        own = ", or name a parameter of the benchmark" * subjects[0].workload.is_discovered
        raise UsageError(
            f"{axis.option} {axis.parameter}: {{{axis.parameter}}} is used nowhere; put it in the program's "
            f"arguments or an --env{own}"
        )
    if not (cases := tuple(case for plan in plans for case in plan.cases)):
        reason = next(
            iter(sides.skipped.values()), "every node needs a rank: give --ranks at least as large as --nodes"
        )
        raise UsageError(reason)
    warnings = [f"{name} has no parameter {axis.parameter}, and is left out" for name, axis in left_out.items()]
    asked = [one for plan in plans for one in plan.comparisons]
    return Plan(
        cases, tuple(replace(one, among=len(asked)) for one in asked), (*warnings, *dict.fromkeys(sides.warnings))
    )


def as_asked(comparison: Comparison, request: Request) -> Comparison:
    """With the request's metrics, threshold and fair exponent."""
    own = comparison.other.metrics
    metrics = tuple(metric for metric in own if metric in request.metrics) or own
    growth = comparison.fair_exponent if request.growth is None else request.growth
    return replace(comparison, metrics=metrics, threshold=request.threshold, fair_exponent=growth)


def _own_platform(environments: Sequence[Environment], setting: Setting) -> str:
    """The one that a plain run would use."""
    found = {default_platform(one, setting.env): one.label for one in environments}
    if len(found) > 1:
        each = " and ".join(f"{label} on {platform}" for platform, label in found.items())
        raise UsageError(f"by themselves, these would run {each}; choose one with --platform")
    (platform,) = found
    if platform != "cpu":
        say_once(f"measuring on the {platform.upper()}, as a plain run would; --platform cpu asks for the CPU")
    return platform


def _as_set(workload: Workload, request: Request) -> Workload:
    return replace(
        workload,
        timeout_s=request.timeout_s or workload.timeout_s,
        hang_after_s=request.hang_after_s or workload.hang_after_s,
        collective_limit_s=request.hang_after_s or workload.collective_limit_s,
        prepare=request.prepare or workload.prepare,
        memory_limit=request.memory_limit,
        metrics=COMPILED_METRICS if request.compile_only else workload.metrics,
        split=split_axes(request.scaling, "--scaling") if request.scaling else workload.split,
    )


def _varied(request: Request) -> dict[Variant, Sequence[str]]:
    sizes = ((size(name), size(name).ordered(texts)) for name, texts in request.sizes)
    return dict([*((variant(name), texts) for name, texts in request.vary), *sizes])


def _without_varied(subjects: Sequence[Subject], request: Request) -> list[Subject]:
    """`--vary` and `--size` override a declared parameter, so the subjects that differ only in that are one."""
    varied = dict((*request.vary, *request.sizes))
    kept = (
        replace(one, params=tuple((name, None if name in varied else value) for name, value in one.params))
        for one in subjects
    )
    return list(dict.fromkeys(kept))


def check_size(subjects: Sequence[Subject], environments: int, request: Request) -> None:
    counts = (_counts(subject, request) for subject in _without_varied(subjects, request))
    variants = math.prod(len(texts) for _, texts in (*request.vary, *request.sizes, *request.packages))
    cases = (
        max(len(request.compile_for), 1)
        * environments
        * variants
        * sum(len(each[DEVICES]) * len(each[RANKS]) * len(each[NODES]) for each in counts)
    )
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
    if request.compile_only or subject.workload.is_compile_only:
        return {DEVICES: request.devices or subject.devices, RANKS: (1,), NODES: (1,)}
    nodes = request.nodes or (1,)
    ranks = request.ranks or (subject.ranks if subject.ranks != (1,) else (max(nodes),))
    return {DEVICES: request.devices or subject.devices, RANKS: ranks, NODES: nodes}
