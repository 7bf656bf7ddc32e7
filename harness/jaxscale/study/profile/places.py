"""Rank the user's lines by their share of a change between two profiles, or of one profile's whole."""

from collections import defaultdict
from collections.abc import Iterable

from jaxscale.common.figures import rounded
from jaxscale.model.cases import Case
from jaxscale.model.places import Place
from jaxscale.study.profile.costs import COMPILED, Cost, scaled, total
from jaxscale.targets.lines import file_name, line_in, place_at
from jaxscale.worker.probes.frames import Spot

_LEAST_SHARE = 0.005
_MOST_PLACES = 20
_DOMINANT = 0.6  # of the change in a loop's brief operations; with less in any one line, the loop is the place
_UNSPLIT = "this release gives no time for each operation, so this is where the compiled code is called"
_LOOPS_LINE = "JAX gives this operation the line of its loop"
_UNPLACED = "no line was seen to ask for it, so this is the call as a whole"
_WHOLE_LOOP = "the loop is compiled and traced as a whole"
_UNSPLIT_BASELINE = "the baseline gives no time for each operation here, so this is only the largest"


def places_of(case: Case, costs: list[Cost], *, in_bytes: bool = False) -> list[Place]:
    return _ranked(case, None, costs, 1.0, in_bytes, set())


def places_of_change(
    baseline: Case, before: list[Cost], case: Case, after: list[Cost], fair: float, *, in_bytes: bool = False
) -> list[Place]:
    """`fair` is the ratio by which every line could have grown without fault."""
    before, guessed = _as_finely_as(after, moved(baseline, before, case, after))
    change = total(after) - fair * total(before)
    for loop in {cost.loop for cost in after if cost.is_brief and cost.loop}:
        changes = _changes(
            (one for one in before if one.loop == loop), (one for one in after if one.loop == loop), fair
        )
        is_brief = total([one for one in after if one.loop == loop and one.is_brief]) > sum(changes.values()) / 2
        is_spread = max(changes.values()) < _DOMINANT * sum(changes.values()) or not guessed.isdisjoint(changes)
        if is_brief and is_spread:  # each step costs more to start, whatever it does
            before, after = _merged(before, loop), _merged(after, loop)
    unsure = guessed if fair * total([one for one in before if one.spot in guessed]) > change / 2 else set()
    return _ranked(case, before, after, fair, in_bytes, unsure)


def moved(baseline: Case, before: list[Cost], case: Case, after: list[Cost]) -> list[Cost]:
    """The baseline's costs at the lines that theirs have become in the other side's files."""
    files = {file_name(case, file): file for file in {cost.spot.file for cost in after}}
    counterparts = {file: files.get(file_name(baseline, file)) for file in {cost.spot.file for cost in before}}

    def there(spot: Spot) -> Spot:
        file = counterparts.get(spot.file)
        return Spot(file, line) if file and (line := line_in(file, spot)) else spot

    return [cost._replace(spot=there(cost.spot), loop=cost.loop and there(cost.loop)) for cost in before]


def _as_finely_as(after: list[Cost], before: list[Cost]) -> tuple[list[Cost], set[Spot]]:
    """The baseline's costs, split just as finely as the other side's, and the lines that were split by a guess."""

    def within(whole: Cost, costs: list[Cost]) -> list[Cost]:
        return [
            one
            for one in costs
            if one.part == COMPILED
            and whole.loop in (None, one.loop)
            and not (one.is_opaque and one.loop == whole.loop)
        ]

    for whole in (one for one in after if one.is_opaque):
        parts = within(whole, before)
        before = [*(one for one in before if one not in parts), whole._replace(amount=total(parts))]
    found, guessed = [], set[Spot]()
    for cost in before:
        parts = scaled(within(cost, after), cost.amount) if cost.is_opaque else []
        found += parts or [cost]
        guessed.update(one.spot for one in parts)
    return found, guessed


def _merged(costs: list[Cost], loop: Spot) -> list[Cost]:
    return [one._replace(spot=loop, op="while") if one.loop == loop else one for one in costs]


def _changes(before: Iterable[Cost], after: Iterable[Cost], fair: float) -> dict[Spot, float]:
    changes = defaultdict[Spot, float](float)
    for costs, factor in ((after, 1.0), (before, -fair)):
        for cost in costs:
            changes[cost.spot] += factor * cost.amount
    return changes


def _ranked(
    case: Case, before: list[Cost] | None, after: list[Cost], fair: float, in_bytes: bool, unsure: set[Spot]
) -> list[Place]:
    grown = {spot: change for spot, change in _changes(before or [], after, fair).items() if change > 0}
    whole, places = sum(grown.values()), []
    for spot in sorted(grown, key=lambda spot: -grown[spot])[:_MOST_PLACES]:
        if grown[spot] < _LEAST_SHARE * whole:
            break
        old, new = ([cost for cost in side if cost.spot == spot] for side in (before or [], after))
        by_op = {
            op: total([one for one in new if one.op == op]) - fair * total([one for one in old if one.op == op])
            for op in {one.op for one in new}
        }
        top = max(new, key=lambda cost: by_op[cost.op])
        amounts = {"after": total(new)} | ({} if before is None else {"before": total(old)})
        figures = {
            f"{side}_bytes" if in_bytes else f"{side}_s": int(amount) if in_bytes else rounded(amount)
            for side, amount in amounts.items()
        }
        coarse = (
            (_WHOLE_LOOP if top.loop else _UNSPLIT) if top.is_opaque else _UNSPLIT_BASELINE if spot in unsure else None
        )
        coarse = coarse or (_UNPLACED if top.is_unplaced else None)
        if top.loop == spot and top.op not in ("while", "copy") and any(one.loop == spot != one.spot for one in after):
            coarse = coarse or _LOOPS_LINE
        places.append(
            place_at(case, spot, top.op, top.function, share=round(grown[spot] / whole, 3), coarse=coarse, **figures)
        )
    return places
