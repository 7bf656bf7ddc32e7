"""Launch cases in rounds until the judge needs no more, storing each launch as it ends."""

import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from jaxscale.axes import AXES
from jaxscale.axes.commands import published_command
from jaxscale.axes.counts import counts_of
from jaxscale.common.figures import seconds
from jaxscale.common.progress import say
from jaxscale.judge.schedule import Effort, cut_for, due
from jaxscale.judge.summary import ByCase, by_case, is_settled
from jaxscale.measure.footprint import Footprint
from jaxscale.measure.launch.supervise import launch
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Cut, Launch
from jaxscale.model.results import Result
from jaxscale.model.verdicts import Verdict
from jaxscale.store.runs import Recorder, Run

CutRule = Callable[[CaseId, ByCase], Cut | None]  # from the launches of the stage so far
_Conclusion = TypeVar("_Conclusion", Finding, Verdict)
AS_NEEDED = Effort()
_ROUNDS_PER_STAGE = 100


class Stages:
    """The sweeps of one run. Each numbers its rounds apart, so its launches are fresh, yet found again on resuming."""

    def __init__(self, recorder: Recorder, footprint: Footprint) -> None:
        self._recorder, self._footprint = recorder, footprint
        self._first_rounds = itertools.count(0, _ROUNDS_PER_STAGE)
        self._launched = {one.case for one in recorder.run.launches}

    @property
    def run(self) -> Run:
        return self._recorder.run

    def compare(
        self, plan: Plan, effort: Effort = AS_NEEDED, cut: CutRule | None = None, earlier: Sequence[Launch] = ()
    ) -> ByCase:
        """Launch until the judge is satisfied with every comparison, counting and returning `earlier` launches too."""
        ids = [case.id for case in plan.cases]
        return self._sweep(
            plan.cases,
            lambda launches: due(ids, plan.comparisons, launches, effort),
            cut or (lambda case, launches: cut_for(case, plan.comparisons, launches)),
            earlier,
        )

    def repeat(self, cases: Sequence[Case], rounds: int, cut: CutRule = lambda case, launches: None) -> ByCase:
        """Launch every case so many times, or until it has settled on a failure."""

        def wanted(launches: ByCase) -> set[CaseId]:
            return {case.id for case in cases if len(launches[case.id]) < rounds and not is_settled(launches[case.id])}

        return self._sweep(cases, wanted, cut)

    def finish(self, result: Result) -> None:
        """End the run with its conclusions, in the form that may be published."""
        findings = [_published(finding) for finding in result.findings]
        findings = [replace(one, command=one.command and published_command("explain", one)) for one in findings]
        self._recorder.finish(findings, [_published(verdict) for verdict in result.verdicts])

    def _sweep(
        self,
        cases: Sequence[Case],
        wanted_after: Callable[[ByCase], set[CaseId]],
        cut: CutRule,
        earlier: Sequence[Launch] = (),
    ) -> ByCase:
        run, first = self.run, next(self._first_rounds)

        def before_round(stop: int) -> ByCase:
            return by_case([*earlier, *(one for one in run.launches if first <= one.context.round < stop)])

        number = first
        while number < first + _ROUNDS_PER_STAGE and (wanted := wanted_after(so_far := before_round(number))):
            wanted -= {one.case for one in run.launches if one.context.round == number}  # before an interruption
            for group in _groups([case for case in cases if case.id in wanted], so_far, number, run.id):
                known = before_round(number + 1)
                self._launch(group, number, {case.id: limit for case in group if (limit := cut(case.id, known))})
            number += 1
        return before_round(number)

    def _launch(self, group: list[Case], number: int, cuts: dict[CaseId, Cut]) -> None:
        """A failure costs only its own case: the rest are launched again without it."""
        ended: list[Launch] = []

        def keep(launches: list[Launch]) -> None:
            ended[:] = launches
            self._launched.update(one.case for one in launches)
            self._recorder.add(launches)

        while group:
            began = time.monotonic()
            is_first = any(case.id not in self._launched and not case.is_experiment for case in group)
            launch(group, keep, round_number=number, cuts=cuts, footprint=self._footprint if is_first else None)
            took = time.monotonic() - began
            say(f"round {number % _ROUNDS_PER_STAGE + 1}: {_describe(group[0], ended)} [{took:.1f} s]")
            group = group[len(ended) :]


def _published(conclusion: _Conclusion) -> _Conclusion:
    """Without the values as they were typed, which may be paths."""
    axis, baseline = AXES[conclusion.axis], conclusion.baseline or conclusion.case
    return replace(conclusion, from_=axis.stored(baseline), to=axis.stored(conclusion.case))


def _groups(cases: list[Case], earlier: ByCase, number: int, seed: str) -> list[list[Case]]:
    """Cases share a launch when nothing but the function and its parameters differs, and none has failed before."""
    groups = defaultdict(list)
    for case in cases:
        alone = case.id if any(one.outcome != "ok" for one in earlier[case.id]) else None
        where = (case.devices, case.ranks, case.nodes, case.environment.python, case.setting, case.launcher, case.copy)
        workload = case.workload
        groups[workload.path, workload.driver, workload.argv, workload.prepare, where, alone].append(case)
    files = list(dict.fromkeys(case.workload.path for case in cases))
    ordered = sorted(groups.values(), key=lambda group: files.index(group[0].workload.path))
    for group in ordered:
        random.Random(f"{seed} {number}").shuffle(group)  # the same order on both sides of a comparison
    # Reversing every other round cancels a steady drift.
    return ordered[::-1] if number % 2 else ordered


def _describe(first: Case, ended: Sequence[Launch]) -> str:
    environment = first.id.environment_title if first.environment.recipe else first.environment.label
    where = ", ".join((environment, *counts_of(first.id), *first.id.setting))
    outcomes = Counter("cut short" if launch.cut_short else launch.outcome for launch in ended)
    if len(ended) > 1:
        tally = ", ".join(f"{count} {name}" for name, count in outcomes.items())
        return f"{len(ended)} cases of {first.workload.path.name}, {where}: {tally}"
    run_s = ended[0].run_s
    return f"{first.id.label}, {where}: {seconds(run_s) if run_s and 'ok' in outcomes else next(iter(outcomes))}"
