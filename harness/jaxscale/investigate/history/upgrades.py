"""What the stored results say about moving from one environment to another."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from jaxscale.investigate.history.archive import Archive
from jaxscale.investigate.history.table import Table
from jaxscale.judge.findings import loses_support, outcome_findings
from jaxscale.judge.summary import is_unsupported
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Kind
from jaxscale.model.verdicts import Verdict

# Pairs grow as the square of the releases, so the page judges distant ones only up to this many cases in all.
MOST_DISTANT_COMPARISONS = 8000


class Move(Struct, frozen=True):
    """One case in two environments."""

    case: CaseId
    verdicts: list[Verdict]
    outcomes: frozenset[Kind]  # the kinds of finding that are not about time
    loses_support: bool
    gains_support: bool


def upgrades(archive: Archive, table: Table) -> Iterator[tuple[str, str, list[Move]]]:
    """Neighbours and the pairs that a run compared; then, newest first, as many others as fit."""
    names = list(table.environments)
    asked = {(one.baseline.environment, one.case.environment) for one in archive.judged_in_runs()}
    near = {(one.baseline.environment, one.other.environment) for one in table.neighbours()} | asked
    forwards = [pair[::-1] for pair in itertools.combinations(reversed(names), 2)]
    launches, budget = defaultdict(list, table.launches), MOST_DISTANT_COMPARISONS
    for before, after in [*forwards, *(pair[::-1] for pair in forwards)]:
        is_near = (before, after) in near
        if not is_near and budget <= 0:
            continue
        moves = []
        for comparison in table.between(before, after):
            old, new = (launches[side] for side in comparison.sides)
            if not (is_unsupported(old) and is_unsupported(new)):
                outcomes = frozenset(one.kind for one in outcome_findings(comparison, launches))
                verdicts = archive.verdicts(comparison)
                moves.append(
                    Move(comparison.other, verdicts, outcomes, loses_support(old, new), loses_support(new, old))
                )
        budget -= 0 if is_near else len(moves)
        yield before, after, moves
