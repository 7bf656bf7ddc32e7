"""Measure what asv selected, through the same sweep as `jaxscale run`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from asv.console import log
from asv.runner import log_benchmark_result

from jaxscale.axes.grid import plan_for
from jaxscale.common.errors import UsageError
from jaxscale.environments.existing import user_environment
from jaxscale.frontends.asv.environment import ReleaseEnvironment
from jaxscale.frontends.asv.suite import Suite
from jaxscale.investigate.history.series import FULL_LAUNCHES
from jaxscale.judge.schedule import Effort
from jaxscale.measure.sweep import Stages, measuring, result_of
from jaxscale.model.cases import Case, CaseId, Comparison, Environment, Plan
from jaxscale.model.findings import Result
from jaxscale.model.launches import Launch
from jaxscale.model.request import Request
from jaxscale.targets.family import Family, Point


class Runner:
    """Stands in for asv's, which would start a process for every number that one launch already gives."""

    def __init__(self, suite: Suite, results: Path | None, together: list[str]) -> None:
        self._suite, self._results, self._together = suite, results, together
        self._measured: dict[str, dict[CaseId, list[Launch]]] = {}
        self.outcomes: list[Result] = []

    def run_benchmarks(self, benchmarks: Any, env: Any, results: Any, **options: Any) -> Any:
        if isinstance(env, ReleaseEnvironment) and env.release:
            name, releases = env.release, self._together if env.release in self._together else [env.release]
            environments = [env.of_release(release) for release in releases]
        else:
            name, environments = env._executable, [user_environment(env._executable)]
        if name not in self._measured:
            log.flush()
            self._measure(self._plan(benchmarks, environments), _effort(options))
        for key, benchmark in sorted(benchmarks.items()):
            result = self._suite.result(benchmark, self._measured.get(name, {}))
            results.add_result(benchmark, result, selected_idx=benchmarks.benchmark_selection[key], record_samples=True)
            log.step()
            log.info(key, reserve_space=True)
            log_benchmark_result(results, benchmark)
        return results

    def _plan(self, benchmarks: Any, environments: list[Environment]) -> Plan:
        points: dict[type[Family], set[Point]] = defaultdict(set)
        for key, benchmark in benchmarks.items():
            behind = self._suite.points_behind(benchmark, benchmarks.benchmark_selection[key])
            points[self._suite.family_of(benchmark)] |= behind
        cases: list[Case] = []
        comparisons: list[Comparison] = []
        for family, wanted in points.items():
            subjects = [
                subject for label, subject in family._subjects.items() if label in {point[0] for point in wanted}
            ]
            if subjects:
                whole = plan_for(subjects, environments, Request())
                cases += [case for case in whole.cases if family._point(case.id) in wanted]
                comparisons += whole.comparisons
        if not cases:
            raise UsageError("the selected benchmarks have no case at those counts")
        ids = {case.id for case in cases}
        # Between releases, `asv compare` is the judge.
        return Plan(
            tuple(cases), tuple(one for one in comparisons if one.along_count and {one.baseline, one.other} <= ids)
        )

    def _measure(self, plan: Plan, effort: Effort) -> None:
        with measuring(self._results, "asv", plan.cases, effort) as recorder:
            launches = Stages(recorder).judge(plan, effort)
            self.outcomes.append(result_of(plan, launches))
            recorder.finish(self.outcomes[-1].findings)
        for case in plan.cases:
            self._measured.setdefault(case.environment.label, {})[case.id] = launches[case.id]


def _effort(options: dict[str, Any]) -> Effort:
    if options.get("profile"):
        raise UsageError("--profile would time the harness; `jaxscale explain` says where a case's time goes")
    if options.get("quick"):
        return Effort(most=1)
    launches = (options.get("extra_params") or {}).get("repeat", FULL_LAUNCHES)
    if not isinstance(launches, int) or not 1 <= launches <= 99:
        raise UsageError("-a repeat=N: give the launches for each case, from 1 to 99")
    return Effort(least=launches, most=max(launches, Effort().most))
