"""Which workloads can have both sides alive together, and which must alternate whole launches."""

from collections.abc import Callable
from pathlib import Path

from jaxscale.common.progress import detail, say
from jaxscale.judge.summary import ByCase
from jaxscale.measure.launch.launchers import stays_on_this_host
from jaxscale.measure.launch.party import PartyReport, is_error_in_set_up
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


class Interleaving:
    """Which workloads' files one run has had to stop interleaving."""

    def __init__(self, why_not_interleaved: Callable[[Case], str | None]) -> None:
        self._why_not_interleaved = why_not_interleaved
        self._kept_apart: set[Path] = set()

    def may_join(self, case: Case) -> bool:
        if case.workload.is_compile_only:
            return False
        if reason := self._why_not_interleaved(case):
            self._keep_apart(case, reason, tell=detail)
        return case.workload.path not in self._kept_apart

    def own_failures(
        self, case: Case, report: PartyReport, known: ByCase, repeat: Callable[[], PartyReport]
    ) -> list[Launch]:
        """The failures that a party held back and that must count, once their cases have been launched alone.

        One that came after the set-up counts only by recurring alone, since a pause can trip any watchdog. An error
        in set-up is blamed on the other side's presence only if it recurs when the party is repeated.
        """
        fine_alone = [failure for failure in report.held_back if known[failure.case][-1].outcome == "ok"]
        if report.obstacle:
            self._keep_apart(case, report.obstacle)
        elif fine_alone and all(map(is_error_in_set_up, fine_alone)) and not repeat().held_back:
            return fine_alone
        elif fine_alone:
            self._keep_apart(case, "it fails while the other side is alive, and not alone")
        return []

    def _keep_apart(self, case: Case, reason: str, tell: Callable[[str], None] = say) -> None:
        if case.workload.path not in self._kept_apart:
            self._kept_apart.add(case.workload.path)
            tell(f"{case.workload.path.name}: alternating whole launches, which shows less, since {reason}")
