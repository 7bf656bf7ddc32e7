"""One case on every release of a bisection."""

import itertools
from collections.abc import Sequence

from jaxscale.axes.axis import History
from jaxscale.judge import screening
from jaxscale.judge.findings import answer_findings
from jaxscale.judge.pairs import ran
from jaxscale.judge.schedule import cut_beside
from jaxscale.judge.summary import ByCase, is_cut, is_unsupported
from jaxscale.measure.planning import as_asked
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Cut, Launch
from jaxscale.study.study import Study


class Series:
    """`line` holds the case on each release, oldest first."""

    def __init__(self, axis: History, line: list[CaseId], study: Study) -> None:
        self._axis, self.line, self._study, self.known = axis, line, study, study.known

    def between(self, before: CaseId, after: CaseId) -> Comparison:
        return as_asked(self._axis.between(before, after), self._study.request)

    def neighbours(self, cases: Sequence[CaseId]) -> list[Comparison]:
        return [self.between(*pair) for pair in itertools.pairwise(cases)]

    def sampled(self, case: CaseId, count: int) -> Sequence[Launch]:
        """The launches of a case, once it has so many or needs no more."""
        self._study.sample([self._study.cases[case]], count, self.cut)
        return self.known[case]

    def supported(self) -> list[CaseId]:
        """Those that have been launched, and do not lack what the program needs."""
        return [case for case in self.line if self.known[case] and not is_unsupported(self.known[case])]

    def timed(self) -> list[CaseId]:
        return [case for case in self.line if ran(self.known[case]) or is_cut(self.known[case])]

    def fails(self, case: CaseId) -> bool:
        return any(launch.failed for launch in self.known[case])

    def gap(self, before: CaseId, after: CaseId) -> float:
        """How far apart the two seem to be, from the launches so far."""
        return screening.gap(self.between(before, after), self.known[before], self.known[after])

    def changes_answer(self, before: CaseId, after: CaseId) -> bool:
        return bool(answer_findings(self.between(before, after), self.known[before], self.known[after]))

    def cut(self, case: CaseId, launches: ByCase) -> Cut | None:
        """A launch may be cut short once it is far slower than the nearest releases that ran."""
        index, nearest = self.line.index(case), []
        for side in (self.line[index::-1], self.line[index:]):
            nearest += next(filter(None, (ran(launches[at]) for at in side)), [])
        return cut_beside(self.between(nearest[0].case, case), nearest) if nearest else None
