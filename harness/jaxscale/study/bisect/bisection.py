"""A bisection is a study of neighbouring releases. It asks about failures first, then about the largest steps."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from jaxscale.judge import thresholds
from jaxscale.judge.findings import not_yet_cleared, timing_findings
from jaxscale.judge.summary import ByCase, is_unsupported, summarise
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.launches import Cut
from jaxscale.model.verdicts import Verdict
from jaxscale.study.bisect.advice import advice_for
from jaxscale.study.bisect.blame import Blamer
from jaxscale.study.bisect.halving import CAVEAT, by_halving
from jaxscale.study.bisect.series import Series
from jaxscale.study.bisect.span import Span
from jaxscale.study.bisect.standings import Standing, standings_in
from jaxscale.study.study import Study, identity

_BLAME = ("package", "package_note", "tied_packages")


def search(
    study: Study, span: Span, tell: Callable[[Finding], None], *, halving: bool = False, blames: bool = True
) -> None:
    """`tell` gets each step as soon as it is confirmed. Without `blames`, no package is swapped."""
    bisection = _Bisection(study, span, tell, Blamer(study) if blames else lambda step: step, halving)
    study.explained = bisection.explained
    study.advice = Advice(None, None, span.skipped, (), span.axis.name, span.axis.parameter)  # if the budget runs out
    try:
        bisection.find_steps()
        study.advice = bisection.advise()
    finally:
        bisection.update_plan()


class _Bisection:
    def __init__(
        self,
        study: Study,
        span: Span,
        tell: Callable[[Finding], None],
        blame: Callable[[Finding], Finding],
        halving: bool,
    ) -> None:
        self._study, self._span, self._tell, self._blame, self._halving = study, span, tell, blame, halving
        lines = defaultdict(list)
        for case in study.cases:
            lines[span.axis.without(case)].append(case)
        self._series = {key: Series(span.axis, line, study) for key, line in lines.items()}
        self._steps: list[Comparison] = []  # between neighbours
        self._leaps: list[Comparison] = []  # between a release and the best one before it
        self._told: dict[object, Finding] = {}

    def find_steps(self) -> None:
        """The steps that are not large are asked together, so that they share launches."""
        every = self._series.values()
        if self._halving:
            chosen = [one for series in every for one in by_halving(series)]
        else:
            self._study.sample(self._span.plan.cases, 1, self._cut)
        self._ask_steps([one for series in every for one in _beside_failures(series)])
        if not self._halving:
            chosen = [one for series in every for one in _between_times(series)]
        gaps = {one: self._series_of(one.other).gap(*one.sides) for one in chosen}
        for one in sorted(gaps, key=gaps.__getitem__, reverse=True):
            if gaps[one] >= thresholds.HALVING_FOLLOWS:
                self._ask_steps([one])
        self._ask_steps(chosen)

    def advise(self) -> Advice:
        """Compare the newest release, and each candidate for the newest good one, with the best one before it."""
        steps = {one: verdicts_for([one], self._study.known) for one in self._steps}
        to_prove = {series.line[-1] for series in self._series.values()}
        while True:
            standings = self._standings(steps, to_prove)
            good = [release for release, standing in standings.items() if standing is Standing.GOOD]
            newest = [case for case in self._span.plan.cases if self._release(case.id) in good[-1:]]
            if to_prove.issuperset(case.id for case in newest):
                break
            to_prove.update(case.id for case in newest)
            self._study.sample(newest, 1, self._cut)
        self._tell_news()
        return advice_for(self._span, standings, self._unsupported(), self._study.conclusion().findings)

    def update_plan(self) -> None:
        """The conclusion is about the steps, and about each leap that does not just repeat the steps inside it."""
        known, asked = self._study.known, []
        for series in self._series.values():
            asked += _beside_failures(series)
            if not self._halving:  # also those that the budget has not reached
                asked += series.neighbours([case for case in series.line if not is_unsupported(known[case])])
        asked = list(dict.fromkeys([*asked, *self._steps]))
        for leap in sorted(self._leaps, key=lambda one: len(self._covered(one))):
            inside = [one for one in asked if self._covered(one) < self._covered(leap)]
            if leap not in asked and not _repeats(verdicts_for([leap], known), verdicts_for(inside, known)):
                asked.append(leap)
        asked = asked or [one for series in self._series.values() for one in series.neighbours(series.line)]
        plan = self._span.plan
        self._study.plan = Plan(plan.cases, tuple(asked), (*plan.warnings, CAVEAT) if self._halving else plan.warnings)

    def explained(self, step: Finding) -> Finding:
        blamed = self._told.get(identity(step), step)
        blame = {name: getattr(blamed, name) for name in _BLAME}
        step = replace(step, exact=self._is_exact(step), notes=self._span.axis.notes(step.case), **blame)
        return self._study.with_next_command(step)

    def _is_exact(self, step: Finding) -> bool:
        """Whether the change is known to lie between two releases that follow each other."""
        if not step.baseline:
            return True
        published, known = self._span.published, self._study.known
        if published.index(step.to) != published.index(step.from_) + 1:
            return False
        if not step.outcome:
            return True
        # A release that fails only sometimes may have neighbours that fail more rarely still.
        failing = known[step.case if step.kind == "failure" else step.baseline]
        comparison = self._series_of(step.case).between(step.baseline, step.case)
        return all(launch.failed for launch in failing) and not any(not_yet_cleared([comparison], known))

    def _ask_steps(self, batch: Sequence[Comparison]) -> None:
        """Earlier steps are asked again, so that any further pairs of theirs are interleaved too."""
        if fresh := [one for one in batch if one not in self._steps]:
            self._steps += fresh
            self._ask(self._steps)
            self._tell_news()

    def _ask_leap(self, leap: Comparison) -> list[Verdict]:
        if leap not in self._steps and leap not in self._leaps:
            self._leaps.append(leap)
            self._ask([leap])
        return verdicts_for([leap], self._study.known)

    def _ask(self, comparisons: Sequence[Comparison]) -> None:
        sides = {side for one in comparisons for side in one.sides}
        cases = tuple(case for case in self._span.plan.cases if case.id in sides)
        self._study.ask(Plan(cases, tuple(comparisons)), cut=self._cut)

    def _tell_news(self) -> None:
        self.update_plan()
        for step in sorted(self._study.conclusion().findings, key=lambda one: one.severity):
            if step.kind != "inconclusive" and identity(step) not in self._told:
                self._tell(step)
                self._told[identity(step)] = self._blame(step)

    def _standings(self, steps: dict[Comparison, list[Verdict]], to_prove: set[CaseId]) -> dict[str, Standing]:
        """Those of the releases that run, oldest first."""
        found: dict[str, Standing] = {}
        for series in self._series.values():
            for case, standing in standings_in(series, steps, to_prove, self._ask_leap).items():
                found[self._release(case)] = max(standing, found.get(self._release(case), standing))
        left_out = {*self._span.skipped, *self._unsupported()}
        return {release: found[release] for release in self._span.asked if release in found.keys() - left_out}

    def _unsupported(self) -> dict[str, str]:
        """Why each release that lacks something does not run. A benchmark that skips itself says nothing of it."""
        lacking = [summarise(each) for each in self._study.known.values() if is_unsupported(each)]
        return {
            self._release(one.id): one.detail or "" for one in lacking if not (one.failure and one.failure.is_a_skip)
        }

    def _covered(self, comparison: Comparison) -> set[CaseId]:
        line = self._series_of(comparison.other).line
        return set(line[line.index(comparison.baseline) : line.index(comparison.other) + 1])

    def _release(self, case: CaseId) -> str:
        return self._span.axis.typed(self._study.cases[case])

    def _series_of(self, case: CaseId) -> Series:
        return self._series[self._span.axis.without(case)]

    def _cut(self, case: CaseId, launches: ByCase) -> Cut | None:
        return self._series_of(case).cut(case, launches)


def _beside_failures(series: Series) -> list[Comparison]:
    return [one for one in series.neighbours(series.supported()) if any(map(series.fails, one.sides))]


def _between_times(series: Series) -> list[Comparison]:
    """A step may pass over releases that have no time, unless it would tell of a failure a second time."""
    adjacent = series.neighbours(series.supported())
    return [
        one for one in series.neighbours(series.timed()) if one in adjacent or not any(map(series.fails, one.sides))
    ]


def _repeats(leap: Sequence[Verdict], inside: Sequence[Verdict]) -> bool:
    """Whether a leap has findings, and the findings inside it make up most of each."""
    steps, found = timing_findings(inside), timing_findings(leap)

    def is_made_up(whole: Finding) -> bool:
        told = sum(math.log(one.ratio or 1) for one in steps if one.metric == whole.metric)
        size = math.log(whole.ratio or 1)
        return told * size >= thresholds.SHARE_THAT_CARRIES_A_STEP * size**2

    return bool(found) and all(map(is_made_up, found))
