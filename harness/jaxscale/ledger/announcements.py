"""The findings that stand in one machine's history, whether or not any one run was there to see them."""

import itertools
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.axes import axis_of
from jaxscale.judge.findings import is_striking, lone_failure, timing_findings
from jaxscale.judge.levels import accounts_for
from jaxscale.ledger.joints import History
from jaxscale.ledger.table import Table
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.verdicts import Verdict

_EXPLANATION = (
    "cause",
    "causes",
    "cures",
    "suggestions",
    "tried",
    "ruled_out",
    "package",
    "package_note",
    "tied_packages",
    "notes",
    "where",
    "timeline",
)
_STEPS = ("regression", "improvement", "changed-answer")


class Announced(Struct, frozen=True):
    """A finding is confirmed unless it is in doubt, or its two sides come from separate runs."""

    finding: Finding
    confirmed: bool


def announce(history: History, table: Table) -> list[Announced]:
    """Worst first."""
    reported: dict[object, Finding] = {}
    for finding in history.reported:
        reported[_key(finding)] = _explained(finding, reported.get(_key(finding)))
    failing = (
        replace(lone_failure(each), case=case)
        for case, each in table.launches.items()
        if any(one.failed for one in each)
    )
    found = {_key(finding): Announced(finding, True) for finding in failing}
    neighbours = list(table.neighbours())
    judged, of_findings = (_comparisons(each, table) for each in (history.judged_in_runs(), reported.values()))
    # A failure can have several healthy baselines. The last one wins, and a run's own is the most telling.
    for comparison in reversed(dict.fromkeys(reversed([*judged, *neighbours, *of_findings]))):
        found |= {_key(one): Announced(one, True) for one in history.outcomes(comparison)}
    for comparison in dict.fromkeys([*neighbours, *table.scaling(), *judged, *of_findings]):
        for verdict in history.verdicts(comparison):
            for finding in timing_findings([verdict]):
                if _key(finding) in reported or is_striking(finding):
                    found[_key(finding)] = Announced(finding, verdict.is_decided and verdict.alternated)
    for key in found.keys() & reported.keys():
        found[key] = replace(found[key], finding=_explained(found[key].finding, reported[key]))
    kept = (one for one in found.values() if not _repeats_a_step(one.finding, found, table))
    return sorted(kept, key=lambda one: (one.finding.severity[0], not one.confirmed, one.finding.severity[1]))


def _repeats_a_step(finding: Finding, found: dict[object, Announced], table: Table) -> bool:
    """Whether a change between distant values is one that two neighbours between them show, and adds nothing to it."""
    axis = axis_of(finding)
    if not axis.is_a_history or finding.kind not in _STEPS or is_explained(finding):
        return False
    line = table.line_of(axis, finding.case)
    if finding.baseline not in line:
        return False
    between = table.with_times(line[line.index(finding.baseline) : line.index(finding.case) + 1])
    steps = (
        found.get((after, before, finding.metric or finding.kind)) for before, after in itertools.pairwise(between)
    )
    return len(between) > 2 and any(
        one and one.confirmed and (not finding.metric or accounts_for(one.finding, finding)) for one in steps
    )


def is_explained(finding: Finding) -> bool:
    return any(getattr(finding, name) for name in _EXPLANATION if name != "notes")


def _comparisons(conclusions: Iterable[Finding | Verdict], table: Table) -> list[Comparison]:
    """Those behind some conclusions, where the case is still the one that the table shows."""
    current = (one for one in conclusions if one.case in table.launches)
    return [axis_of(one).between(one.baseline, one.case) for one in current if one.baseline]


def _key(finding: Finding) -> object:
    return (
        finding.case if finding.kind == "failure" else (finding.case, finding.baseline, finding.metric or finding.kind)
    )


def _explained(finding: Finding, earlier: Finding | None) -> Finding:
    """A finding that is seen again keeps what an earlier run learnt about it."""
    if not earlier or earlier.kind != finding.kind:
        return finding
    kept = {name: getattr(finding, name) or getattr(earlier, name) for name in _EXPLANATION}
    return replace(finding, exact=finding.exact and (earlier.exact or earlier.baseline != finding.baseline), **kept)
