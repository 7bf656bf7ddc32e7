"""Decide which releases to launch next. Nothing here runs anything: a `Bench` does."""

import itertools
import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import Protocol

from msgspec.structs import replace

from jaxscale.judge.answers import changed_answer
from jaxscale.judge.cases import is_cut
from jaxscale.judge.findings import failure_finding, finding_of
from jaxscale.judge.timing import matters
from jaxscale.model.cases import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import METRICS, Launch

SCREENING_LAUNCHES = 2
HALVING_FOLLOWS = 2.0
_SUSPECT = 1.3
_WIDE_GAP = 3.0
_LAUNCHES_AT_A_NARROW_GAP = 5
_LAUNCHES_AT_A_FAILURE = 4
_MOST_LAUNCHES = 20
_ALWAYS_SPLIT = 2  # levels of the halving search, so that ends which agree do not end it


class Bench(Protocol):
    def launches(self, release: str, count: int) -> Sequence[Launch]:
        """All launches of a release so far, at least `count` unless it is unsupported."""

    def confirm(self, before: str, after: str) -> Sequence[Finding]:
        """Judge two releases on fresh, alternating launches."""


class Search:
    """`releases` are in order, and include those that cannot be `installed`, which make a boundary a range."""

    def __init__(self, bench: Bench, releases: Sequence[str], installed: Sequence[str]) -> None:
        self._bench, self._releases, self._installed = bench, list(releases), list(installed)
        self.visited: set[str] = set()

    def every_release(self) -> list[Finding]:
        usable = [release for release in self._installed if self._runs(release)]
        answered = [release for release in usable if self._timed(release)]
        timed = [release for release in usable if release in answered or self._is_cut(release)]
        suspects = [
            (before, after)
            for index, (before, after) in enumerate(itertools.pairwise(timed))
            if self._looks_like_a_step(timed[max(index - 1, 0) : index + 1], timed[index + 1 : index + 3])
        ]
        steps = [step for pair in suspects for step in self._confirmed(*pair)]
        answers = [step for pair in itertools.pairwise(answered) for step in self._changed_answer(*pair)]
        return self._in_order([*steps, *answers, *self._failure_steps(usable)])

    def by_halving(self) -> list[Finding]:
        usable = list(self._installed)
        for end in (0, -1):
            while usable and not self._runs(usable[end]):
                del usable[end]
        pairs = self._halve(usable, 0) if len(usable) > 1 else []
        timed = [pair for pair in pairs if all(self._timed(release) or self._is_cut(release) for release in pair)]
        steps = [
            step for pair in timed if self._gap([pair[0]], [pair[1]]) >= _SUSPECT for step in self._confirmed(*pair)
        ]
        answers = [step for pair in timed for step in self._changed_answer(*pair)]
        visited = [release for release in usable if release in self.visited and self._runs(release)]
        return self._in_order([*steps, *answers, *self._failure_steps(visited)])

    def _halve(self, span: list[str], depth: int, *, must: bool = False) -> list[tuple[str, str]]:
        """The neighbours inside `span` between which something changes."""
        differs = must or self._differ(span[0], span[-1])
        if len(span) == 2:
            return [(span[0], span[1])] if differs else []
        if not differs and depth >= _ALWAYS_SPLIT:
            return []
        middle = len(span) // 2
        if not self._runs(span[middle]):
            return self._halve(span[:middle] + span[middle + 1 :], depth, must=must)
        halves = [span[: middle + 1], span[middle:]]
        if differs and not any(self._differ(half[0], half[-1]) for half in halves):
            # Noise can put the middle halfway up the step.
            larger = max(halves, key=lambda half: self._gap(half[:1], half[-1:]))
            if self._gap(larger[:1], larger[-1:]) >= 1.5:
                return self._halve(larger, depth + 1, must=True)
        return [pair for half in halves for pair in self._halve(half, depth + 1)]

    def _seen(self, release: str, count: int = SCREENING_LAUNCHES) -> Sequence[Launch]:
        self.visited.add(release)
        return self._bench.launches(release, count)

    def _runs(self, release: str) -> bool:
        return self._seen(release)[0].outcome != "unsupported"

    def _timed(self, release: str) -> list[Launch]:
        return [launch for launch in self._seen(release) if launch.outcome == "ok"]

    def _is_cut(self, release: str) -> bool:
        return is_cut(self._seen(release))

    def _failures(self, release: str, count: int = SCREENING_LAUNCHES) -> list[Launch]:
        return [launch for launch in self._seen(release, count) if launch.failed]

    def _comparison(self, before: str, after: str) -> Comparison:
        return Comparison("jax", self._seen(before)[0].case, self._seen(after)[0].case, before, after)

    def _differ(self, before: str, after: str) -> bool:
        if bool(self._failures(before)) != bool(self._failures(after)):
            return True
        return self._gap([before], [after]) >= HALVING_FOLLOWS or bool(self._changed_answer(before, after))

    def _gap(self, before: Sequence[str], after: Sequence[str]) -> float:
        """The largest ratio, either way, between the geometric means of their launches."""
        sides = [[launch for release in side for launch in self._timed(release)] for side in (before, after)]
        for cut, ran in ((before[-1], after[0]), (after[0], before[-1])):
            if self._is_cut(cut) and self._timed(ran):
                return math.inf  # a lower bound does not say how wide the gap is
        gaps = [1.0]
        for metric in METRICS:
            old, new = ([launch for launch in side if launch.value(metric)] for side in sides)
            pairs = list(itertools.product(old, new))
            if pairs and matters(self._comparison(before[-1], after[0]), pairs, metric, 1.0):
                ratio = geometric_mean((two.value(metric) or 1) / (one.value(metric) or 1) for one, two in pairs)
                gaps.append(max(ratio, 1 / ratio))
        return max(gaps)

    def _looks_like_a_step(self, before: Sequence[str], after: Sequence[str]) -> bool:
        """Confirming takes up to 46 launches, so a narrow gap must first outlast a few more."""
        neighbours = (before[-1], after[0])
        for count in range(SCREENING_LAUNCHES, _LAUNCHES_AT_A_NARROW_GAP + 1):
            for release in neighbours[::-1] if count % 2 else neighbours:  # so that drift favours neither
                self._seen(release, count)
            direct = self._gap(before[-1:], after[:1])
            if direct >= _WIDE_GAP:
                return True
            # The next releases outward can show a step that noise in these two would hide.
            if direct < _SUSPECT and (direct < 1.1 or self._gap(before, after) < _SUSPECT):
                return False
        return True

    def _confirmed(self, before: str, after: str) -> list[Finding]:
        return [finding for finding in self._bench.confirm(before, after) if finding.metric]

    def _changed_answer(self, before: str, after: str) -> list[Finding]:
        comparison = self._comparison(before, after)
        change = changed_answer(comparison, self._seen(before), self._seen(after))
        return [finding_of("changed-answer", comparison, detail=change)] if change else []

    def _failure_steps(self, usable: list[str]) -> list[Finding]:
        while any([self._tighten(*pair) for pair in itertools.pairwise(usable)]):  # noqa: C419 (every pair, each time)
            pass
        steps = []
        if usable and all(map(self._failures, usable)):
            steps.append(failure_finding("failure", self._comparison(usable[0], usable[0]), self._seen(usable[0])))
        for before, after in itertools.pairwise(usable):
            old, new = self._failures(before), self._failures(after)
            if bool(old) != bool(new) or (old and not {one.outcome for one in old} & {one.outcome for one in new}):
                failing = self._seen(after if new else before)
                step = failure_finding("failure" if new else "recovery", self._comparison(before, after), failing)
                # A release that fails only sometimes may have neighbours that fail more rarely still.
                steps.append(replace(step, exact=all(launch.failed for launch in failing)))
        return steps

    def _tighten(self, before: str, after: str) -> bool:
        """Launch a clean release beside a failing one until it would very likely have failed too. True if it did."""
        if bool(self._failures(before)) == bool(self._failures(after)):
            return False
        clean, failing = (after, before) if self._failures(before) else (before, after)
        rate = len(self._failures(failing, _LAUNCHES_AT_A_FAILURE)) / len(self._seen(failing))
        # The clean one may fail at half that rate.
        needed = min(math.ceil(math.log(0.01) / math.log(1 - rate / 2)), _MOST_LAUNCHES)
        return any(self._failures(clean, count) for count in range(SCREENING_LAUNCHES, needed + 1))

    def _in_order(self, steps: list[Finding]) -> list[Finding]:
        def adjacent(step: Finding) -> bool:
            between = self._releases[self._releases.index(step.from_) + 1 : self._releases.index(step.to)]
            return not between

        placed = [replace(step, exact=step.exact and adjacent(step)) for step in steps]
        return sorted(placed, key=lambda step: self._releases.index(step.to))
