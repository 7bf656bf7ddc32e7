"""List, in their order, the calls of one rank that every rank must make."""

from __future__ import annotations

import functools
import sys
from typing import Any

from jaxscale.worker.probes import frames
from jaxscale.worker.watching.hooking import heard
from jaxscale.worker.watching.sightings import Meeting, Stack

_OF_MPI = "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Reduce Allreduce Scan"
_MOST = 50_000


class Meetings:
    def __init__(self) -> None:
        self.seen: list[Meeting] = []

    def note(self, stack: Stack, what: str, *, is_of_mpi: bool) -> None:
        if stack and len(self.seen) < _MOST:
            self.seen.append(Meeting(stack, what, is_of_mpi))

    def watch_mpi(self) -> None:
        """mpi4py's own classes cannot be changed, so the world becomes one of a subclass."""
        mpi = sys.modules["mpi4py.MPI"]
        names = [name for one in _OF_MPI.split() for name in (one, one.lower()) if hasattr(mpi.Intracomm, name)]
        methods = {name: heard(getattr(mpi.Intracomm, name), functools.partial(self._hear, name)) for name in names}
        self._world = type("Intracomm", (mpi.Intracomm,), methods)(mpi.COMM_WORLD)
        vars(mpi)["COMM_WORLD"] = self._world

    def _hear(self, name: str, communicator: Any, *args: Any, **kwargs: Any) -> None:
        if communicator is self._world:  # a part of the ranks may meet without the rest
            self.note(frames.stack_of(frames.own_frames()), name, is_of_mpi=True)
