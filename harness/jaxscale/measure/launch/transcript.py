"""Follow the events that each rank appends to its file."""

import contextlib
import json
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import msgspec

from jaxscale.measure.files_used import FilesUsed
from jaxscale.worker import protocol
from jaxscale.worker.phases import Phase
from jaxscale.worker.supervision.keeper import LOOK_EVERY_S

_EVENTS = {kind.__name__: kind for kind in get_args(protocol.Event)}
_RANKS_TO_A_CORE = 4
_PATIENCE_WITH_A_THREAD = 30  # it may be fetching what the ranks wait for, or be only a heartbeat
_LONGEST_BETWEEN_POLLS_S = 2.0


@dataclass
class Rank:
    """What one rank has said so far."""

    number: int
    case: int = 0
    phase: Phase = Phase.START
    phase_began: float = field(default_factory=time.monotonic)
    stuck_looks: int = 0
    stuck_since: float = 0.0
    stuck_inside: str | None = None
    waits_for_peers: bool = False
    is_compiling: bool = False
    is_being_stopped: bool = False
    resting: protocol.Resting | None = None
    hello: protocol.Hello | None = None
    ready: protocol.Ready | None = None
    imported: dict[str, str] = field(default_factory=dict)
    forked: protocol.Forked | None = None
    listing: protocol.Listing | None = None
    refusal: protocol.Refusal | None = None
    exit: protocol.Exit | None = None
    overhead: protocol.Overhead = field(default_factory=protocol.Overhead)
    stack: str = ""
    first_calls: dict[int, float] = field(default_factory=dict)
    timings: dict[int, protocol.Timings] = field(default_factory=dict)
    lowered: dict[int, protocol.Lowered] = field(default_factory=dict)
    problems: dict[int, protocol.Problem] = field(default_factory=dict)
    bytes_read: int = 0
    began: float = 0.0
    heard: float = 0.0
    unseen: str | None = None
    unanswered: list[str] = field(default_factory=list)

    def hear(self, event: protocol.Event) -> None:
        self.heard = time.monotonic()
        if self.is_being_stopped and isinstance(event, protocol.Problem):
            return
        if self.is_being_stopped and isinstance(event, protocol.Exit):
            event = event._replace(status=None)
        match event:
            case protocol.Alive():
                return
            case protocol.Hello():
                self.hello, self.began = event, self.heard
            case protocol.Unseen():
                self.unseen = event.path
            case protocol.Stuck():
                self.unanswered = event.unanswered
            case protocol.Entered():
                self.case, self.phase, self.phase_began = event.case, event.phase, time.monotonic()
                self.overhead, self.is_compiling = protocol.Overhead(), False
            case protocol.Compiling():
                self.is_compiling = event.is_active
            case protocol.Resting():
                self.resting = event
            case protocol.Overhead():
                self.overhead = event
            case protocol.Ready():
                self.ready, self.imported = event, event.packages
            case protocol.Imported():
                self.imported = event.packages
            case protocol.Forked():
                self.forked = event
            case protocol.Listing():
                self.listing = event
            case protocol.FirstCall():
                self.first_calls[event.case] = event.seconds
            case protocol.Timings():
                self.timings[event.case] = event
            case protocol.Lowered():
                self.lowered[event.case] = event
            case protocol.Problem():
                self.problems[event.case] = event
            case protocol.Refusal():
                self.refusal = event
            case protocol.Exit():
                self.exit = event
        if isinstance(event, protocol.Stacks | protocol.Exit):
            self.stack = event.stack or self.stack
        else:
            self.stuck_inside = event.inside if isinstance(event, protocol.Stuck) else None
            self.stuck_since = self.stuck_since if self.stuck_looks else self.heard
            self.stuck_looks = self.stuck_looks + 1 if self.stuck_inside else 0
            self.waits_for_peers = isinstance(event, protocol.Waiting)

    @property
    def finished(self) -> bool:
        return self.phase is Phase.EXIT

    @property
    def died(self) -> bool:
        """Whether it ended by itself, other than by finishing its work and exiting with 0."""
        status = self.exit.status if self.exit else None
        return status is not None and (status != 0 or not self.finished)

    @property
    def output(self) -> str:
        return self.exit.output if self.exit else ""


