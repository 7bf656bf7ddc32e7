"""The findings that the page announces: those that runs reported, and those that no one run was there to see."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.investigate.history.series import Series
from jaxscale.judge import rule
from jaxscale.judge.cases import ByCase, by_case, is_settled
from jaxscale.judge.findings import compare, failure_finding, finding_of
from jaxscale.judge.timing import matters
from jaxscale.model.cases import COUNT_AXES, CaseId, Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import METRICS, Launch
from jaxscale.store.runs import Run

_BEYOND_DRIFT = 1.5  # for launches that did not alternate


class Announced(Struct, frozen=True):
    finding: Finding
    confirmed: bool


class _Stored:
    """Where to find the launches behind a comparison."""

    def __init__(self, runs: Sequence[Run], shown: dict[CaseId, Series]) -> None:
        self._runs, self._shown = runs, shown
        self._in_runs: dict[CaseId, dict[int, list[Launch]]] = defaultdict(dict)
        for index, run in enumerate(runs):
            for case, launches in by_case(run.launches).items():
                self._in_runs[case][index] = launches

    def together(self, comparison: Comparison) -> tuple[Run | None, ByCase]:
        """The newest run that alternated both cases, preferring one with enough pairs to screen; else `apart`."""
        baseline, other = self._in_runs[comparison.baseline], self._in_runs[comparison.other]
        shared = [index for index in other if index in baseline and len(other[index]) >= 2]
        if not shared:
            return None, self.apart(comparison)
        best = max(shared, key=lambda index: (min(len(other[index]), rule.SCREENING_PAIRS), index))
        return self._runs[best], by_case(baseline[best] + other[best])

    def apart(self, comparison: Comparison) -> ByCase:
        """The launches that the page shows for each case, whichever runs made them."""
        return by_case(self._shown[comparison.baseline].launches + self._shown[comparison.other].launches)


def announce(
    runs: Sequence[Run], rows: Sequence[Sequence[tuple[CaseId, Series]]], scaling: Iterable[Comparison]
) -> list[Announced]:
    """Each row is one case's series in the order of the releases."""
    reported, shown = _reported(runs), {case: series for row in rows for case, series in row}
    stored = _Stored(runs, shown)
    found: dict[object, Announced] = {}
    for row in rows:
        for case, series in row:
            if any(launch.failed for launch in series.launches):
                alone = Comparison("jax", case, case, case.environment, case.environment)
                found[case] = Announced(failure_finding("failure", alone, series.launches), True)
        for comparison in _neighbours(row):
            found |= {_key(one.finding): one for one in _between_releases(comparison, stored)}
    # An interrupted run reports nothing, and neither do counts that were measured by separate commands.
    spoken_for = {(finding.case, finding.axis) for finding in reported.values() if finding.metric}
    for comparison in scaling:
        if (comparison.other, comparison.axis) not in spoken_for:
            found |= {_key(one.finding): one for one in _along_count(comparison, stored)}
    for key, finding in reported.items():
        # The history knows on which release a failing case was last fine, which a run of that case alone does not.
        adds_to_failure = key in found and (finding.baseline or finding.causes or finding.tried)
        if finding.case in shown and (finding.kind != "failure" or adds_to_failure):
            found[key] = Announced(finding, finding.kind != "inconclusive")
    return sorted(found.values(), key=lambda one: (one.finding.severity[0], not one.confirmed, one.finding.severity[1]))


def _key(finding: Finding) -> object:
    if finding.kind == "failure":
        return finding.case
    return finding.case, finding.baseline, finding.metric or finding.kind


