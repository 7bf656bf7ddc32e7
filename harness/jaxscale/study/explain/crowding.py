"""The causes that lie in how threads and ranks share the cores and the work."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from jaxscale.axes.counts import workers_per_core
from jaxscale.common.figures import counted, number, seconds
from jaxscale.judge import thresholds
from jaxscale.measure.compiled.hlo import COLLECTIVES
from jaxscale.study.explain.evidence import Evidence, Side, Sign
from jaxscale.study.profile.costs import IMPORTS, MPI, PREPARING, total
from jaxscale.study.profile.places import places_of_change
from jaxscale.worker.limits import parse_cpus
from jaxscale.worker.protocol import Sample

_MOST_RANKS_SHOWN = 8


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
    wanting_a_core = sum(_threads_in("blas", samples) for samples in side.profile.samples)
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
    shares = [_threads_in("mpi", samples) for samples in side.profile.samples] or [0.0]
    least = max(thresholds.MPI_LEAST_SHARE, thresholds.MPI_OVER_THE_SLOWEST_RANK * min(shares))
    spinning = [share for share in shares if share >= least]
    if not spinning:
        return None
    return (
        f"{len(spinning)} of {len(shares)} ranks spin in MPI for up to {max(spinning):.0%} of the launch "
        f"while they wait for rank {shares.index(min(shares))}, and take its core"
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


def imbalance(evidence: Evidence) -> Sign | None:
    side = evidence.side
    if side.case.ranks == 1 or len(ranks := side.profile.ranks) < side.case.ranks:
        return None
    idle = (MPI, *PREPARING)
    works = [[cost for cost in rank.running if cost.part not in idle and cost.op not in COLLECTIVES] for rank in ranks]
    longest = max(total([cost for cost in rank.running if cost.part != IMPORTS]) for rank in ranks)
    whole_s = side.typical("run_s")
    work_s = [total(each) * whole_s / (longest or 1) for each in works]
    order = sorted(range(len(ranks)), key=lambda rank: -work_s[rank])
    busiest, usual = order[0], median(work_s[rank] for rank in order[1:])
    # With more ranks than cores, those that share one take up to twice as long over the same work.
    least = thresholds.IMBALANCE * (2 if workers_per_core(side.case.id, side.context) > 1 else 1) * usual
    if work_s[busiest] < max(least, usual + thresholds.IMBALANCE_LEAST_S, whole_s / 2):
        return None
    shown = sorted({*order[: _MOST_RANKS_SHOWN - 1], order[-1]})
    times = "; ".join(
        f"rank {rank} works {seconds(work_s[rank])} and waits {seconds(max(whole_s - work_s[rank], 0))}"
        for rank in shown
    )
    places = places_of_change(side.case, works[order[-1]], side.case, works[busiest], 1.0)
    place = replace(places[0], before_s=None, after_s=None) if places else None
    return Sign(f"rank {busiest} has more to do, and the rest wait: {times}; deal that work out evenly", place)


def _threads_in(library: str, samples: Sequence[Sample]) -> float:
    """How many threads of a rank run in it, on average."""
    return sum(sample.running.count(library) for sample in samples) / max(len(samples), 1)
