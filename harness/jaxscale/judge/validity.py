"""Launches that ended well, and yet cannot show that nothing is wrong."""

import math
import re
from collections.abc import Sequence

from jaxscale.judge import thresholds
from jaxscale.judge.pairs import ran, typical
from jaxscale.model.cases import Metric
from jaxscale.model.launches import Launch

_RATE = re.compile(
    r"(/|\bper[ _-]|_per_)\s*([mnuµ]?s|secs?|(milli)?seconds?|min(ute)?s?|h(ou)?r?s?|days?)\b"
    r"|hz\b|\b([fiqrst]|[kmg]b)ps\b|\b[kmgtp]flops\b|s\^?-1\b|throughput|speed-?up",
    re.IGNORECASE,
)


def does_no_work(launches: Sequence[Launch], metric: Metric = "run") -> bool:
    """A whole program that ends at once, or a call that returns at once in the part that this metric times."""
    if not (done := ran(launches)) or metric not in ("run", "first_call"):
        return False
    if done[0].case.is_program:
        return (typical(done, "first_call") or math.inf) < thresholds.LEAST_WORK_S
    least_s = thresholds.LEAST_WORK_IN_A_CALL_S if metric == "run" else thresholds.LEAST_WORK_S
    return all(launch.is_trivial for launch in done) and (typical(done, metric) or math.inf) < least_s


def tracks_a_rate(launches: Sequence[Launch]) -> bool:
    """Whether a `track_` benchmark's unit says that more is better."""
    return any(_RATE.search(launch.unit) for launch in launches)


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


def mostly_recompiles(launches: Sequence[Launch]) -> bool:
    """Whether the same function is compiled over and over, and that takes most of the time."""

    def does(launch: Launch) -> bool:
        if not launch.case.is_program:
            return launch.recompiles >= thresholds.RECOMPILES_PER_CALL
        spent_s = launch.compile_s if launch.recompile_s is None else launch.recompile_s
        is_most = spent_s >= thresholds.COMPILE_SHARE_OF_A_CHANGE * (launch.first_call_s or 0.0)
        return is_most and launch.recompiles >= thresholds.RECOMPILES_IN_A_PROGRAM

    return 2 * sum(map(does, ran(launches))) > len(ran(launches))
