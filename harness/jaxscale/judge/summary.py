"""Sum up one case over its launches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Launch
from jaxscale.model.results import CaseSummary
from jaxscale.model.verdicts import Verdict

ByCase = defaultdict[CaseId, list[Launch]]


def by_case(launches: Iterable[Launch]) -> ByCase:
    grouped: ByCase = defaultdict(list)
    for launch in launches:
        grouped[launch.case].append(launch)
    return grouped


def is_settled(launches: Sequence[Launch]) -> bool:
    """Whether more launches would say nothing new: the case is unsupported, or failed twice running in one way."""
    if launches and launches[-1].outcome == "unsupported":
        return True
    ways = [(launch.outcome, launch.failure.signal) for launch in launches[-2:] if launch.failed and launch.failure]
    return len(ways) == 2 and ways[0] == ways[1]


def is_final(launches: Sequence[Launch]) -> bool:
    """The same, or the case has been compiled, which gives the same figures every time."""
    return is_settled(launches) or any(launch.compiled for launch in launches)


def is_unsupported(launches: Sequence[Launch]) -> bool:
    return bool(launches) and all(launch.outcome == "unsupported" for launch in launches)


def is_cut(launches: Sequence[Launch]) -> bool:
    """Whether the case's times are known only as lower bounds."""
    return any(launch.cut_short for launch in launches) and not any(launch.outcome == "ok" for launch in launches)


def leading(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Each comparison's verdict on its first metric, which for most is the steady time, and for a plan the memory."""
    firsts: dict[object, Verdict] = {}
    for verdict in sorted(verdicts, key=lambda one: one.metric == "flops"):
        firsts.setdefault((verdict.baseline, verdict.case), verdict)
    return list(firsts.values())


def shown_ratios(cases: Sequence[CaseId], verdicts: Sequence[Verdict]) -> dict[CaseId, Verdict]:
    """Each case's ratio to an earlier one. Where axes cross, that is the one in another environment or variant."""
    place = {case: index for index, case in enumerate(cases)}
    forwards = [one for one in verdicts if one.ratio and place.get(one.baseline, len(place)) < place.get(one.case, 0)]
    return {one.case: one for one in sorted(forwards, key=lambda one: not one.excess)}


def summarise(launches: Sequence[Launch], label: str | None = None) -> CaseSummary:
    failed = [launch for launch in launches if launch.failed]
    timed = [launch for launch in launches if launch.first_call_s is not None]
    if failed:
        commonest = Counter(launch.outcome for launch in failed).most_common(1)[0][0]
        telling = next(launch for launch in failed if launch.outcome == commonest)
    else:
        telling = next((launch for launch in launches if launch.outcome == "ok"), launches[-1])
    case = telling.case
    context = next((launch.context for launch in launches if launch.context.packages), telling.context)

    def middle(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return median(known) if known else None

    memory = middle(launch.memory for launch in timed)
    compiled = next((launch.compiled for launch in launches if launch.compiled), None)
    return CaseSummary(
        workload=case.workload,
        params=dict(case.params),
        jax=context.jax,
        devices=case.devices,
        ranks=case.ranks,
        outcome=telling.outcome,
        launches=len(launches),
        failures=len(failed),
        run_s=middle(launch.run_s for launch in timed),
        first_call_s=middle(launch.first_call_s for launch in timed),
        detail=telling.failure.detail if telling.failure else None,
        environment=label or case.environment,
        nodes=case.nodes,
        at_least=any(launch.outcome == "timeout" for launch in timed),
        import_s=middle(launch.import_s for launch in timed),
        compile_s=middle(launch.compile_s for launch in timed),
        cpu_s=middle(launch.cpu_s for launch in timed),
        memory=None if memory is None else int(memory),
        devices_seen=context.devices_seen,
        cpus=tuple(placement.cpus for placement in context.placements),
        accelerator=context.hardware.accelerator or None,
        packages=context.packages,
        failure=telling.failure,
        id=case,
        value=middle(launch.tracked for launch in timed),
        flops=compiled.flops if compiled else None,
        device_memory=compiled.device_memory if compiled else None,
        traffic=compiled.traffic if compiled else None,
        collectives=compiled.collectives if compiled else (),
        compiled_for=case.compiled_for or "cpu" if case.is_compile_only else None,
        memory_parts=compiled.memory_parts if compiled else None,
        memory_limit=compiled.limit if compiled else None,
        most_device_memory=compiled.most_memory if compiled else None,
        buffers=compiled.buffers if compiled else (),
    )
