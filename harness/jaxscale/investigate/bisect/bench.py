"""Launch one case on whichever releases the search asks for."""

from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.judge.cases import ByCase, is_cut
from jaxscale.judge.findings import compare
from jaxscale.judge.schedule import cut_beside
from jaxscale.measure.sweep import Stages
from jaxscale.model.cases import Case, CaseId, Comparison, Plan
from jaxscale.model.findings import Finding, Kind
from jaxscale.model.launches import Cut, Launch

_OPPOSITE: dict[Kind, Kind] = {"regression": "improvement", "improvement": "regression"}


class LiveBench:
    """`cases` are by release, in order. `known` gains every launch that is made."""

    def __init__(self, cases: dict[str, Case], known: ByCase, stages: Stages) -> None:
        self.cases, self._known, self._stages = cases, known, stages

    def launches(self, release: str, count: int) -> Sequence[Launch]:
        case = self.cases[release]
        known = self._known[case.id]
        while len(known) < count and not any(one.outcome == "unsupported" for one in known):
            known += self._stages.repeat([case], 1, self.cut)[case.id]
        return known

    def cut(self, case: CaseId, fresh: ByCase) -> Cut | None:
        """A launch may be cut short once it is far slower than the nearest releases that ran."""
        line = [one.id for one in self.cases.values()]
        index, nearest = line.index(case), []
        for side in (line[index::-1], line[index:]):
            ran = ([one for one in (*self._known[at], *fresh[at]) if one.outcome == "ok"] for at in side)
            nearest += next(filter(None, ran), [])
        return cut_beside(nearest) if nearest else None

    def confirm(self, before: str, after: str) -> Sequence[Finding]:
        # Only the second of two cases can be cut short, so a recovery from a cut is judged backwards.
        backwards = is_cut(self._known[self.cases[before].id])
        names = (after, before) if backwards else (before, after)
        first, second = (self.cases[release] for release in names)
        comparison = Comparison("jax", first.id, second.id, *names)
        fresh = self._stages.judge(Plan((first, second), (comparison,)))
        for case in (first, second):
            self._known[case.id] += fresh[case.id]
        found = compare(comparison, fresh)
        return [_turned(finding) for finding in found if finding.metric] if backwards else found


def _turned(step: Finding) -> Finding:
    assert step.ratio and step.interval and step.baseline
    return replace(
        step,
        kind=_OPPOSITE.get(step.kind, step.kind),
        from_=step.to,
        to=step.from_,
        case=step.baseline,
        baseline=step.case,
        ratio=1 / step.ratio,
        interval=(1 / step.interval[1], 1 / step.interval[0]),
    )
