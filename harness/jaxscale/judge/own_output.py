"""Workloads whose launches find what earlier ones left behind, and so do not do their own work."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from jaxscale.common.figures import seconds
from jaxscale.judge import thresholds
from jaxscale.judge.pairs import ran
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
    is_seen: bool = False  # a launch was seen to rely on the files, whatever that did to its time

    @property
    def fails(self) -> bool:
        return self.later_s is None

    @property
    def spoils_the_run(self) -> bool:
        """Whether the steady time is affected, and files that it wrote bear the suspicion out."""
        return "run" in self.metrics and bool(self.wrote)


def own_outputs_in(launches: ByCase) -> dict[str, OwnOutput]:
    """By workload: what one case leaves behind, all cases of its workload find. The suite shares work on purpose."""
    found = (_own_output(each) for case, each in launches.items() if each and not (case.family or case.is_experiment))
    return {one.case.workload: one for one in found if one}


def _own_output(launches: Sequence[Launch]) -> OwnOutput | None:
    return _shown_by_times(launches) or next(
        (OwnOutput(one.case, METRICS, one.found, 0.0, 0.0, is_seen=True) for one in launches if one.found), None
    )


def _shown_by_times(launches: Sequence[Launch]) -> OwnOutput | None:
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


def describe_own_output(found: OwnOutput) -> str:
    advice = "Start each launch clean with a command of yours, as in --prepare 'rm -rf NAME'"
    if found.is_seen:
        return (
            f"{found.case.workload} finds its own output: it relies on {', '.join(found.wrote)}, which an earlier "
            f"launch left. {advice}; if that is only input data, `touch` it"
        )
    later = "failed" if found.later_s is None else f"took {seconds(found.later_s)}"
    first = "ran" if found.later_s is None else f"took {seconds(found.first_s)}"
    wrote = f" and wrote {', '.join(found.wrote)}" if found.wrote else ""
    return (
        f"{found.case.workload} seems to find its own output: its first launch {first}{wrote}, and the later ones "
        f"{later}. {advice}"
    )
