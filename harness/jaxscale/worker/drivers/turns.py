"""Take turns with the other side of a comparison. Between its turns, the controller keeps this process stopped."""

from __future__ import annotations

import os
import time

from jaxscale.worker.channel import Channel
from jaxscale.worker.protocol import ALONE, BURST, Resting, Stage, Timings


class Turns:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.is_alone = not channel.job.takes_turns
        self.rested_s = 0.0
        if not self.is_alone:
            self._bell = os.open(os.path.join(channel.folder, "bell"), os.O_WRONLY)
            self._orders = os.open(os.path.join(channel.folder, f"{channel.rank}.turn"), os.O_RDONLY)

    def wait(self, stage: Stage, bursts: int = 0, timed_s: float = 0.0, so_far: Timings | None = None) -> bool:
        """Rest until the next turn, and return whether that is for a burst of calls."""
        if self.is_alone:
            return False
        began = time.perf_counter()
        self._channel.send(Resting(self._channel.case, stage, bursts, timed_s, so_far))
        os.write(self._bell, b".")
        order = os.read(self._orders, 1)
        self.rested_s += time.perf_counter() - began
        self.is_alone = order in (ALONE, b"")
        return order == BURST
