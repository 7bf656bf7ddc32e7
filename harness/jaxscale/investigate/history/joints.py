"""One machine's history, continued by the releases that other hardware measured beside their predecessors."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.investigate.history.archive import Archive
from jaxscale.investigate.history.series import Series
from jaxscale.judge.findings import outcome_findings
from jaxscale.judge.pairs import typical
from jaxscale.judge.summary import summarise
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Verdict

_FIELDS: dict[Metric, str] = {"run": "run_s", "first_call": "first_call_s", "memory": "memory", "value": "tracked"}


class History:
    """A continued case has its figures scaled in `series`, but every verdict is that of the machine which ran it."""

    def __init__(self, own: Archive, others: Sequence[Archive] = ()) -> None:
        self.series: Series = dict(own.series)
        self._own, self._others = own, others
        self._outcomes: dict[Comparison, list[Finding]] = {}
        self.joints: dict[CaseId, Archive] = {}
        successors = defaultdict(list)
        for archive in others:
            for before, after in (pair for line in _release_lines(archive.series) for pair in itertools.pairwise(line)):
                successors[before].append((archive, after))
        for last in (line[-1] for line in _release_lines(own.series)) if successors else ():
            while joint := next((one for one in successors[last] if self._may_join(last, *one)), None):
                last = self._join(last, *joint)

    @property
    def reported(self) -> list[Finding]:
        """The runs' findings, oldest first."""
        return [one for each in (self._own, *self._others) for one in each.reported if self._home(one.case) is each]

    def judged_in_runs(self) -> Iterator[Verdict]:
        archives = (self._own, *self._others)
        return (one for each in archives for one in each.judged_in_runs() if self._home(one.case) is each)

    def verdicts(self, comparison: Comparison) -> list[Verdict]:
        return self._home(comparison.other).verdicts(comparison)

    def outcomes(self, comparison: Comparison) -> list[Finding]:
        if comparison not in self._outcomes:
            self._outcomes[comparison] = _outcomes_in(self._home(comparison.other), comparison)
        return self._outcomes[comparison]

    def _home(self, case: CaseId) -> Archive:
        return self.joints.get(case, self._own)

    def _may_join(self, last: CaseId, archive: Archive, following: CaseId) -> bool:
        """Hardware on which the predecessor ends otherwise can show a new failure, and nothing else."""
        step = JAX.between(last, following)
        ends_alike = summarise(archive.series[last]).outcome == summarise(self.series[last]).outcome
        breaks = any(one.kind == "failure" for one in _outcomes_in(archive, step))
        is_beside = all(one.alternated for one in archive.verdicts(step) if one.ratio)
        return (ends_alike or breaks) and is_beside and last.version == following.version

    def _join(self, last: CaseId, archive: Archive, following: CaseId) -> CaseId:
        launches, factors = archive.series[following], {}
        for verdict in archive.verdicts(JAX.between(last, following)):
            level, own = typical(self.series[last], verdict.metric), typical(launches, verdict.metric)
            if verdict.ratio and level and own:
                factors[verdict.metric] = level * verdict.ratio / own
        self.series[following], self.joints[following] = [_scaled(one, factors) for one in launches], archive
        return following


def _release_lines(series: Series) -> list[list[CaseId]]:
    lines = defaultdict(list)
    for case in (one for one in series if one.recipe):
        lines[JAX.track(case), replace(JAX.without(case), version="")].append(case)
    return [sorted(line, key=JAX.position) for line in lines.values()]


def _outcomes_in(archive: Archive, comparison: Comparison) -> list[Finding]:
    sides = {side: archive.series.get(side, []) for side in comparison.sides}
    return outcome_findings(comparison, defaultdict(list, sides))


def _scaled(launch: Launch, factors: dict[Metric, float]) -> Launch:
    """A figure without a factor is dropped, since it cannot stand beside this history's."""
    figures: dict[str, Any] = {
        field: value * factors[metric] if metric in factors and (value := launch.value(metric)) else None
        for metric, field in _FIELDS.items()
    }
    return replace(launch, **figures)