class Transcript:
    """What all the ranks of one launch have said so far."""

    def __init__(self, folder: Path, ranks: int) -> None:
        self._folder = folder
        self.ranks = [Rank(number) for number in range(ranks)]
        self._watched = time.monotonic()
        self.case_began = {0: self._watched}

    def catch_up(self) -> None:
        # NFS remembers for half a minute that a name was missing, so none is asked for before it is listed.
        names = set(os.listdir(self._folder))
        for rank in (rank for rank in self.ranks if f"{rank.number}.events" in names):
            with open(self._folder / f"{rank.number}.events", "rb") as file:
                file.seek(rank.bytes_read)
                whole_lines = file.read().rpartition(b"\n")[0]
            for line in whole_lines.splitlines():
                rank.bytes_read += len(line) + 1
                with contextlib.suppress(ValueError):  # a full disk cuts lines short
                    kind, fields = json.loads(line)
                    rank.hear(msgspec.convert(fields, _EVENTS[kind], str_keys=True))
                self.case_began.setdefault(rank.case, time.monotonic())

    def ignore_further_failures(self) -> None:
        """The launch is about to be stopped, and the first rank to go makes the others fail."""
        for rank in self.ranks:
            rank.is_being_stopped = True

    def resume_after(self, rested_s: float) -> None:
        """The ranks get their turn. The time for which they rested does not count as theirs."""
        self._discount(rested_s)
        for rank in self.ranks:
            rank.resting = None

    def discount_a_pause(self) -> None:
        """Nor does the time in which nobody watched them, as after Ctrl-Z."""
        unwatched_s = time.monotonic() - self._watched
        self._discount(unwatched_s if unwatched_s > _LONGEST_BETWEEN_POLLS_S else 0.0)

    def _discount(self, seconds: float) -> None:
        self._watched = time.monotonic()
        self.case_began = {case: began + seconds for case, began in self.case_began.items()}
        for rank in self.ranks:
            rank.phase_began += seconds

    def files(self) -> FilesUsed:
        """If the job had them tracked."""
        uses = []
        for log in self._folder.glob("*.files"):
            for line in log.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    uses.append(tuple(json.loads(line)))
        return FilesUsed.of(uses)

    def witnessed(self) -> set[str]:
        """The files of the project that the ranks and their children have read, if the job has a project."""
        return {os.fsdecode(path) for log in self._folder.glob("*.witnessed") for path in log.read_bytes().split(b"\0")}

    @property
    def hellos(self) -> list[protocol.Hello]:
        return [rank.hello for rank in self.ranks if rank.hello]

    @property
    def exits(self) -> list[protocol.Exit]:
        return [rank.exit for rank in self.ranks if rank.exit]

    @property
    def current_case(self) -> int:
        return min(rank.case for rank in self.ranks)

    def is_hung(self, after_s: float, on_accelerators_s: float) -> bool:
        # Nothing can wake a fork that waits for threads which it does not have.
        limits = {protocol.IN_A_FORK: after_s / 2, protocol.ON_AN_ACCELERATOR: on_accelerators_s}
        limits[protocol.BESIDE_A_THREAD] = after_s * _PATIENCE_WITH_A_THREAD
        crowded_s = 0.0
        if hellos := self.hellos:
            # Ranks that queue for cores take that much longer over one MPI call, and their keepers look less often.
            crowding = max(Counter(one.host for one in hellos).values()) / hellos[0].host_cores
            crowded_s = after_s * crowding / _RANKS_TO_A_CORE if crowding > _RANKS_TO_A_CORE else 0.0
        stuck = [
            rank.stuck_looks * LOOK_EVERY_S >= limits.get(rank.stuck_inside or "", after_s)
            and rank.heard - rank.stuck_since >= crowded_s
            and not (rank.is_compiling and rank.stuck_inside == protocol.ON_AN_ACCELERATOR)
            for rank in self.ranks
        ]
        idle = [rank.waits_for_peers or rank.finished or bool(rank.resting) for rank in self.ranks]
        return any(stuck) and all(one or other for one, other in zip(stuck, idle, strict=True))
