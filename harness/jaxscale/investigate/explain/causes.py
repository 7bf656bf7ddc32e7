"""The table of causes. Each row reads the evidence, and lists the settings worth trying if it fits."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxscale.axes.counts import workers_per_core
from jaxscale.common.figures import counted, number, seconds
from jaxscale.investigate.explain import hlo, remedies
from jaxscale.investigate.explain.evidence import Evidence, Side
from jaxscale.investigate.explain.remedies import Remedy
from jaxscale.judge import thresholds
from jaxscale.worker.limits import parse_cpus


class Suspect(NamedTuple):
    """A possible cause."""

    name: str
    fits: Callable[[Evidence], str | None]  # the evidence in words, or None
    remedies: Callable[[Evidence, Path], list[Remedy]] = lambda evidence, scratch: []
    inspects: bool = False  # it needs an extra launch
    of_failures: bool = False
    removed_by_remedies: bool = False  # so if they gain nothing, it costs nothing


def blas_spin(evidence: Evidence) -> str | None:
    side, healthy, context = evidence.side, evidence.healthy, evidence.side.context
    cpu_s, pool_s = side.typical("cpu_s"), side.typical("pool_cpu_s")
    if not cpu_s:
        return _blas_spin_in_samples(side)
    threads, cores = max(one.threads for one in context.placements), min(context.host_cores)
    cpus = min(len(parse_cpus(one.cpus)) for one in context.placements)
    ranks = max(Counter(one.host for one in context.placements).values())
    if (
        threads < 2
        or (ranks * threads <= cores and threads <= cpus)
        or pool_s < thresholds.BLAS_LEAST_POOL_SHARE * cpu_s
    ):
        return None
    if healthy and pool_s < thresholds.BLAS_POOL_GROWTH * healthy.typical("pool_cpu_s"):
        return None
    room = f"{counted(ranks, 'ranks')} on {counted(cores, 'cores')}"
    if threads > cpus:
        room = f"bound to {counted(cpus, 'CPUs')} after BLAS had loaded"
    elif context.quota:
        room = f"{counted(ranks, 'ranks')} under a CPU quota of {counted(context.quota, 'cores')}"
    spent = f"they take {pool_s / cpu_s:.0%} of the CPU time"
    if healthy and healthy.typical("cpu_s"):
        spent = f"CPU time per call is up {number(cpu_s / healthy.typical('cpu_s'))}x"
    return f"each rank runs {threads} BLAS threads, which spin: {room} ({spent})"


def _blas_spin_in_samples(side: Side) -> str | None:
    """The evidence for a case that was cut short, which has no CPU times."""
    wanting_a_core = sum(rank["blas"] / max(rank["looks"], 1) for rank in side.inspection.samples)
    cores = sum(side.context.host_cores)
    if (
        wanting_a_core <= max(cores, side.case.ranks) * thresholds.BLAS_WANTED_SHARE_OF_CORES
        or side.case.ranks * cores < 2
    ):
        return None
    return f"on average {number(wanting_a_core)} BLAS threads want to run, on {counted(cores, 'cores')}, and they spin"


def ranks_on_one_core(evidence: Evidence) -> str | None:
    context, by_host = evidence.side.context, defaultdict(list)
    for placement in context.placements:
        by_host[placement.host].append(placement.cpus)
    for host, bindings in by_host.items():
        used = {cpu for binding in bindings for cpu in parse_cpus(binding)}
        cores = context.host_cores[min(host, len(context.host_cores) - 1)]
        if len(used) < min(len(bindings), int(cores)):
            return (
                f"{len(bindings)} ranks are confined to CPU {','.join(map(str, sorted(used)))} of {cores:g} cores, "
                f"and each waits {seconds(evidence.side.typical('core_wait_s'))} per call for its turn"
            )
    return None


def mpi_spin(evidence: Evidence) -> str | None:
    side = evidence.side
    if side.case.ranks <= sum(side.context.host_cores):
        return None  # a rank that spins on a core of its own costs the others nothing
    shares = [rank["mpi"] / max(rank["looks"], 1) for rank in side.inspection.samples]
    least = max(thresholds.MPI_LEAST_SHARE, thresholds.MPI_OVER_THE_SLOWEST_RANK * min(shares))
    spinning = [share for share in shares if share >= least]
    if not spinning:
        return None
    return (
        f"{len(spinning)} of {len(shares)} ranks spin in MPI for up to {max(spinning):.0%} of the launch "
        f"while they wait for rank {shares.index(min(shares))}, and take its core"
    )


def recompilation(evidence: Evidence) -> str | None:
    side, repeats = evidence.side, evidence.side.typical("recompiles")
    if not side.case.id.is_program:
        return (
            f"every call compiles again, {number(repeats)} time(s); jit the function once, outside the call"
            if repeats >= thresholds.RECOMPILES_PER_CALL
            else None
        )
    compile_s, first_s = side.typical("compile_s"), side.typical("first_call_s")
    if repeats < thresholds.RECOMPILES_IN_A_PROGRAM or compile_s < thresholds.COMPILE_SHARE_OF_A_CHANGE * first_s:
        return None
    name = max(side.launches, key=lambda launch: launch.recompiles).recompiled
    return (
        f"{repeats + 1:.0f} compilations have the name {name}, and compiling takes {seconds(compile_s)} in all; "
        "if they are one function, jit it once, with fixed shapes"
    )


def compilation(evidence: Evidence) -> str | None:
    side, healthy = evidence.side, evidence.healthy
    compile_s, first_s = side.typical("compile_s"), side.typical("first_call_s")
    if evidence.finding and healthy:
        gained = compile_s - healthy.typical("compile_s")
        lost = first_s - healthy.typical("first_call_s")
        if evidence.finding.metric != "first_call" or gained < thresholds.COMPILE_SHARE_OF_A_CHANGE * lost:
            return None
        return f"compiling takes {seconds(compile_s)}, up from {seconds(healthy.typical('compile_s'))}"
    if compile_s < max(thresholds.COMPILE_LEAST_S, thresholds.COMPILE_SHARE_ALONE * first_s) or recompilation(evidence):
        return None
    return f"compiling takes {seconds(compile_s)} of the {seconds(first_s)} until the first result"


def _new_in_hlo(evidence: Evidence, read: Callable[[Side], list[str]]) -> list[str]:
    side = evidence.side
    if (side.context.devices_seen or side.case.devices) * side.case.ranks == 1:
        return []
    found = read(side)
    return [] if found and evidence.healthy and read(evidence.healthy) else found


def collective_in_loop(evidence: Evidence) -> str | None:
    def read(side: Side) -> list[str]:
        return [found for module in side.inspection.modules for found in hlo.collectives_in_loops(module.optimised)]

    if not (found := _new_in_hlo(evidence, read)):
        return None
    return (
        f"the devices meet in every iteration of a loop, in an {found[0]}; with shard_map, each would loop on its own"
    )


def unasked_all_gather(evidence: Evidence) -> str | None:
    def read(side: Side) -> list[str]:
        return [found for one in side.inspection.modules for found in hlo.added_all_gathers(one.written, one.optimised)]

    if not (found := _new_in_hlo(evidence, read)):
        return None
    return f"the compiler added an {found[0]}, so every device holds and works on the whole array; shard another axis"


def deadlock(evidence: Evidence) -> str | None:
    hung = next((one.failure for one in evidence.side.launches if one.outcome == "hang"), None)
    if hung is None:
        return None
    return "no rank can go on: " + (
        "; ".join(f"rank {rank} waits at {frame}" for rank, frame in hung.waits_at.items()) or hung.detail
    )


def core_sharing(evidence: Evidence) -> str | None:
    side, baseline, comparison = evidence.side, evidence.baseline, evidence.comparison
    if evidence.finding or not baseline or not comparison or workers_per_core(side.case.id, side.context) <= 1:
        return None
    fair = comparison.axis.fair_ratio(comparison, baseline.context, side.context)
    ratio = side.typical("run_s") / baseline.typical("run_s")
    if fair <= 1:
        return None
    cores = counted(sum(side.context.host_cores), "cores")
    return (
        f"{comparison.end} {comparison.axis.name} share {cores}, which explains "
        f"{number(fair)}x; it takes {number(ratio)}x as long as at {comparison.start}"
    )


SUSPECTS = (
    Suspect("deadlock", deadlock, lambda evidence, _: remedies.switches(evidence), of_failures=True),
    Suspect("blas-spin", blas_spin, lambda evidence, _: remedies.thread_limits(evidence), removed_by_remedies=True),
    Suspect("ranks-on-one-core", ranks_on_one_core, lambda evidence, _: remedies.binding(evidence, "none")),
    Suspect("recompilation", recompilation, remedies.compilation_cache),
    Suspect("compilation", compilation, remedies.compilation_cache),
    Suspect("mpi-spin", mpi_spin, lambda evidence, _: remedies.yielding(evidence), inspects=True),
    Suspect("collective-in-loop", collective_in_loop, inspects=True),
    Suspect("all-gather", unasked_all_gather, inspects=True),
    Suspect("core-sharing", core_sharing),
)
