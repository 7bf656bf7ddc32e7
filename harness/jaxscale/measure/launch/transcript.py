"""Follow the events that each rank appends to its file."""

import contextlib
import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Event = dict[str, Any]
_LOOKS_FOR_A_HANG = 8  # half a second apart


@dataclass
class Rank:
    """What one rank has said so far."""

    number: int
    case: int = 0
    phase: str = "start"
    phase_began: float = field(default_factory=time.monotonic)
    stuck_looks: int = 0
    stuck_inside: str | None = None
    waits_for_peers: bool = False
    latest: dict[str, Event] = field(default_factory=dict)
    by_case: dict[tuple[str, int], Event] = field(default_factory=dict)
    bytes_read: int = 0

    def hear(self, event: Event) -> None:
        kind = event["event"]
        self.latest[kind] = event
        if "case" in event:
            self.by_case[kind, event["case"]] = event
        if kind == "phase":
            self.case, self.phase, self.phase_began = event["case"], event["phase"], time.monotonic()
            self.latest.pop("overhead", None)
        if kind not in ("stacks", "exit"):
            self.stuck_inside = event.get("inside")
            self.stuck_looks = self.stuck_looks + 1 if self.stuck_inside else 0
            self.waits_for_peers = kind == "waiting"

    @property
    def finished(self) -> bool:
        return self.phase == "exit"

    @property
    def died(self) -> bool:
        """It ended by itself, other than by finishing its work and exiting with 0."""
        status = self.latest.get("exit", {}).get("status")
        return status is not None and (status != 0 or not self.finished)

    @property
    def stack(self) -> str:
        return str(self.latest.get("exit", {}).get("stack") or self.latest.get("stacks", {}).get("stack", ""))


class Transcript:
    def __init__(self, folder: Path, ranks: int) -> None:
        self._folder = folder
        self.ranks = [Rank(number) for number in range(ranks)]
        self.case_began = {0: time.monotonic()}

    def catch_up(self) -> None:
        for rank in self.ranks:
            try:
                with open(self._folder / f"{rank.number}.events", "rb") as file:
                    file.seek(rank.bytes_read)
                    whole_lines = file.read().rpartition(b"\n")[0]
            except FileNotFoundError:
                continue
            for line in whole_lines.splitlines():
                rank.bytes_read += len(line) + 1
                with contextlib.suppress(ValueError):  # a full disk cuts lines short
                    rank.hear(json.loads(line))
                self.case_began.setdefault(rank.case, time.monotonic())

    def said(self, kind: str) -> list[Event]:
        return [rank.latest[kind] for rank in self.ranks if kind in rank.latest]

    def all_said(self, kind: str) -> bool:
        return len(self.said(kind)) == len(self.ranks)

    @property
    def current_case(self) -> int:
        return min(rank.case for rank in self.ranks)

    @property
    def is_hung(self) -> bool:
        stuck = [rank.stuck_looks >= _LOOKS_FOR_A_HANG for rank in self.ranks]
        idle = [rank.waits_for_peers or rank.finished for rank in self.ranks]
        return any(stuck) and all(one or other for one, other in zip(stuck, idle, strict=True))
