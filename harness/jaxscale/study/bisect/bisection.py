"""Carry out the searches of a bisection together, the worst steps first."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.judge.conclusion import without_self_inflicted
from jaxscale.judge.findings import findings_for, timing_findings
from jaxscale.judge.summary import ByCase, by_case
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Plan
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Cut
from jaxscale.model.request import Request
from jaxscale.model.verdicts import Verdict
from jaxscale.study.bisect.bench import LiveBench
from jaxscale.study.bisect.blame import Blame, blame_a_version
from jaxscale.study.bisect.search import Search
from jaxscale.study.bisect.span import Span
from jaxscale.study.study import Study

_BLAME = ("package", "package_note", "tied_packages")


class Bisection:
    """A series is one case on every release, and its key is that case on none of them."""

    def __init__(self, span: Span, request: Request, study: Study, tell: Callable[[Finding], None]) -> None:
        self._axis, self._extras, self._study, self._tell = span.axis, span.extras, study, tell
        self._cases = {case.id: case for case in span.cases}
        series: dict[CaseId, dict[str, Case]] = defaultdict(dict)
        for case in span.cases:
            series[span.axis.without(case.id)][span.axis.typed(case)] = case
        self.known = by_case([])
        self.benches = {key: LiveBench(span.axis, each, self.known, study, request) for key, each in series.items()}
        self._searches = {key: Search(bench, span.published, list(bench.cases)) for key, bench in self.benches.items()}
        self.compared: list[Comparison] = []
        self._untimed: list[Finding] = []  # the steps in outcome and in answer
        self._told: dict[object, Finding] = {}
        self._blames: dict[object, Blame] = {}

    def search(self, *, halving: bool, blames: bool) -> None:
        """Failures, then each large step by its size, then all the rest together, so that they share launches."""
        if not halving:
            with self._learning():
                self._study.repeat(list(self._cases.values()), 1, self._cut)
        searches = self._searches.values()
        chosen = {search: search.by_halving() if halving else search.every_release() for search in searches}
        gaps = {one: gap for search in searches for one, gap in search.large_gaps(chosen[search]).items()}
        rest = [one for each in chosen.values() for one in each if one not in gaps]
        for batch in ([], *([one] for one in sorted(gaps, key=gaps.__getitem__, reverse=True)), rest):
            self._compare(batch)
            self._untimed = [step for search in searches for step in search.failure_steps()]
            for search in searches:
                self._untimed += search.answer_steps([one for one in chosen[search] if one in self.compared])
            fresh = [step for each in self.conclusions()[1].values() for step in each if _key(step) not in self._told]
            for step in sorted((one for one in fresh if one.kind != "inconclusive"), key=lambda one: one.severity):
                self._told[_key(step)] = step
                self._tell(step)
                if blames:
                    self._told[_key(step)] = self._blamed(step)

    def conclusions(self, *, out_of_time: bool = False) -> tuple[list[Verdict], dict[CaseId, list[Finding]]]:
        """The verdicts between neighbours, and each series' steps, as far as they are known."""
        verdicts, steps = [], {}
        for key, bench in self.benches.items():
            neighbours = (bench.comparison(*pair) for pair in itertools.pairwise(bench.cases))
            asked = dict.fromkeys(
                [*neighbours, *(one for one in self.compared if self._axis.without(one.other) == key)]
            )
            own = verdicts_for(asked, self.known)
            found = [*(step for step in self._untimed if self._axis.without(step.case) == key), *timing_findings(own)]
            if out_of_time and not any(step.outcome for step in found):  # failures were seen, but not yet placed
                seen = findings_for([case.id for case in bench.cases.values()], list(asked), self.known, [])
                found += (replace(step, exact=not step.baseline) for step in seen if step.outcome)
            steps[key] = list(
                map(self._annotated, self._searches[key].placed(without_self_inflicted(found, self.known)))
            )
            verdicts += own
        return verdicts, steps

    def _compare(self, batch: Sequence[Comparison]) -> None:
        """Earlier comparisons stay in the plan, so that any further pairs of theirs are interleaved too."""
        self.compared += batch
        sides = {side for one in self.compared for side in one.sides}
        plan = Plan(tuple(case for case in self._cases.values() if case.id in sides), tuple(self.compared))
        with self._learning():
            self._study.compare(plan, cut=self._cut, earlier=list(itertools.chain(*self.known.values())))

    @contextlib.contextmanager
    def _learning(self) -> Iterator[None]:
        """Add the launches of the stage inside to those known, even if the budget runs out in it."""
        try:
            yield
        finally:
            for launch in self._study.latest:
                self.known[launch.case].append(launch)

    def _cut(self, case: CaseId, fresh: ByCase) -> Cut | None:
        return self.benches[self._axis.without(case)].cut(case, fresh)

    def _blamed(self, step: Finding) -> Finding:
        if not step.baseline:
            return step
        sides = (step.baseline, step.case)
        if self._axis is not JAX:
            return blame_a_version(step, self._cases[step.baseline], self._cases[step.case], self.known)
        if sides not in self._blames:
            before, after = (self._cases[side] for side in sides)
            self._blames[sides] = Blame(before, after, self.known, self._extras, self._study)
        return self._blames[sides].assign(step)

    def _annotated(self, step: Finding) -> Finding:
        blamed = self._told.get(_key(step), step)
        return replace(step, notes=self._axis.notes(step.case), **{name: getattr(blamed, name) for name in _BLAME})


def _key(step: Finding) -> object:
    return step.kind, step.baseline, step.case, step.metric
