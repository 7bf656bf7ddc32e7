"""Make calls one after another, as the user's own loop would: long enough for its occasional slow calls to come up."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable

from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers import peers
from jaxscale.worker.phases import Phase
from jaxscale.worker.probes import usage

# Calls times seconds: 500 calls of 1 ms, 50 of 100 ms, or 16 of a second. Slow programs would else take hours.
_LENGTH = 256.0
_LEAST_S = 0.5
_MOST_CALLS = 30_000
_MOST_GROWTH = 1e9
_CHUNK_S = 0.1
_STANDS_OUT = 3.0  # times the median call
_NOTABLE_SHARE = 0.05  # of the whole loop
_BEYOND_A_PERIOD = 8


class PlainLoop:
    """Every rank makes the same number of calls, since they may contain collectives."""

    def __init__(self, channel: Channel, call: Callable[[], float], limit_s: float) -> None:
        self._channel, self._call, self._limit_s = channel, call, limit_s
        self.times: list[float] = []
        self._resident = {0: usage.resident_bytes()}  # after so many calls
        self._began, self._elapsed_s, self._must_end = time.perf_counter(), 0.0, False

    def run(self, calls: int | None) -> None:
        """Make so many calls, or with None as many as they are worth."""
        self._channel.enter(Phase.PLAIN_LOOP)
        if calls is None:
            while not self._must_end and (self._elapsed_s < _LEAST_S or len(self.times) * self._elapsed_s < _LENGTH):
                self._make_chunk(_MOST_CALLS)
            calls = int(peers.slowest(self._channel, self._calls_to_see_it_again()))
        while not self._must_end and len(self.times) < calls:
            self._make_chunk(calls)

    @property
    def late_growth(self) -> int:
        """The bytes that its second half added."""
        half = min(self._resident, key=lambda calls: abs(2 * calls - len(self.times)))
        return self._resident[len(self.times)] - self._resident[half]

    def _make_chunk(self, most: int) -> None:
        made = len(self.times)
        size = min(int(made * _CHUNK_S / self._elapsed_s), made // 4) if made else 0
        peers.line_up(self._channel)
        for _ in range(min(max(size, 1), most - made)):
            self.times.append(self._call())
        resident = self._resident[len(self.times)] = usage.resident_bytes()
        elapsed_s = time.perf_counter() - self._began
        is_over = elapsed_s >= self._limit_s or resident - self._resident[0] > _MOST_GROWTH
        self._elapsed_s = peers.slowest(self._channel, math.inf if is_over else elapsed_s)
        self._must_end = self._elapsed_s == math.inf or len(self.times) >= _MOST_CALLS

    def _calls_to_see_it_again(self) -> int:
        """One slow call does not say how often they come."""
        least_s = max(_STANDS_OUT * statistics.median(self.times), _NOTABLE_SHARE * sum(self.times))
        slow = [index for index, seconds in enumerate(self.times) if seconds > least_s]
        return 2 * slow[0] + _BEYOND_A_PERIOD if len(slow) == 1 else 0
