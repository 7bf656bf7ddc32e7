"""Say what is running, how far the measurement is and how long it will take, and stop it when its budget is spent."""

import time
from collections import Counter
from collections.abc import Sequence

from jaxscale.axes.counts import counts_of
from jaxscale.common import progress
from jaxscale.common.figures import duration, seconds
from jaxscale.model.cases import Case
from jaxscale.model.launches import Launch
from jaxscale.worker.phases import Phase

_WORTH_ANNOUNCING_S = 60.0


class OutOfTime(Exception):
    """The budget is spent. The launch under way is dropped, and the finished ones stand."""


class Meter:
    """The budget counts from now, when the environments are built and the machine is ours."""

    def __init__(self, budget_s: float | None = None) -> None:
        self._deadline = None if budget_s is None else time.monotonic() + budget_s
        self._done = self._expected = 0
        self._spent_s = 0.0
        self._is_announced = False

    def expect(self, launches: int) -> None:
        """So many more are likely in this stage."""
        self._expected = self._done + launches

    def tick(self, case: Case, phase: Phase) -> None:
        self.check_budget()
        expected = max(self._expected, self._done + 1)
        left = f", {duration(self._left_s())} left" if self._done else ""
        tally = f"{self._done}/{expected} launches{left}"
        progress.status(self._done / expected, tally, f"{phase}: {_name(case, case.id.label)}")

    def check_budget(self) -> None:
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise OutOfTime

    def launched(self, groups: Sequence[Sequence[Case]], ended: Sequence[Launch], took_s: float) -> None:
        self._done, self._spent_s = self._done + len(groups), self._spent_s + took_s
        for group in groups:
            if own := [one for one in ended if any(one.case == case.id for case in group)]:
                progress.detail(f"round {own[0].context.round % 100 + 1}: {_describe(group[0], own)}")
        if not self._is_announced and self._left_s() >= _WORTH_ANNOUNCING_S:
            self._is_announced = True
            progress.say(f"this will take about {duration(self._left_s())} more, or longer if a verdict stays in doubt")

    def _left_s(self) -> float:
        left_s = self._spent_s / self._done * max(self._expected - self._done, 1)
        return left_s if self._deadline is None else min(left_s, max(self._deadline - time.monotonic(), 0))


def _name(case: Case, subject: str) -> str:
    environment = case.id.environment_title if case.environment.recipe else case.environment.label
    return ", ".join((subject, environment, *case.id.sources.values(), *counts_of(case.id), *case.id.setting))


def _describe(first: Case, ended: Sequence[Launch]) -> str:
    outcomes = Counter("cut short" if launch.cut_short else launch.outcome for launch in ended)
    if len(ended) > 1:
        tally = ", ".join(f"{count} {name}" for name, count in outcomes.items())
        return f"{_name(first, f'{len(ended)} cases of {first.workload.path.name}')}: {tally}"
    run_s = ended[0].run_s
    return f"{_name(first, first.id.label)}: {seconds(run_s) if run_s and 'ok' in outcomes else next(iter(outcomes))}"
