"""A study: cases, the comparisons between them, and one conclusion."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from jaxscale.axes import axis_of
from jaxscale.axes.commands import published_command
from jaxscale.judge.conclusion import conclude
from jaxscale.judge.schedule import Effort, cut_for, due, likely_rounds
from jaxscale.judge.summary import ByCase, by_case, is_final, is_unsupported
from jaxscale.judge.thresholds import FINE_THRESHOLD
from jaxscale.measure.grouping import Link
from jaxscale.measure.meter import OutOfTime
from jaxscale.measure.sweep import CutRule, Sweeper
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch
from jaxscale.model.results import Result
from jaxscale.model.verdicts import Verdict

_Conclusion = TypeVar("_Conclusion", Finding, Verdict)
AS_NEEDED = Effort()


class Study:
    def __init__(self, sweeper: Sweeper) -> None:
        self._sweeper, self.meter = sweeper, sweeper.meter

    @property
    def latest(self) -> list[Launch]:
        return self._sweeper.latest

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
        self._sweeper.is_fine |= any(one.threshold and one.threshold < FINE_THRESHOLD for one in plan.comparisons)
        # A change is the finer question, so its sides come first where not all can be alive together.
        asked = sorted(plan.comparisons, key=lambda one: one.axis.question != "change")
        return self._sweeper.sweep(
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

        return self._sweeper.sweep(cases, links, rounds, wanted, cut)

    def finish(self, result: Result) -> None:
        """End the run with its conclusions, in the form that may be published."""
        findings = [_published(one) for one in result.findings if one.where or one.package or _is_worth_storing(one)]
        findings = [
            replace(one, command=one.command and published_command("explain", one), traces=()) for one in findings
        ]
        self._sweeper.recorder.finish(
            findings, [_published(verdict) for verdict in filter(_is_worth_storing, result.verdicts)]
        )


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
