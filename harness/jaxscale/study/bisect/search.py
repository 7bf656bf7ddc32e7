"""Decide which releases to launch next. Nothing here runs anything: a `Bench` does."""

import itertools
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from jaxscale.judge import screening, thresholds
from jaxscale.judge.findings import answer_findings, failure_finding, lone_failure
from jaxscale.judge.pairs import ran
from jaxscale.judge.summary import is_cut
from jaxscale.model.comparisons import Comparison
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch

_ALWAYS_SPLIT = 2  # levels of the halving search, so that ends which agree do not end it
_LAUNCHES = thresholds.HALVING_LAUNCHES


class Bench(Protocol):
    def launches(self, release: str, count: int) -> Sequence[Launch]:
        """All launches of a release so far, at least `count` unless it is unsupported."""

    def comparison(self, before: str, after: str) -> Comparison: ...


class Search:
    """`releases` are in order, and include those that cannot be `installed`, which make a boundary a range.

    It chooses the comparisons for the judge, and finds the steps in outcome and in answer.
    """

    def __init__(self, bench: Bench, releases: Sequence[str], installed: Sequence[str]) -> None:
        self._bench, self._releases, self._installed = bench, list(releases), list(installed)
        self.visited: set[str] = set()

    def every_release(self) -> list[Comparison]:
        """Each release that can be timed, against the next."""
        timed = [release for release in self._installed if self._is_timed(release)]
        return [self._bench.comparison(*pair) for pair in itertools.pairwise(timed)]

    def by_halving(self) -> list[Comparison]:
        """The neighbours to which halving leads."""
        usable = list(self._installed)
        for end in (0, -1):
            while usable and not self._runs(usable[end]):
                del usable[end]
        pairs = self._halve(usable, 0) if len(usable) > 1 else []
        return [self._bench.comparison(*pair) for pair in pairs if all(map(self._is_timed, pair))]

    def large_gaps(self, comparisons: Sequence[Comparison]) -> dict[Comparison, float]:
        """Those that already look like a large step, with its size."""
        gaps = {one: screening.gap(one, self._seen(one.start, 1), self._seen(one.end, 1)) for one in comparisons}
        return {one: gap for one, gap in gaps.items() if gap >= thresholds.HALVING_FOLLOWS}

    def answer_steps(self, compared: Sequence[Comparison]) -> list[Finding]:
        return [step for one in compared for step in self._changed_answer(one.start, one.end)]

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
            larger = max(halves, key=lambda half: self._gap(half[0], half[-1]))
            if self._gap(larger[0], larger[-1]) >= thresholds.HALVING_KEEPS_FOLLOWING:
                return self._halve(larger, depth + 1, must=True)
        return [pair for half in halves for pair in self._halve(half, depth + 1)]

    def _seen(self, release: str, count: int = _LAUNCHES) -> Sequence[Launch]:
        self.visited.add(release)
        return self._bench.launches(release, count)

    def _runs(self, release: str) -> bool:
        return self._seen(release, 1)[0].outcome != "unsupported"

    def _is_timed(self, release: str) -> bool:
        """A release whose first launch fails gets a second chance."""
        return any(ran(seen) or is_cut(seen) for seen in (self._seen(release, count) for count in (1, _LAUNCHES)))

    def _failures(self, release: str, count: int = 1) -> list[Launch]:
        return [launch for launch in self._seen(release, count) if launch.failed]

    def _differ(self, before: str, after: str) -> bool:
        if bool(self._failures(before, _LAUNCHES)) != bool(self._failures(after, _LAUNCHES)):
            return True
        return self._gap(before, after) >= thresholds.HALVING_FOLLOWS or bool(self._changed_answer(before, after))

    def _gap(self, before: str, after: str) -> float:
        return screening.gap(self._bench.comparison(before, after), self._seen(before), self._seen(after))

    def _changed_answer(self, before: str, after: str) -> list[Finding]:
        return answer_findings(self._bench.comparison(before, after), self._seen(before), self._seen(after))

    def failure_steps(self) -> list[Finding]:
        """Where failures begin and end, among the releases that have been launched."""
        usable = [release for release in self._installed if release in self.visited and self._runs(release)]
        while any([self._tighten(*pair) for pair in itertools.pairwise(usable)]):  # noqa: C419 (every pair, each time)
            pass
        steps = []
        if usable and all(map(self._failures, usable)):
            steps.append(lone_failure(self._seen(usable[0]), [self._bench.comparison(usable[0], usable[0])]))
        for before, after in itertools.pairwise(usable):
            old, new = self._failures(before), self._failures(after)
            if bool(old) != bool(new) or (old and not {one.outcome for one in old} & {one.outcome for one in new}):
                failing = self._seen(after if new else before)
                step = failure_finding("failure" if new else "recovery", self._bench.comparison(before, after), failing)
                # A release that fails only sometimes may have neighbours that fail more rarely still.
                steps.append(replace(step, exact=all(launch.failed for launch in failing)))
        return steps

    def _tighten(self, before: str, after: str) -> bool:
        """Launch a clean release beside a failing one until it would very likely have failed too. True if it did."""
        if bool(self._failures(before)) == bool(self._failures(after)):
            return False
        clean, failing = (after, before) if self._failures(before) else (before, after)
        needed = screening.launches_beside_a_failure(self._seen(failing, thresholds.LAUNCHES_AT_A_FAILURE))
        return any(self._failures(clean, count) for count in range(_LAUNCHES, needed + 1))

    def placed(self, steps: Sequence[Finding]) -> list[Finding]:
        """In the order of the releases, and marked as not exact where one lies between their ends."""

        def adjacent(step: Finding) -> bool:
            between = self._releases[self._releases.index(step.from_) + 1 : self._releases.index(step.to)]
            return not between

        placed = [replace(step, exact=step.exact and adjacent(step)) for step in steps]
        return sorted(placed, key=lambda step: self._releases.index(step.to))
