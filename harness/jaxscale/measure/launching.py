"""The interface through which a sweep launches cases, and the real processes behind it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from jaxscale.measure.interleaving import why_not_interleaved
from jaxscale.measure.launch.party import PartyReport, launch_together
from jaxscale.measure.launch.supervise import Orders, launch
from jaxscale.model.cases import Case
from jaxscale.model.launches import Launch

Keep = Callable[[list[Launch]], None]


class Launching(Protocol):
    """A machine that cases can be launched on. Each launch hands `keep` the cases that ended."""

    def launch(self, cases: Sequence[Case], keep: Keep, orders: Orders) -> object:
        """Launch cases that share a process."""

    def launch_together(
        self, groups: Sequence[Sequence[Case]], keep: Keep, orders: Orders, *, known_to_fit: bool
    ) -> PartyReport:
        """Launch each group in a process of its own, and let them take turns."""

    def why_not_interleaved(self, case: Case) -> str | None:
        """Why this case cannot take turns with another."""


class Processes:
    """Real processes, on this machine or through a launcher."""

    launch = staticmethod(launch)
    launch_together = staticmethod(launch_together)
    why_not_interleaved = staticmethod(why_not_interleaved)


PROCESSES: Launching = Processes()
