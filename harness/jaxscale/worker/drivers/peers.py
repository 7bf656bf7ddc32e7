"""Keep ranks in step without spinning: a rank inside MPI_Barrier takes a core from those still being timed."""

from __future__ import annotations

import array
import os
import sys
import time

from jaxscale.worker.channel import Channel
from jaxscale.worker.protocol import Waiting


def slowest(channel: Channel, seconds: float) -> float:
    """Wait for every rank, and return the largest of their values."""
    if channel.job.ranks == 1:
        return seconds
    from mpi4py import MPI

    if not MPI.Is_initialized():
        MPI.Init()
    channel.send(Waiting())
    mine, largest = array.array("d", [seconds]), array.array("d", [0.0])
    request = MPI.COMM_WORLD.Iallreduce(mine, largest, op=MPI.MAX)
    while not request.Test():
        time.sleep(0.001)
    channel.enter(channel.phase)
    return largest[0]


def line_up(channel: Channel) -> None:
    """Ranks leave `slowest` up to a sleep apart, which the next call's collective would have to wait out."""
    slowest(channel, 0.0)
    if channel.job.ranks > 1:
        request = sys.modules["mpi4py.MPI"].COMM_WORLD.Ibarrier()
        while not request.Test():
            os.sched_yield()
