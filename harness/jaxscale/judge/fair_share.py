"""How much slower a case may fairly be than its baseline, given the cores that it has."""

from collections import Counter

from jaxscale.model.cases import CaseId, Comparison
from jaxscale.model.launches import Context


def workers_per_core(case: CaseId, context: Context) -> float:
    """On the most crowded host. A context from another launch stands in with all ranks on its first host."""
    each = case.devices if case.platform == "cpu" and "devices" not in case.split else 1
    hosts = Counter(placement.host for placement in context.placements)
    if hosts.total() != case.ranks:
        hosts = Counter({0: case.ranks})
    return max(
        ranks * each / context.host_cores[min(host, len(context.host_cores) - 1)] for host, ranks in hosts.items()
    )


def fair_ratio(comparison: Comparison, baseline: Context, other: Context) -> float:
    """Workers that each do the whole job share the cores; a fixed total split further should take no longer."""
    if not comparison.along_count:
        return 1.0
    if comparison.axis in comparison.other.split:
        return max(1.0, int(comparison.start) / int(comparison.end))
    before = max(1.0, workers_per_core(comparison.baseline, baseline))
    return max(1.0, workers_per_core(comparison.other, other) / before)


def sharing_time(comparison: Comparison, baseline_cpu_s: float, other: Context) -> float:
    """Seconds per call if the baseline's processor time were only multiplied and shared.

    A baseline that keeps every core busy fairly slows down by more than the number of cores suggests.
    """
    if comparison.axis in comparison.other.split:
        return 0.0
    each = (
        comparison.baseline.devices
        if comparison.other.platform == "cpu" and "devices" not in comparison.other.split
        else 1
    )
    return baseline_cpu_s / each * workers_per_core(comparison.other, other)
