"""Stand in for the profiler, and keep a file of what has been seen, since a launch that hangs has no end."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import warnings
from typing import Any

from jaxscale.worker.channel import Channel
from jaxscale.worker.probes import frames
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.profile import SAMPLED, Sectioned
from jaxscale.worker.probes.recording import Leak
from jaxscale.worker.protocol import Profiling
from jaxscale.worker.watching.choices import Choices
from jaxscale.worker.watching.dispatches import DispatchWatch
from jaxscale.worker.watching.hooking import listen
from jaxscale.worker.watching.jaxprs import JaxprWatch
from jaxscale.worker.watching.meetings import Meetings
from jaxscale.worker.watching.sightings import Sightings

_WRITE_EVERY_S = 0.5
_MOST_WARNINGS = 50


class Watcher(Sectioned):
    """Dispatches count only in the section that is named SAMPLED."""

    def __init__(self, channel: Channel, orders: Profiling) -> None:
        self._path = os.path.join(orders.folder, f"{channel.rank}.sightings")
        self.home = Spot(channel.job.path, 1)
        self.leaks: list[Leak] | None = None
        self.outputs: list[Spot | None] = []
        self._jaxprs, self._meetings = JaxprWatch(), Meetings()
        self._dispatches = DispatchWatch(lambda: self.section == SAMPLED, self._meetings)
        self._choices = Choices()
        self._warnings: dict[str, Spot | None] = {}
        self._ending, self._writing = threading.Event(), threading.Lock()
        listen(warnings, "_showwarnmsg", self._hear_a_warning)
        if orders.watches == "choices":
            self._choices.start()
        threading.Thread(target=self._keep_writing, daemon=True).start()

    def watch_jax(self) -> None:
        self._dispatches.start()
        self._jaxprs.start()

    def watch_mpi(self) -> None:
        self._meetings.watch_mpi()

    def hear(self, event: str, seconds: float, name: str) -> None:
        """The profile has the compilations."""

    def finish(self) -> None:
        self._ending.set()
        self._write()

    def _hear_a_warning(self, warning: Any) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings.setdefault(" ".join(str(warning.message).split()), frames.here())

    def _keep_writing(self) -> None:
        while not self._ending.wait(_WRITE_EVERY_S):
            with contextlib.suppress(RuntimeError):  # the program has added to a table that was being read
                self._write()

    def _write(self) -> None:
        sightings = Sightings(
            calls=max(self.sampled_sections, 1),
            meetings=tuple(self._meetings.seen),
            choices=self._choices.seen(),
            warnings=tuple((spot, text) for text, spot in self._warnings.items()),
        )
        sightings = self._jaxprs.added_to(self._dispatches.added_to(sightings))
        with self._writing:
            with open(f"{self._path}.draft", "w") as file:
                json.dump(sightings, file)
            os.replace(f"{self._path}.draft", self._path)
