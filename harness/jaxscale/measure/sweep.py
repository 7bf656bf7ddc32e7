"""Launch cases in rounds until the judge needs no more, storing each launch as it ends."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from jaxscale.axes import axis_of
from jaxscale.axes.commands import published_command
from jaxscale.judge.conclusion import conclude
from jaxscale.judge.pairs import ran
from jaxscale.judge.schedule import Effort, cut_for, due, likely_rounds
from jaxscale.judge.summary import ByCase, by_case, is_final, is_unsupported
from jaxscale.judge.thresholds import FINE_THRESHOLD
from jaxscale.measure.footprint import Footprint
from jaxscale.measure.grouping import Group, Link, groups_of, parties_of
from jaxscale.measure.interleaving import Interleaving
from jaxscale.measure.launch.party import PartyReport
from jaxscale.measure.launch.supervise import Orders
from jaxscale.measure.launching import PROCESSES, Launching
from jaxscale.measure.meter import Meter, OutOfTime
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Plan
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

    def __init__(
        self,
        recorder: Recorder,
        footprint: Footprint | None = None,
        meter: Meter | None = None,
        machine: Launching = PROCESSES,
    ) -> None:
        self._machine = machine
        self._recorder, self._footprint, self.meter = recorder, footprint, meter or Meter()
        self._first_round = -_ROUNDS_PER_STAGE
        self._launched = {one.case for one in recorder.run.launches}
        self._is_fine = False
        self._interleaving = Interleaving(machine.why_not_interleaved)

    @property
    def run(self) -> Run:
        return self._recorder.run

    @property
    def latest(self) -> list[Launch]:
        """The launches of the latest stage."""
        return [one for one in self.run.launches if 0 <= one.context.round - self._first_round < _ROUNDS_PER_STAGE]

    def compare(
        self,
        plan: Plan,
        effort: Effort = AS_NEEDED,
        cut: CutRule | None = None,
        earlier: Sequence[Launch] = (),
        links: Sequence[Link] = (),
    ) -> ByCase:
        """Launch until the judge is satisfied with every comparison, counting and returning `earlier` launches too.

        The sides of each comparison are interleaved, and so are those of any further `links`.
        """
        ids = [case.id for case in plan.cases]
        self._is_fine |= any(one.threshold and one.threshold < FINE_THRESHOLD for one in plan.comparisons)
        # A change is the finer question, so its sides come first where not all can be alive together.
        asked = sorted(plan.comparisons, key=lambda one: one.axis.question != "change")
        return self._sweep(
            plan.cases,
            [*(link for one in asked for link in _links_of(one)), *links],
            likely_rounds(plan.comparisons, effort),
            lambda launches: due(ids, plan.comparisons, launches, effort),
            cut or (lambda case, launches: cut_for(case, plan.comparisons, launches)),
            earlier,
        )

    def past_broken_baselines(self, plan: Plan) -> Plan:
        """The plan with the next commit or version as the baseline, wherever the first does not import."""
        while crowded := [group for group in _by_baseline(plan.comparisons) if len(group) > 1]:
            baselines = {group[0].baseline for group in crowded}
            try:
                known = self.repeat([case for case in plan.cases if case.id in baselines], 1)
            except OutOfTime:
                break
            moved = {
                one: replace(one, baseline=first.other, start=first.end)
                for first, *rest in crowded
                for one in rest
                if is_unsupported(known[first.baseline])
            }
            if not moved:
                break
            plan = replace(plan, comparisons=tuple(moved.get(one, one) for one in plan.comparisons))
        return plan

    def conclude(self, plan: Plan, effort: Effort = AS_NEEDED) -> tuple[Result, ByCase]:
        """A run's first stage with its result, which is what is known so far if the budget runs out."""
        try:
            launches = self.compare(plan, effort)
        except OutOfTime:
            launches = by_case(self.latest)
            return conclude(plan, launches, out_of_time=True), launches
        return conclude(plan, launches), launches

    def repeat(
        self, cases: Sequence[Case], rounds: int, cut: CutRule = lambda *_: None, links: Sequence[Link] = ()
    ) -> ByCase:
        """Launch every case so many times, or until it has settled on a failure."""

        def wanted(launches: ByCase) -> set[CaseId]:
            return {case.id for case in cases if len(launches[case.id]) < rounds and not is_final(launches[case.id])}

        return self._sweep(cases, links, rounds, wanted, cut)

    def finish(self, result: Result) -> None:
        """End the run with its conclusions, in the form that may be published."""
        findings = [_published(one) for one in result.findings if one.where or one.package or _is_worth_storing(one)]
        findings = [
            replace(one, command=one.command and published_command("explain", one), traces=()) for one in findings
        ]
        self._recorder.finish(findings, [_published(verdict) for verdict in filter(_is_worth_storing, result.verdicts)])

    def _sweep(
        self,
        cases: Sequence[Case],
        links: Sequence[Link],
        likely: int,
        wanted_after: Callable[[ByCase], set[CaseId]],
        cut: CutRule,
        earlier: Sequence[Launch] = (),
    ) -> ByCase:
        self._first_round += _ROUNDS_PER_STAGE
        first = self._first_round

        def before_round(stop: int) -> ByCase:
            return by_case([*earlier, *(one for one in self.latest if one.context.round < stop)])

        number = first
        while number < first + _ROUNDS_PER_STAGE and (wanted := wanted_after(known := before_round(number))):
            for done in (one for one in self.latest if one.context.round == number):  # before an interruption
                wanted.discard(done.case)
                known[done.case].append(done)
            groups = groups_of([case for case in cases if case.id in wanted], known, number)
            self.meter.expect(len(groups) * max(likely - (number - first), 1))
            for party in parties_of(groups, links, known, self._interleaving.may_join if links else lambda case: False):
                self._launch(party, number, known, cut)
            number += 1
        return before_round(number)

    def _launch(self, party: list[Group], number: int, known: ByCase, cut: CutRule) -> None:
        """A failure costs only its own case: the rest are launched again without it. `known` gains the launches."""
        ended: list[Launch] = []

        def keep(launches: list[Launch]) -> None:
            ended.extend(launches)
            self._launched.update(one.case for one in launches)
            self._recorder.add(launches)
            for one in launches:
                known[one.case].append(one)

        def cut_beside(case: CaseId, under_way: Sequence[Launch]) -> Cut | None:
            launches = known.copy()
            launches.update({one.case: [*known[one.case], one] for one in under_way})
            return cut(case, launches)

        self.meter.check_budget()
        cases, began = [case for group in party for case in group], time.monotonic()
        footprint = self._footprint if self._footprint and self._footprint.watches(cases, self._launched) else None
        orders = Orders(number, cut_beside, self.meter.tick, footprint, self._is_fine)
        report = PartyReport(None, [])
        if len(party) == 1:
            self._machine.launch(party[0], keep, orders)
        else:
            known_to_fit = all(ran(known[case.id]) for case in cases)
            report = self._machine.launch_together(party, keep, orders, known_to_fit=known_to_fit)
        self.meter.launched(party, ended, time.monotonic() - began)
        for group in party:
            if left := [case for case in group if case.id not in {one.case for one in ended}]:
                self._launch([left], number, known, cut)
        if len(party) > 1:
            repeat = partial(self._machine.launch_together, party, lambda _: None, orders, known_to_fit=known_to_fit)
            for failure in self._interleaving.own_failures(cases[0], report, known, repeat):
                keep([failure])


def _by_baseline(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    groups = defaultdict(list)
    for one in comparisons:
        if one.axis.skips_broken_values:
            groups[one.axis, one.baseline].append(one)
    return list(groups.values())


def _links_of(comparison: Comparison) -> list[Link]:
    return list(itertools.pairwise(comparison.cases))


def _is_worth_storing(conclusion: Finding | Verdict) -> bool:
    """The atlas's follow from its exact figures, and would take twice their room in a history that is kept in git."""
    return not (conclusion.case.family and conclusion.case.is_compile_only)


def _published(conclusion: _Conclusion) -> _Conclusion:
    """Without the values as they were typed, which may be paths."""
    axis, baseline = axis_of(conclusion), conclusion.baseline or conclusion.case
    return replace(conclusion, from_=axis.stored(baseline), to=axis.stored(conclusion.case))
