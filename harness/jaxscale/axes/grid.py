"""Cross subjects with the axes, and compare each case with the first value on each axis."""

import itertools
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from jaxscale.common.errors import UsageError
from jaxscale.measure.launch.launchers import choose_launcher
from jaxscale.model.cases import COUNT_AXES, Axis, Case, CaseId, Comparison, Environment, Launcher, Plan, Setting
from jaxscale.model.request import Request
from jaxscale.targets.subjects import Subject


def plan_for(subjects: Sequence[Subject], environments: Sequence[Environment], request: Request) -> Plan:
    setting, launchers = setting_from(request.env), dict[tuple[int, bool], Launcher]()
    axes: tuple[Axis, ...] = (*COUNT_AXES, "jax" if environments[0].is_release else "python")
    cases: list[Case] = []
    comparisons = []
    for subject in subjects:
        nodes = request.nodes or (1,)
        ranks = request.ranks or (subject.ranks if subject.ranks != (1,) else (max(nodes),))
        values: list[Sequence[Any]] = [request.devices or subject.devices, ranks, nodes, environments]
        workload = replace(subject.workload, timeout_s=request.timeout_s or subject.workload.timeout_s)
        several = max(ranks) > 1
        grid: dict[tuple[int, ...], Case] = {}
        for position in itertools.product(*(range(len(axis)) for axis in values)):
            devices, rank_count, node_count, environment = (axis[i] for axis, i in zip(values, position, strict=True))
            if rank_count < node_count:
                continue
            if (position[3], several) not in launchers:
                chosen = choose_launcher(environment, several=several, mpi=request.mpi, custom=request.launcher)
                launchers[position[3], several] = chosen
            case = Case(workload, environment, subject.params, devices, rank_count, node_count, setting,
                        launchers[position[3], several], request.platform)  # fmt: skip
            grid[position] = replace(case, copy=sum(_same(case.id, other.id) for other in grid.values()))
        cases += grid.values()
        for position, case in grid.items():
            for index, axis in enumerate(axes):
                line = (other for at, other in grid.items() if _differs_only_at(index, at, position))
                if (baseline := next(line)) is not case:
                    comparisons.append(
                        Comparison(axis, baseline.id, case.id, _value(baseline, axis), _value(case, axis))
                    )
    if not cases:
        raise UsageError("every node needs a rank: give --ranks at least as large as --nodes")
    return Plan(tuple(cases), tuple(comparisons))


def setting_from(assignments: Sequence[str], option: str = "--env") -> Setting:
    pairs = [assignment.partition("=") for assignment in assignments]
    for name, equals, value in pairs:
        if not equals or not name.isidentifier() or "\0" in value:
            raise UsageError(f"{option} {name}{equals}{value}: write KEY=VALUE")
    return Setting(env=tuple((name, value) for name, _, value in pairs))


def _same(one: CaseId, other: CaseId) -> bool:
    return one == replace(other, copy=0)


def _differs_only_at(index: int, one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return one[:index] + one[index + 1 :] == other[:index] + other[index + 1 :]


def _value(case: Case, axis: Axis) -> str:
    return str(getattr(case, axis)) if axis in COUNT_AXES else case.environment.label
