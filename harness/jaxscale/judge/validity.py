"""Launches that ended well, and yet cannot show that nothing is wrong."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from jaxscale.judge import thresholds
from jaxscale.judge.pairs import ran, typical
from jaxscale.judge.summary import ByCase
from jaxscale.model.cases import METRICS, CaseId, Metric
from jaxscale.model.launches import Launch


class OwnOutput(NamedTuple):
    """A workload whose later launches seem to find what its first one left behind."""

    case: CaseId
    metrics: tuple[Metric, ...]  # those that no longer measure its work
    wrote: tuple[str, ...]
    first_s: float
    later_s: float | None  # None if the later launches fail

    @property
    def fails(self) -> bool:
        return self.later_s is None

    @property
    def spoils_the_run(self) -> bool:
        """Whether the steady time is affected, and files that it wrote bear the suspicion out."""
        return "run" in self.metrics and bool(self.wrote)


def does_no_work(launches: Sequence[Launch]) -> bool:
    """A whole program that ends at once."""
    seconds = typical(ran(launches), "first_call")
    return seconds is not None and launches[0].case.is_program and seconds < thresholds.LEAST_WORK_S


def uses_compilation_cache(launches: Sequence[Launch]) -> bool:
    return any(launch.cache_hits for launch in launches)


def is_spinning(launches: Sequence[Launch], *, under_load_only: bool) -> bool:
    """Whether BLAS threads lack cores in most of these launches, which by itself makes them many times slower."""
    spinning = [_spins(launch, under_load_only) for launch in ran(launches)]
    return 2 * sum(spinning) > len(spinning)


def _spins(launch: Launch, under_load_only: bool) -> bool:
    context, cpu_s = launch.context, launch.cpu_s or 0.0
    threads = [placement.threads for placement in context.placements]
    is_disturbed = context.other_load >= thresholds.DISTURBING_CORES
    is_crowded = max(threads, default=0) > 1 and sum(threads) + is_disturbed * context.other_load > sum(
        context.host_cores
    )
    return (
        is_crowded
        and (is_disturbed or not under_load_only)
        and (launch.run_s or 0.0) >= thresholds.SPINNING_LEAST_S
        and launch.pool_cpu_s >= thresholds.SPINNING_POOL_SHARE * cpu_s
        and launch.core_wait_s >= thresholds.SPINNING_WAIT_SHARE * cpu_s > 0
    )


def own_outputs(launches: ByCase) -> dict[str, OwnOutput]:
    """By workload: what one case leaves behind, all cases of its workload find. The suite shares work on purpose."""
    found = (_own_output(each) for case, each in launches.items() if each and not (case.family or case.is_experiment))
    return {one.case.workload: one for one in found if one}


def _own_output(launches: Sequence[Launch]) -> OwnOutput | None:
    first, *later = launches
    if first.outcome != "ok" or len(later) < 2:
        return None
    if all(launch.outcome == "error" for launch in later):
        return OwnOutput(first.case, METRICS, first.wrote, first.wall_s, None)
    if not first.wrote and not first.case.is_program:
        return None  # a first call is also slow once while Python writes its bytecode
    signs: tuple[tuple[Metric, float, tuple[Metric, ...]], ...] = (
        ("run", thresholds.OWN_OUTPUT_LEAST_S, METRICS),
        ("first_call", thresholds.OWN_OUTPUT_LEAST_COMPILE_S, ("first_call", "memory")),
    )
    for metric, least_s, spoilt in signs:
        first_s, later_s = first.value(metric) or 0.0, [value for one in ran(later) if (value := one.value(metric))]
        if (
            len(later_s) >= 2
            and first_s >= max(thresholds.OWN_OUTPUT_OVER_TYPICAL * median(later_s), median(later_s) + least_s)
            and first_s >= thresholds.OWN_OUTPUT_OVER_ALL * max(later_s)
        ):
            return OwnOutput(first.case, spoilt, first.wrote, first_s, median(later_s))
    return None


def mostly_recompiles(launches: Sequence[Launch]) -> bool:
    """Whether the same function is compiled over and over, and that takes most of the time."""

    def does(launch: Launch) -> bool:
        if not launch.case.is_program:
            return launch.recompiles >= thresholds.RECOMPILES_PER_CALL
        is_most = launch.compile_s >= thresholds.COMPILE_SHARE_OF_A_CHANGE * (launch.first_call_s or 0.0)
        return is_most and launch.recompiles >= thresholds.RECOMPILES_IN_A_PROGRAM

    return 2 * sum(map(does, ran(launches))) > len(ran(launches))
