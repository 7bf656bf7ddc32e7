"""The findings that plans have besides their verdicts: one that may not fit, whole arrays, a GPU's changed plan."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from jaxscale.common.figures import counted, rounded, size_in_bytes
from jaxscale.judge.compiled import replicates_much
from jaxscale.judge.summary import ByCase
from jaxscale.model.cases import CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.model.compiled import Buffer, Collective, Compiled, Whole
from jaxscale.model.findings import Finding, Kind

_MOST_NAMED = 3


def plan_findings(
    cases: Sequence[CaseId], comparisons: Sequence[Comparison], launches: ByCase, told: Sequence[Finding]
) -> Iterator[Finding]:
    """`told` are those of the verdicts."""
    plans = {case: one.compiled for case in cases for one in launches[case] if one.compiled}
    blown_up = {one.case for one in told if one.kind == "blowup" and one.metric == "device_memory"}
    for case, plan in plans.items():
        memory = plan.device_memory or 0
        if plan.limit and memory > plan.limit:
            detail = f"over the limit of {size_in_bytes(plan.limit)} ({plan.limit_source})"
            yield _by_itself("does-not-fit", case, plan.limit, memory, detail)
        elif replicates_much(plan) and case not in blown_up:
            yield _by_itself("blowup", case, memory - plan.waste, memory, describe_whole(plan.whole[0]))
        elif plan.limit and plan.unplanned and (most := plan.most_memory or 0) > plan.limit:
            detail = (
                f"which may not fit in {size_in_bytes(plan.limit)}: a real GPU can take up to {size_in_bytes(most)}, "
                f"mostly for {plan.unplanned.mostly_for}"
            )
            yield _by_itself("inconclusive", case, plan.limit, memory, detail)
    for one in (one for one in comparisons if one.axis.is_a_history and one.other.compiled_for):
        if set(one.sides) <= plans.keys() and (changes := list(_changes(plans[one.baseline], plans[one.other]))):
            more = f"; and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
            where = (one.other.workload, dict(one.other.params), one.axis.name, one.start, one.end, *one.sides[::-1])
            yield Finding(
                "changed-plan", *where, detail="; ".join(changes[:_MOST_NAMED]) + more, name=one.axis.parameter
            )


def describe_whole(whole: Whole) -> str:
    others = f" and {counted(whole.count - 1, 'others')} stay" if whole.count > 1 else " stays"
    return f"{whole.what}{others} whole{_at(whole)}, with {size_in_bytes(whole.bytes)} on each device"


def _by_itself(kind: Kind, case: CaseId, fair: int, memory: int, detail: str) -> Finding:
    count, ratio = str(case.devices), rounded(memory / fair)
    alone = Finding(kind, case.workload, dict(case.params), "devices", count, count, case, metric="device_memory")
    return replace(alone, ratio=ratio, before=fair, after=memory, detail=detail)


def _changes(before: Compiled, after: Compiled) -> Iterator[str]:
    """Lines move between commits, so each thing is matched by what it is."""
    for new in after.buffers:
        alike = [one.array for one in before.buffers if (one.what, _unordered(one)) == (new.what, _unordered(new))]
        now = [one.array for one in after.buffers if one.what == new.what]
        if gone := [array for array in alike if array not in now and new.array not in alike]:
            yield f"the {new.what}{_at(new)} is laid out as {new.array}, not {gone[0]}"
    for one, other, words in ((after, before, "now has"), (before, after, "no longer has")):
        kinds, routines = {each.kind for each in other.collectives}, {each.what for each in other.library_calls}
        for collective in {each.kind: each for each in one.collectives[::-1] if each.kind not in kinds}.values():
            yield f"it {words} the {collective.kind} of {size_in_bytes(collective.bytes)}{_at(collective)}"
        for call in {each.what: each for each in one.library_calls[::-1] if each.what not in routines}.values():
            yield f"it {words} the call of {call.what}{_at(call)}"


def _unordered(buffer: Buffer) -> object:
    dtype, _, sizes = buffer.array.rstrip("]").partition("[")
    return dtype, sorted(size for size in sizes.split(",") if size != "1")


def _at(placed: Buffer | Collective | Whole) -> str:
    return f" at {placed.file}:{placed.line}" if placed.file else ""
