"""One machine's history, continued by the releases that other hardware measured beside one that it has."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.judge.findings import outcome_findings
from jaxscale.judge.pairs import typical
from jaxscale.judge.summary import summarise
from jaxscale.ledger.archive import Archive, Sides
from jaxscale.ledger.series import Series
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Verdict

FIELDS: dict[Metric, str] = {"run": "run_s", "first_call": "first_call_s", "memory": "memory", "value": "tracked"}


class History:
    """A joined case has its figures scaled in `series`, but every verdict is that of the machine which ran it."""

    def __init__(self, own: Archive, others: Sequence[Archive] = ()) -> None:
        self.series: Series = dict(own.series)
        self.own, self._others = own, others
        self.joints: dict[CaseId, Archive] = {}
        neighbours = [(archive, pair) for archive in others for pair in _neighbouring_releases(archive.series)]
        self._continue_lines(neighbours)
        self._continue_lines([(archive, (later, earlier)) for archive, (earlier, later) in neighbours])

    @property
    def reported(self) -> list[Finding]:
        """The runs' findings, oldest first."""
        archives = (self.own, *self._others)
        return [one for each in archives for one in each.reported if self.home(one.baseline, one.case) is each]

    def judged_in_runs(self) -> Iterator[Verdict]:
        archives = (self.own, *self._others)
        return (one for each in archives for one in each.judged_in_runs() if self.home(one.baseline, one.case) is each)

    def verdicts(self, comparison: Comparison) -> list[Verdict]:
        return self.home(*comparison.sides).verdicts(comparison)

    def outcomes(self, comparison: Comparison) -> list[Finding]:
        """A failure, a recovery or a changed answer: on one machine, where one has both cases."""
        home = self.home(*comparison.sides)
        return _outcomes_in(home if all(side in home.series for side in comparison.sides) else self, comparison)

    def home(self, baseline: CaseId | None, case: CaseId) -> Archive:
        """The archive whose verdict on two cases counts."""
        home = self.joints.get(case, self.own)
        if baseline in self.joints and baseline not in home.series and case in self.joints[baseline].series:
            return self.joints[baseline]
        return home

    def _continue_lines(self, steps: Sequence[tuple[Archive, Sides]]) -> None:
        """From each case that the history has, take the steps that lead to one that it lacks."""
        leading_from = defaultdict(list)
        for archive, (start, end) in steps:
            leading_from[start].append((archive, end))
        for last in [case for case in self.series if case in leading_from]:
            last_timed = last
            while step := next((one for one in leading_from[last] if self._may_join(last, *one)), None):
                archive, last = step
                self.series[last], self.joints[last] = self._in_this_historys_terms(last, archive, last_timed), archive
                last_timed = last if typical(self.series[last], "run") else last_timed

    def _may_join(self, known: CaseId, archive: Archive, added: CaseId) -> bool:
        """Hardware on which the known release ends otherwise can show a failure of the added one, and nothing else."""
        if added in self.series or known.version != added.version:
            return False
        ends_alike = summarise(archive.series[known]).outcome == summarise(self.series[known]).outcome
        breaks = any(one.kind == "failure" for one in _outcomes_in(archive, JAX.between(known, added)))
        is_beside = all(one.alternated for one in archive.verdicts(_upgrade(known, added)) if one.ratio)
        return (ends_alike or breaks) and is_beside

    def _in_this_historys_terms(self, added: CaseId, archive: Archive, known: CaseId) -> list[Launch]:
        launches, factors = archive.series[added], {}
        for verdict in archive.verdicts(_upgrade(known, added)):
            level, own = typical(self.series[known], verdict.metric), typical(launches, verdict.metric)
            if verdict.ratio and level and own:
                ratio = verdict.ratio if verdict.case == added else 1 / verdict.ratio
                factors[verdict.metric] = level * ratio / own
        return [_scaled(one, factors) for one in launches]


def _neighbouring_releases(series: Series) -> list[Sides]:
    lines = defaultdict(list)
    for case in (one for one in series if one.recipe):
        lines[JAX.track(case), replace(JAX.without(case), version="")].append(case)
    return [pair for line in lines.values() for pair in itertools.pairwise(sorted(line, key=JAX.position))]


def _upgrade(one: CaseId, other: CaseId) -> Comparison:
    earlier, later = sorted((one, other), key=JAX.position)
    return JAX.between(earlier, later)


def _outcomes_in(archive: Archive | History, comparison: Comparison) -> list[Finding]:
    sides = {side: archive.series.get(side, []) for side in comparison.sides}
    return outcome_findings(comparison, defaultdict(list, sides))


def _scaled(launch: Launch, factors: dict[Metric, float]) -> Launch:
    """A figure without a factor is dropped, since it cannot stand beside this history's."""
    figures: dict[str, Any] = {
        field: value * factors[metric] if metric in factors and (value := launch.value(metric)) else None
        for metric, field in FIELDS.items()
    }
    return replace(launch, cpu_s=None, **figures)
