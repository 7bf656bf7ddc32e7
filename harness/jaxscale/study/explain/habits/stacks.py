"""What the habits ask of a stack of the user's lines."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import libcst as cst

from jaxscale.judge import thresholds
from jaxscale.study.edits.edit import Edit, together
from jaxscale.study.edits.jits import jitted
from jaxscale.study.edits.loops import compiled_loop
from jaxscale.study.edits.source import Source, called_name, source_of
from jaxscale.study.explain.evidence import Evidence
from jaxscale.study.profile.costs import PREPARING, Cost, total
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.watching.sightings import Function, Stack

_BUSY_SHARE = 0.03


def loops_of(stack: Sequence[Spot]) -> list[tuple[Spot, cst.CSTNode]]:
    """Those around its lines, the innermost first, each with its own first line."""
    sources = [(source_of(spot.file), spot.line) for spot in stack]
    return [(source.spot(loop), loop) for source, line in sources for loop in source.loops_at(line)]


def stacks_of(evidence: Evidence) -> list[Stack]:
    """Those that have traced an operation, or dispatched one outside `jit`."""
    traced = (one.stack for program in evidence.seen.programs for one in program.traced)
    return [*traced, *(one.stack for one in evidence.seen.dispatches if one.is_eager and one.stack)]


def share_under(evidence: Evidence, spots: Collection[Spot]) -> float:
    """Of the work that these lines ask for, themselves or through the functions that they call."""
    lines = {*spots, *(stack[0] for stack in stacks_of(evidence) if any(spot in stack for spot in spots))}
    return evidence.share_of(lambda cost: cost.spot in lines and _is_work(cost))


def busy_lines(evidence: Evidence) -> set[Spot]:
    """Those where the profile has much of the time, and those that call them."""
    costs, spent = evidence.side.profile.costs_of(None), defaultdict[Spot, float](float)
    for cost in filter(_is_work, costs):
        spent[cost.spot] += cost.amount
    busy = {spot for spot, amount in spent.items() if amount >= _BUSY_SHARE * total(costs)}
    return busy.union(*(stack for stack in stacks_of(evidence) if stack[0] in busy))


def calls_above(evidence: Evidence, spot: Spot, *names: str) -> Iterator[tuple[Source, cst.Call]]:
    """The calls of these functions that a line has run under, the innermost first."""
    stacks = (stack for stack in stacks_of(evidence) if stack[0] == spot)
    for at in dict.fromkeys((spot, *(one for stack in stacks for one in stack))):
        source = source_of(at.file)
        yield from ((source, call) for call in source.around(at.line, cst.Call) if called_name(call) in names)


def functions_of(evidence: Evidence, stack: Sequence[Spot]) -> list[Function]:
    """Those on it that are called again and again, and that fetch no value, so that `jit` could serve them."""
    seen = evidence.seen
    least = thresholds.HABIT_LEAST_REPEATS if evidence.side.case.id.is_program else seen.calls
    fetching = {_definition_at(spot) for one in seen.syncs if one.fetches for spot in one.stack}
    known = {one.definition: one for one in seen.functions if one.calls >= least and one.definition not in fetching}
    return [known[spot] for spot in map(_definition_at, stack) if spot in known]


def function_at(evidence: Evidence, spot: Spot) -> Function | None:
    return next((one for one in evidence.seen.functions if one.definition == _definition_at(spot)), None)


def with_jit(function: Function) -> Edit | None:
    return jitted(function.definition, [*function.statics, *function.constants])


def with_its_loop_compiled(evidence: Evidence, stack: Sequence[Spot]) -> Edit | None:
    """A function around the loop that is called again gets a `jit` too, or it would compile the loop each time."""
    for spot, loop in loops_of(stack)[:1]:
        source, function = source_of(spot.file), function_at(evidence, spot)
        # A workload's own function is called again in every call of it.
        is_called_again = function is not None and function.calls >= (2 if evidence.side.case.id.is_program else 1)
        around = [with_jit(one) for one in functions_of(evidence, [spot])]
        if function and is_called_again and isinstance(loop, cst.While):
            around = [with_jit(function)]  # what it fetches is for the loop's test
        if edit := compiled_loop(source, loop, is_reached_again=is_called_again and not any(around)):
            return together([edit, *filter(None, around)])[0]
    return None


def per_call(evidence: Evidence, times: int) -> str:
    seen = evidence.seen
    return f"{'' if seen.is_counted_in_full else 'over '}{round(times / seen.calls):,}"


def _is_work(cost: Cost) -> bool:
    return cost.part not in PREPARING


def _definition_at(spot: Spot) -> Spot:
    source = source_of(spot.file)
    function = source.function_at(spot.line)
    return source.spot(function) if function else Spot(spot.file, 0)
