"""Launch one case on whichever releases or commits the search asks for."""

from collections.abc import Sequence

from jaxscale.axes.axis import History
from jaxscale.judge.pairs import ran
from jaxscale.judge.schedule import cut_beside
from jaxscale.judge.summary import ByCase, is_unsupported
from jaxscale.measure.planning import as_asked
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Cut, Launch
from jaxscale.model.request import Request
from jaxscale.study.study import Study


class LiveBench:
    """`cases` are by release, in order. `known` gains every launch that is made."""

    def __init__(self, axis: History, cases: dict[str, Case], known: ByCase, study: Study, request: Request) -> None:
        self._axis = axis
        self.cases, self._known, self._study, self._request = cases, known, study, request

    def launches(self, release: str, count: int) -> Sequence[Launch]:
        case = self.cases[release]
        known = self._known[case.id]
        while len(known) < count and not is_unsupported(known) and not any(launch.compiled for launch in known):
            known += self._study.repeat([case], 1, self.cut)[case.id]
        return known

    def comparison(self, before: str, after: str) -> Comparison:
        return self._between(self.cases[before].id, self.cases[after].id)

    def cut(self, case: CaseId, fresh: ByCase) -> Cut | None:
        """A launch may be cut short once it is far slower than the nearest releases that ran."""
        line = [one.id for one in self.cases.values()]
        index, nearest = line.index(case), []
        for side in (line[index::-1], line[index:]):
            nearest += next(filter(None, (ran([*self._known[at], *fresh[at]]) for at in side)), [])
        return cut_beside(self._between(nearest[0].case, case), nearest) if nearest else None

    def _between(self, before: CaseId, after: CaseId) -> Comparison:
        return as_asked(self._axis.between(before, after), self._request)