def _reported(runs: Sequence[Run]) -> dict[object, Finding]:
    """A later run that judged the same two cases replaces an earlier one's finding, but keeps its explanation."""
    reported: dict[object, Finding] = {}
    on_case: dict[CaseId, set[object]] = defaultdict(set)
    for run in (run for run in runs if run.finished):
        fresh = {_key(finding): finding for finding in run.findings}
        judged = {
            case
            for case, launches in by_case(run.launches).items()
            if len(launches) >= rule.SCREENING_PAIRS or is_settled(launches)
        }
        for key in {key for case in judged for key in on_case[case]} - set(fresh):
            old = reported.get(key)
            if old and old.baseline in judged and (run.command != "asv" or old.axis in COUNT_AXES):
                del reported[key]
        for key, finding in fresh.items():
            old = reported.get(key)
            if old and finding.kind == "inconclusive" and finding.pairs < old.pairs + rule.SCREENING_PAIRS:
                continue
            if old and old.kind == finding.kind:
                kept = ("cause", "causes", "cures", "tried", "ruled_out", "package", "package_note", "notes")
                finding = replace(finding, **{name: getattr(finding, name) or getattr(old, name) for name in kept})
            reported[key] = finding
            on_case[finding.case].add(key)
    return reported


def release_lines(row: Sequence[tuple[CaseId, Series]]) -> list[list[CaseId]]:
    """A case on the releases that support it. Each set of added packages has a line of its own."""
    lines = defaultdict(list)
    for case, series in row:
        release, _, extras = case.environment.partition(" ")
        if release[:1].isdigit() and series.launches[0].outcome != "unsupported":
            lines[extras].append(case)
    return list(lines.values())


def _neighbours(row: Sequence[tuple[CaseId, Series]]) -> list[Comparison]:
    return [
        Comparison("jax", before, after, before.environment, after.environment)
        for line in release_lines(row)
        for before, after in itertools.pairwise(line)
        if before.version == after.version
    ]


def _along_count(comparison: Comparison, stored: _Stored) -> list[Announced]:
    run, launches = stored.together(comparison)
    timed = [one for one in compare(comparison, launches) if one.metric]
    return [Announced(one, run is not None and one.kind == "blowup") for one in timed]


def _between_releases(comparison: Comparison, stored: _Stored) -> list[Announced]:
    run, launches = stored.together(comparison)
    if run and run.command in ("bisect", "explain"):
        return []  # it has said all there is to say
    found = [_decided(one) if run else one for one in compare(comparison, launches)]
    announced = [Announced(one, True) for one in found if not one.metric or (run and one.kind != "inconclusive")]
    open_metrics = {one.metric for one in found if one.kind == "inconclusive"} if run else set(METRICS)
    unpaired = _unpaired(comparison, stored.apart(comparison))
    return announced + [Announced(one, False) for one in unpaired if one.metric in open_metrics]


def _decided(finding: Finding) -> Finding:
    """`asv run` alternates releases, but makes no more launches for a change between them."""
    ratio, interval = finding.ratio, finding.interval
    if finding.kind == "inconclusive" and ratio and interval and rule.stands_out(ratio, interval, finding.pairs):
        return replace(finding, kind="regression" if ratio > 1 else "improvement")
    return finding


def _unpaired(comparison: Comparison, launches: ByCase) -> list[Finding]:
    sides = launches[comparison.baseline], launches[comparison.other]
    old, new = ([launch for launch in side if launch.outcome == "ok"] for side in sides)
    if min(len(old), len(new)) < rule.SCREENING_PAIRS:
        return []
    findings = []
    for metric in METRICS:
        before, after = ([math.log(launch.value(metric) or 1) for launch in side] for side in (old, new))
        change = fmean(after) - fmean(before)
        if abs(change) >= math.log(_BEYOND_DRIFT) and matters(
            comparison, list(zip(old, new, strict=False)), metric, 1.0
        ):
            error = math.hypot(*(stdev(side) / math.sqrt(len(side)) for side in (before, after)))
            margin = rule.t_quantile(min(len(old), len(new)) - 1) * error
            if abs(change) > margin:
                interval = (math.exp(change - margin), math.exp(change + margin))
                findings.append(
                    finding_of(
                        "regression" if change > 0 else "improvement",
                        comparison,
                        metric=metric,
                        ratio=math.exp(change),
                        interval=interval,
                    )
                )
    return findings
