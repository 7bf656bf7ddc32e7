"""One source's stored runs, and the verdict that stands on any comparison between their cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from jaxscale.judge.allowance import judged_metrics, policy_for
from jaxscale.judge.pairs import typical
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.ledger.series import Series, Source, as_measured, by_source, worth
from jaxscale.model.cases import CaseId, Metric
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Diagnosis, Finding
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Verdict
from jaxscale.store.runs import Run

Sides = tuple[CaseId, CaseId]
_Conclusion = TypeVar("_Conclusion", Finding, Verdict)


class Archive:
    """`series` holds the launches that stand for each case, and `reported` the runs' findings, oldest first."""

    def __init__(self, runs: Sequence[Run] = ()) -> None:
        self.series: Series = {}
        self.reported: list[Finding] = []
        self.diagnoses: dict[CaseId, Diagnosis] = {}  # the newest of each case
        self.last_asked: Verdict | None = None  # the first of the newest run, if that compared anything
        self._launches: dict[CaseId, dict[int, list[Launch]]] = defaultdict(dict)
        self._stored: dict[Sides, dict[int, list[Verdict]]] = defaultdict(lambda: defaultdict(list))
        self._standing: dict[Comparison, list[Verdict]] = {}
        for index, run in enumerate(runs):
            renamed = {}
            for case, launches in by_case(run.launches).items():
                name = renamed[case] = as_measured(launches[0])
                self._launches[name][index] = launches
                if case.is_history and worth(launches) >= worth(self.series.get(name, launches)):
                    self.series[name] = launches
            self.reported += (_renamed(finding, renamed) for finding in run.findings)
            self.diagnoses |= {renamed[one.case]: replace(one, case=renamed[one.case]) for one in run.diagnoses}
            self.last_asked = next(iter(run.verdicts), None)
            for verdict in (_renamed(verdict, renamed) for verdict in run.verdicts):
                self._stored[verdict.baseline, verdict.case][index].append(verdict)

    def judged_in_runs(self) -> Iterator[Verdict]:
        """One verdict of every comparison that some run has made."""
        return (by_run[max(by_run)][0] for by_run in self._stored.values())

    def verdicts_of_runs(self) -> Iterator[Verdict]:
        """Of every comparison, all that the newest run to make it has stored."""
        return (one for by_run in self._stored.values() for one in by_run[max(by_run)])

    def ran_together(self, first: CaseId, second: CaseId) -> bool:
        return not self._launches.get(first, {}).keys().isdisjoint(self._launches.get(second, ()))

    def verdicts(self, comparison: Comparison) -> list[Verdict]:
        """For each metric, the newest verdict that decides it, or else the best evidence there is."""
        if comparison not in self._standing:
            heard: dict[Metric, list[Verdict]] = defaultdict(list)
            for verdict in self._newest_first(comparison):
                heard[verdict.metric].append(verdict)
            self._standing[comparison] = [_standing(each) for each in heard.values()]
        return self._standing[comparison]

    def _newest_first(self, comparison: Comparison) -> Iterator[Verdict]:
        """A run's own verdicts, or the judge's on its launches. Those of separate runs come last."""
        baseline, other = (self._launches.get(side, {}) for side in comparison.sides)
        threshold = policy_for(comparison).threshold
        for index in sorted(baseline.keys() & other.keys(), reverse=True):
            stored = {
                one.metric: _with_figures(one, baseline[index])
                for one in self._stored.get(comparison.sides, {}).get(index, [])
                if _answers(one, comparison.threshold, threshold)
            }
            yield from (stored[metric] for metric in comparison.metrics if metric in stored)
            if not stored.keys() >= set(judged_metrics(comparison)):
                launches = defaultdict(list, {comparison.baseline: baseline[index], comparison.other: other[index]})
                yield from (one for one in verdicts_for([comparison], launches) if one.metric not in stored)
        shown = {side: self.series[side] for side in comparison.sides if side in self.series}
        are_one_run = any(shown == {comparison.baseline: baseline[i], comparison.other: other.get(i)} for i in baseline)
        if not are_one_run:
            yield from verdicts_for([comparison], defaultdict(list, shown), alternated=False)


def archives_of(runs: Sequence[Run]) -> dict[Source, Archive]:
    """Those with the most cases come first."""
    parts = defaultdict(list)
    for run in runs:
        for source, launches in by_source(run.launches).items():
            cases = {launch.case for launch in launches}
            findings = [finding for finding in run.findings if finding.case in cases]
            verdicts = [verdict for verdict in run.verdicts if verdict.case in cases]
            diagnoses = [diagnosis for diagnosis in run.diagnoses if diagnosis.case in cases]
            parts[source].append(Run(run.id, run.command, launches, findings, verdicts, diagnoses))
    archives = [(source, archive) for source, own in parts.items() if (archive := Archive(own)).series]
    return dict(sorted(archives, key=lambda item: -len(item[1].series)))


def _with_figures(stored: Verdict, baseline: Sequence[Launch]) -> Verdict:
    """The oldest results hold a ratio without its two figures."""
    before = stored.ratio and stored.before is None and typical(baseline, stored.metric)
    return replace(stored, before=before, after=before * stored.ratio) if before and stored.ratio else stored


def _answers(stored: Verdict, asked: float | None, in_force: float) -> bool:
    """Unless a threshold is asked for, what a run has decided at a finer one stands."""
    if not stored.conditions:
        return asked is None
    is_finer = asked is None and stored.is_decided and stored.conditions.threshold < in_force
    return is_finer or stored.conditions.threshold == in_force


def _standing(newest_first: Sequence[Verdict]) -> Verdict:
    """A later doubt unsettles `same`, and only a later decision replaces `changed`."""
    doubt = None
    for verdict in newest_first:
        if verdict.is_decided:
            return doubt if doubt and verdict.state == "same" else verdict
        if doubt is None and verdict.suspect:
            doubt = verdict
    return doubt or newest_first[0]


def _renamed(conclusion: _Conclusion, names: dict[CaseId, CaseId]) -> _Conclusion:
    baseline = conclusion.baseline and names.get(conclusion.baseline, conclusion.baseline)
    return replace(conclusion, case=names.get(conclusion.case, conclusion.case), baseline=baseline)
