"""Which workloads can have both sides alive together, and which must alternate whole launches."""

from collections.abc import Callable, Sequence
from pathlib import Path

from jaxscale.common.progress import say
from jaxscale.measure.launch.launchers import stays_on_this_host
from jaxscale.model.cases import Case
from jaxscale.model.launches import Launch


def why_not_interleaved(case: Case) -> str | None:
    if case.workload.driver == "program":
        return "a whole program has no calls to interleave"
    if case.platform != "cpu":
        return "two sides would not fit on the accelerator"
    if not stays_on_this_host(case):
        return "its ranks may be on other hosts"
    return "each launch is to start clean" if case.workload.prepare else None


class Company:
    """What one run has learnt about each workload's file."""

    def __init__(self, why_not_interleaved: Callable[[Case], str | None]) -> None:
        self._why_not_interleaved = why_not_interleaved
        self._kept_apart: set[Path] = set()
        self._unexplained: dict[Path, Sequence[Launch]] = {}

    def may_join(self, case: Case) -> bool:
        if case.workload.is_compile_only:
            return False
        if reason := self._why_not_interleaved(case):
            self._keep_apart(case, reason)
        return case.workload.path not in self._kept_apart

    def learn(self, case: Case, obstacle: str | None, fine_alone: Sequence[Launch]) -> Sequence[Launch]:
        """Take note of a party, and of its failures that did not recur alone. Returns those that must count.

        Company causes a failure every time. One that the next party does not have was the workload's own.
        """
        earlier = self._unexplained.pop(case.workload.path, ())
        if obstacle or (earlier and fine_alone):
            self._keep_apart(case, obstacle or "it fails while the other side is alive, and not alone")
            return ()
        self._unexplained[case.workload.path] = fine_alone
        return earlier

    def still_unexplained(self) -> list[Launch]:
        """The failures that no later party has cleared or confirmed. At the end of a sweep, they count."""
        failures = [failure for each in self._unexplained.values() for failure in each]
        self._unexplained.clear()
        return failures

    def _keep_apart(self, case: Case, reason: str) -> None:
        if case.workload.path not in self._kept_apart:
            self._kept_apart.add(case.workload.path)
            say(f"{case.workload.path.name}: alternating whole launches, which shows less, since {reason}")
