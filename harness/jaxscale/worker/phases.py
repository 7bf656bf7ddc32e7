"""The phases that a rank goes through."""

from __future__ import annotations

import enum


class Phase(str, enum.Enum):
    """Each value is the phase's name in a message, and is what is stored, so it must not change."""

    UNKNOWN = ""
    START = "start"
    IMPORT = "import"
    BUILD = "build"
    COMPILING = "compiling"
    REHEARSAL = "the run at a small size"
    ARGUMENTS = "the summary of its arguments"
    FIRST_CALL = "first call"
    CHECK = "check"
    PEERS = "the wait for the other ranks"
    ANSWER = "the summary of its answer"
    CALL_SET_UP = "the set-up of a call"
    PLAIN_LOOP = "a loop of calls"
    TIMED_CALLS = "timed calls"
    RUN = "run"  # of a whole program
    EXIT = "exit"

    def __str__(self) -> str:
        return self.value

    @property
    def is_first_run(self) -> bool:
        """Whether the workload runs for the first time, so that its time includes compiling."""
        return self in (Phase.RUN, Phase.FIRST_CALL)

    @property
    def is_timed(self) -> bool:
        return self.is_first_run or self is Phase.TIMED_CALLS
