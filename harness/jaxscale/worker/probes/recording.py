"""What a profiled rank writes down. Times are those of its monotonic clock."""

from __future__ import annotations

from typing import NamedTuple

from jaxscale.worker.probes.frames import Spot


class Activity(NamedTuple):
    """What Python was doing: at which line, in which call from there, and whether in a host callback."""

    spot: Spot | None
    callee: str
    is_a_callback: bool = False


class Stretch(NamedTuple):
    """A time for which every sample saw one activity."""

    start: float
    end: float
    activity: int


class Window(NamedTuple):
    """A time for which XLA's own trace was on."""

    start: float
    end: float
    folder: str


class Change(NamedTuple):
    """What differs from the last time that a function was compiled."""

    kind: str
    argument: str  # or its leaf
    words: str
    made_at: Spot | None = None


class Compilation(NamedTuple):
    """One step of compiling one function."""

    start: float
    end: float
    step: str  # tracing, lowering or compiling
    function: str
    section: str  # of the profile, or empty
    call: Spot | None
    definition: Spot | None
    change: Change | None


class Holding(NamedTuple):
    """Memory that one line has taken and not given back."""

    spot: Spot | None
    what: str
    bytes: int
    activity: int | None = None  # for memory that is known only by a rise of the process's


class Leak(NamedTuple):
    spot: Spot | None
    what: str
    bytes_a_step: int
    steps: int
    least_peak: int = 0  # what the process must reach without the profiler, if memory outside arrays really leaks


class Recording(NamedTuple):
    home: Spot  # stands for work that no line of the user's is seen to ask for
    is_complete: bool
    activities: list[Activity]
    stretches: list[Stretch]
    windows: list[Window]
    compilations: list[Compilation]
    at_peak: list[Holding]
    leaks: list[Leak]
    outputs: list[Spot | None]  # where each array of the answer was made
    calls: int = 1  # that were sampled
