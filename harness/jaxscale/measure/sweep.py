"""Launch cases in rounds until the judge needs no more, storing each launch as it ends."""

import contextlib
import itertools
import os
import random
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from jaxscale.common.privacy import digest, tuning_variables
from jaxscale.common.progress import say
from jaxscale.environments import machine
from jaxscale.judge.cases import ByCase, by_case, is_settled, summarise
from jaxscale.judge.findings import findings_for
from jaxscale.judge.schedule import Effort, cut_for, due
from jaxscale.judge.warnings import warnings_for
from jaxscale.measure.launch.supervise import launch
from jaxscale.model.cases import Case, CaseId, Plan
from jaxscale.model.findings import Result
from jaxscale.model.launches import Cut, Launch
from jaxscale.output.wording import describe_launch
from jaxscale.store.runs import Recorder

CutRule = Callable[[CaseId, ByCase], Cut | None]  # from the launches of the stage so far
AS_NEEDED = Effort()
_ROUNDS_PER_STAGE = 100


@contextlib.contextmanager
def measuring(results: Path | None, command: str, cases: Sequence[Case], *details: object) -> Iterator[Recorder]:
    """Take the machine, and open the run: a new one, or an interrupted one that asked exactly the same."""
    machine.require_linux()
    asked = [(case.id, case.environment.fingerprint, case.workload.timeout_s, case.launcher.kind) for case in cases]
    key = digest(command, asked, machine.hardware(), tuning_variables(os.environ), details)
    with machine.exclusive_use(), _stopping_on_signals():
        recorder = Recorder(results, command, key)
        if recorder.run.launches:
            say(f"resuming an interrupted run, which has {len(recorder.run.launches)} launches")
        try:
            yield recorder
        except KeyboardInterrupt:
            say("interrupted; finished launches are kept, and the same command resumes from them")
            raise


class Stages:
    """The sweeps of one run. Each numbers its rounds apart, so its launches are fresh, yet found again on resuming."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._first_rounds = itertools.count(0, _ROUNDS_PER_STAGE)

    def judge(self, plan: Plan, effort: Effort = AS_NEEDED) -> ByCase:
        """Launch until every comparison has its verdict."""
        ids = [case.id for case in plan.cases]
        return self._sweep(
            plan.cases,
            lambda launches: due(ids, plan.comparisons, launches, effort),
            lambda case, launches: cut_for(case, plan.comparisons, launches),
        )

    def repeat(self, cases: Sequence[Case], rounds: int, cut: CutRule = lambda case, launches: None) -> ByCase:
        """Launch every case so many times, or until it has settled on a failure."""

        def wanted(launches: ByCase) -> set[CaseId]:
            return {case.id for case in cases if len(launches[case.id]) < rounds and not is_settled(launches[case.id])}

        return self._sweep(cases, wanted, cut)

    def _sweep(
        self,
        cases: Sequence[Case],
        wanted_after: Callable[[ByCase], set[CaseId]],
        cut: CutRule,
    ) -> ByCase:
        run, first = self._recorder.run, next(self._first_rounds)

        def launched(start: int, stop: int) -> ByCase:
            return by_case(one for one in run.launches if start <= one.context.round < stop)

        number = first
        while wanted := wanted_after(earlier := launched(first, number)):
            wanted -= set(launched(number, number + 1))
            for group in _groups([case for case in cases if case.id in wanted], earlier, number, run.id):
                known = launched(first, number + 1)
                self._launch(group, number, {case.id: limit for case in group if (limit := cut(case.id, known))})
            number += 1
        return launched(first, number)

    def _launch(self, group: list[Case], number: int, cuts: dict[CaseId, Cut]) -> None:
        """A failure costs only its own case: the rest are launched again without it."""
        ended: list[Launch] = []

        def keep(launches: list[Launch]) -> None:
            ended[:] = launches
            self._recorder.add(launches)

        while group:
            began = time.monotonic()
            launch(group, keep, round_number=number, cuts=cuts)
            took = time.monotonic() - began
            say(f"round {number % _ROUNDS_PER_STAGE + 1}: {describe_launch(group[0], ended)} [{took:.1f} s]")
            group = group[len(ended) :]


def result_of(plan: Plan, launches: ByCase) -> Result:
    ids = [case.id for case in plan.cases]
    return Result(
        cases=tuple(summarise(launches[case.id], case.environment.label) for case in plan.cases),
        findings=tuple(findings_for(ids, plan.comparisons, launches)),
        warnings=tuple(warnings_for([one for case in ids for one in launches[case]])),
    )


def _groups(cases: list[Case], earlier: ByCase, number: int, seed: str) -> list[list[Case]]:
    """Cases share a launch when nothing but the function and its parameters differs, and none has failed before."""
    groups = defaultdict(list)
    for case in cases:
        alone = case.id if any(one.outcome != "ok" for one in earlier[case.id]) else None
        where = (case.devices, case.ranks, case.nodes, case.environment.python, case.setting, case.launcher, case.copy)
        groups[case.workload.path, case.workload.argv, where, alone].append(case)
    files = list(dict.fromkeys(case.workload.path for case in cases))
    ordered = sorted(groups.values(), key=lambda group: files.index(group[0].workload.path))
    for group in ordered:
        random.Random(f"{seed} {number}").shuffle(group)  # the same order on both sides of a comparison
    # Reversing every other round cancels a steady drift.
    return ordered[::-1] if number % 2 else ordered


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP end the ranks and keep the finished launches, as Ctrl-C does."""
    numbers = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    defaulted = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in defaulted:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in defaulted:
            signal.signal(number, signal.SIG_DFL)
