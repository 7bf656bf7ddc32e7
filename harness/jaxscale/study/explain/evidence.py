"""Everything known about one case and its baseline, for the causes to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from jaxscale.common.privacy import digest
from jaxscale.judge.pairs import timed
from jaxscale.measure.meter import Meter
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Context, Launch
from jaxscale.model.places import Place
from jaxscale.study.profile.places import places_of, places_of_change
from jaxscale.study.profile.taking import Profile
from jaxscale.targets.lines import place_at

_IN_BYTES = ("memory", "device_memory", "traffic")
_IN_PART = "a side was profiled only in part"
_MADE_THE_ANSWER = "this line makes the output that differs, and the fault may lie before it"


class Sign(NamedTuple):
    """The evidence for a cause, in words, and the line that it points to."""

    words: str
    place: Place | None = None


@dataclass
class Side:
    """One case with its launches. It is profiled when that is first asked for."""

    case: Case
    launches: Sequence[Launch]
    scratch: Path
    meter: Meter = field(default_factory=Meter)

    @property
    def context(self) -> Context:
        return next((one.context for one in self.launches if one.context.devices_seen), self.launches[0].context)

    def typical(self, name: str) -> float:
        values = [getattr(one, name) for one in self.launches if getattr(one, name) is not None]
        return float(median(values)) if values else 0.0

    @cached_property
    def profile(self) -> Profile:
        return Profile(self.case, self.launches, self.scratch / digest(self.case.id), self.meter)


@dataclass
class Evidence:
    """A case to explain. With no `finding`, the question is only where its time goes."""

    side: Side
    baseline: Side | None = None
    comparison: Comparison | None = None
    finding: Finding | None = None
    sides: Mapping[CaseId, Side] = field(default_factory=dict)  # all of the run's

    @property
    def healthy(self) -> Side | None:
        """The side that a cause must not show on, if it is to explain the finding."""
        return self.baseline if self.finding else None

    @property
    def timed_out(self) -> bool:
        return self.finding is not None and self.finding.outcome == "timeout"

    @property
    def failed(self) -> bool:
        return bool(self.finding and self.finding.kind == "failure")

    @property
    def is_about_the_answer(self) -> bool:
        return bool(self.finding and self.finding.is_about_the_answer)

    @cached_property
    def where(self) -> list[Place]:
        side, finding = self.side, self.finding
        if finding is None:
            return places_of(side.case, side.profile.costs_of(None), in_bytes=side.case.workload.is_compile_only)
        if finding.is_about_the_answer:
            return self._where_the_answer_is_made()
        if not finding.metric or not self.baseline or not timed(self.baseline.launches):
            failures = (launch.failure for launch in side.launches if launch.failed and launch.failure)
            return [failure.place for failure in failures if failure.place][:1]
        slow, quick = (self.baseline, side) if finding.kind == "improvement" else (side, self.baseline)
        fair = finding.ratio / finding.excess if finding.ratio and finding.excess else 1.0
        before, after = (one.profile.costs_of(finding.metric) for one in (quick, slow))
        places = places_of_change(quick.case, before, slow.case, after, fair, in_bytes=finding.metric in _IN_BYTES)
        if finding.metric == "flops":
            places = [replace(place, before_s=None, after_s=None) for place in places]
        if slow is not side:
            places = [_turned_round(place) for place in places]
        lacks_a_baseline = not before and finding.metric != "traffic"
        if lacks_a_baseline or not all(
            rank.recording.is_complete for one in (quick, slow) for rank in one.profile.ranks
        ):
            places = [replace(place, coarse=place.coarse or _IN_PART) for place in places]
        return places

    def _where_the_answer_is_made(self) -> list[Place]:
        if not (rank := self.side.profile.busiest):
            return []
        answer = next((launch.answer for launch in self.side.launches if launch.answer), None)
        named = [
            index
            for index, name in enumerate(answer.names if answer else ())
            if f"output {name} " in str(self.finding and self.finding.detail)
        ]
        index, made = named[0] if named else 0, rank.recording.outputs
        spot, op = made[index] if index < len(made) else None, "the answer"
        # The answer of a jitted function is made by the last instruction of the last program to be compiled.
        if spot is None and (module := next(reversed(self.side.profile.modules), None)):
            root = module.computations[""][-1]
            if root.opcode == "tuple" and index < len(root.operands):
                root = module.steps[root.operands[index]][0]
            spot, op = module.spot(root), root.primitive
        return [place_at(self.side.case, spot or rank.recording.home, op, coarse=_MADE_THE_ANSWER)]


def _turned_round(place: Place) -> Place:
    times = {"before_s": place.after_s, "after_s": place.before_s}
    return replace(place, before_bytes=place.after_bytes, after_bytes=place.before_bytes, **times)
