"""The findings that the page announces: those that runs reported, and those that no one run was there to see."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.history import Series
from jaxscale.judge import rule
from jaxscale.judge.cases import by_case, is_settled
from jaxscale.judge.findings import compare, failure_finding, finding_of
from jaxscale.judge.timing import matters
from jaxscale.model.cases import COUNT_AXES, CaseId, Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import METRICS, Launch
from jaxscale.store import Run

_BEYOND_DRIFT = 1.5  # for launches that did not alternate


class Announced(Struct, frozen=True):
    finding: Finding
    confirmed: bool


def announce(
    runs: Sequence[Run], rows: Sequence[Sequence[tuple[CaseId, Series]]], scaling: Iterable[Comparison]
) -> list[Announced]:
    """Each row is one case's series in the order of the releases."""
    reported, shown = _reported(runs), {case: series for row in rows for case, series in row}
    in_runs: dict[CaseId, dict[str, list[Launch]]] = defaultdict(dict)
    for run in runs:
        for case, launches in by_case(run.launches).items():
            in_runs[case][run.id] = launches
    commands = {run.id: run.command for run in runs}
    found: dict[object, Announced] = {}
    for row in rows:
        for case, series in row:
            if any(launch.failed for launch in series.launches):
                alone = Comparison("jax", case, case, case.environment, case.environment)
                found[case] = Announced(failure_finding("failure", alone, series.launches), True)
        releases = [
            (case, series)
            for case, series in row
            if case.environment[:1].isdigit() and series.launches[0].outcome != "unsupported"
        ]
        for (before, old), (after, new) in itertools.pairwise(releases):
            if before.version == after.version:
                comparison = Comparison("jax", before, after, before.environment, after.environment)
                shared = [run for run in in_runs[before] if run in in_runs[after] and len(in_runs[after][run]) >= 2]
                if shared and commands[shared[-1]] in ("bisect", "explain"):
                    continue  # it has said all there is to say
                together = [in_runs[case][shared[-1]] for case in (before, after)] if shared else None
                found |= {_key(one.finding): one for one in _between(comparison, old.launches, new.launches, together)}
    # An interrupted run reports nothing, and neither do counts that were measured by separate commands.
    spoken_for = {(finding.case, finding.axis) for finding in reported.values() if finding.metric}
    for comparison in scaling:
        if (comparison.other, comparison.axis) not in spoken_for:
            found |= {_key(one.finding): one for one in _along_count(comparison, in_runs, shown)}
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


def _along_count(
    comparison: Comparison, in_runs: dict[CaseId, dict[str, list[Launch]]], shown: dict[CaseId, Series]
) -> list[Announced]:
    few, many = in_runs[comparison.baseline], in_runs[comparison.other]
    shared = sorted((run for run in many if run in few), key=lambda run: min(len(many[run]), rule.SCREENING_PAIRS))
    if shared:
        launches = few[shared[-1]] + many[shared[-1]]
    else:
        launches = shown[comparison.baseline].launches + shown[comparison.other].launches
    timed = [one for one in compare(comparison, by_case(launches)) if one.metric]
    return [Announced(one, bool(shared) and one.kind == "blowup") for one in timed]


def _between(
    comparison: Comparison, old: list[Launch], new: list[Launch], together: list[list[Launch]] | None
) -> list[Announced]:
    found = compare(comparison, by_case(launch for side in together or (old, new) for launch in side))
    found = [_decided(one) for one in found] if together else found
    announced = [Announced(one, True) for one in found if not one.metric or (together and one.kind != "inconclusive")]
    open_metrics = {one.metric for one in found if one.kind == "inconclusive"} if together else set(METRICS)
    return announced + [Announced(one, False) for one in _unpaired(comparison, old, new) if one.metric in open_metrics]


def _decided(finding: Finding) -> Finding:
    """`asv run` alternates releases, but makes no more launches for a change between them."""
    ratio, interval = finding.ratio, finding.interval
    if finding.kind == "inconclusive" and ratio and interval and rule.stands_out(ratio, interval, finding.pairs):
        return replace(finding, kind="regression" if ratio > 1 else "improvement")
    return finding


def _unpaired(comparison: Comparison, old: list[Launch], new: list[Launch]) -> list[Finding]:
    old, new = ([launch for launch in side if launch.outcome == "ok"] for side in (old, new))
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
