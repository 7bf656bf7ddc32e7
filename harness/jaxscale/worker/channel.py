"""A rank's side of the job folder: the job to read, and one file of events to append to."""

from __future__ import annotations

import contextlib
import json
import os

from jaxscale.bind import local_rank_and_count
from jaxscale.worker.phases import Phase
from jaxscale.worker.protocol import Entered, Event, Job, Profiling, Project, Restart

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


class Channel:
    def __init__(self, folder: str, restart: Restart | None = None) -> None:
        self.folder = folder
        with open(os.path.join(folder, "job.json")) as file:
            job = Job(*json.load(file))
        self.job = job._replace(
            project=job.project and Project(*job.project), profiling=job.profiling and Profiling(*job.profiling)
        )
        self.ping, self.earlier_s = -1, 0.0  # the pipe that answers the keeper, and the run time before a restart
        if restart:
            self.rank, self.ping, self.earlier_s = restart.rank, restart.ping, restart.spent_s
            self.job = self.job._replace(argv=restart.argv)
            self._events = os.open(os.path.join(folder, f"{self.rank}.events"), os.O_WRONLY | os.O_APPEND)
        else:
            self.rank, self._events = self._claim_rank()
        self.stack_path = os.path.join(folder, f"{self.rank}.stack")
        self.inherited_variables = dict(os.environ)
        self.case = 0
        self.phase = Phase.START

    def _claim_rank(self) -> tuple[int, int]:
        """Take the launcher's number for this rank, or the first free one if it gives none or a stale one."""
        given = [int(os.environ[name]) for name in _RANK_VARIABLES if os.environ.get(name, "").isdigit()]
        for rank in [*(rank for rank in given[:1] if rank < self.job.ranks), *range(self.job.ranks)]:
            try:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
                return rank, os.open(os.path.join(self.folder, f"{rank}.events"), flags, 0o600)
            except FileExistsError:
                continue
        open(os.path.join(self.folder, "surplus"), "w").close()
        raise SystemExit(1)

    def rank_on_its_host(self) -> int:
        """Where the launcher does not say, the ranks of a host take their numbers in the order in which they ask."""
        told, among = local_rank_and_count()
        for number in range(self.job.ranks) if among == 1 else ():
            with contextlib.suppress(FileExistsError):
                open(os.path.join(self.folder, f"{os.uname().nodename}.{number}.local"), "x").close()
                return number
        return told

    def send(self, event: Event) -> None:
        os.write(self._events, json.dumps([type(event).__name__, event]).encode() + b"\n")

    def enter(self, phase: Phase) -> None:
        self.phase = phase
        self.send(Entered(self.case, phase))

    def bytes_sent(self) -> int:
        return os.fstat(self._events).st_size

    def told_to_stop(self) -> bool:
        # Listing the folder, unlike asking for the name, is not answered from NFS's cache of missing files.
        try:
            return "stop" in os.listdir(self.folder)
        except OSError:
            return True
