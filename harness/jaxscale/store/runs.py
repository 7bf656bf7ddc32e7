"""The record: one append-only file of JSON lines per run, so that results merge by copying and never conflict."""

import contextlib
import gzip
import json
import os
import secrets
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from jaxscale.common.cache import private_folder
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say, warn
from jaxscale.model.cases import CaseId
from jaxscale.model.findings import Diagnosis, Finding
from jaxscale.model.launches import Launch
from jaxscale.model.verdicts import Verdict
from jaxscale.store import lines
from jaxscale.store.folders import make_folder
from jaxscale.store.public import public

_CONFLICT_MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")


@dataclass
class Run:
    """One command's launches and conclusions. A resumed run continues in a new file under the same id."""

    id: str
    command: str
    launches: list[Launch] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    finished: bool = False
    files: set[Path] = field(default_factory=set, compare=False)  # those that it was read from

    @classmethod
    def new(cls, command: str) -> "Run":
        return cls(f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(3)}", command)


def stored_files(results: Path, key: str = "*") -> list[Path]:
    """Oldest first. jaxscale appends plain text, which its user may compress later."""
    found = (path for end in ("jsonl", "jsonl.gz") for path in results.glob(f"launches/*/*-{key}-*.{end}"))
    return sorted(found, key=lambda path: path.name)


def content_of(path: Path) -> bytes:
    try:
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} cannot be unpacked: {error}; restore it, or move it away") from None


def read_runs(results: Path, key: str = "*") -> list[Run]:
    """Every run, oldest first, or those of one plan."""
    runs: dict[str, Run] = {}
    for path in stored_files(results, key):
        damaged = 0
        for line in content_of(path).splitlines():
            try:
                _read_line(line, path, runs)
            except (msgspec.MsgspecError, LookupError, TypeError, AttributeError, UnicodeDecodeError):
                damaged += bool(line.strip()) and not line.startswith(_CONFLICT_MARKERS)
        if damaged:
            warn(f"{path}: skipped {damaged} truncated or damaged line(s), one launch each; the rest was read")
    for run in runs.values():
        run.launches = _each_once(run.launches)
    return list(runs.values())


def _read_line(text: bytes, path: Path, runs: dict[str, Run]) -> None:
    line = msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"))
    if line["format"] > lines.FORMAT:
        raise UsageError(
            f"{path} has format {line['format']}, and this jaxscale reads up to {lines.FORMAT}; upgrade it"
        )
    run = runs.setdefault(line["run"], Run(str(line["run"]), line["command"]))
    run.files.add(path)
    if "context" in line:
        run.launches += lines.read_launches(line)
    else:
        run.findings, run.verdicts = lines.read_conclusions(line)
        run.diagnoses, run.finished = lines.read_diagnoses(line), True


def _each_once(launches: Sequence[Launch]) -> list[Launch]:
    """A copied file, a doubled line or a merge repeats launches, which must not count as further evidence."""
    seen: defaultdict[tuple[CaseId, int], list[Launch]] = defaultdict(list)
    kept = []
    for launch in launches:
        if launch not in (same_round := seen[launch.case, launch.context.round]):
            same_round.append(launch)
            kept.append(launch)
    return sorted(kept, key=lambda launch: launch.context.round)


class Recorder:
    """Appends to one run, and stores it under `results` if that is given. `key` stands for the run's plan."""

    def __init__(self, results: Path | None, run: Run, key: str) -> None:
        self.run, self._results, self._key = run, results, key
        self._path: Path | None = None
        if results is not None:
            existing = next(folder for folder in (results.absolute(), *results.absolute().parents) if folder.exists())
            if not existing.is_dir() or not os.access(existing, os.W_OK):
                raise UsageError(f"cannot store results in {results}: {existing} is not a writable folder")

    def add(self, launches: Sequence[Launch]) -> None:
        """Store launches that share a context."""
        if launches:
            self.run.launches += launches
            shown = public(list(launches))
            self._append(lines.launches_line(shown))
            if self._results:
                self._log([one for one, stored in zip(launches, shown, strict=True) if one.failure != stored.failure])

    def finish(
        self, findings: Sequence[Finding], verdicts: Sequence[Verdict], diagnoses: Sequence[Diagnosis] = ()
    ) -> None:
        self.run.findings, self.run.verdicts, self.run.finished = list(findings), list(verdicts), True
        self.run.diagnoses = list(diagnoses)
        if self.run.launches:
            self._append(lines.conclusions_line(*public((findings, verdicts, diagnoses))))

    def _log(self, launches: Sequence[Launch]) -> None:
        """Keep what the program said, which the results leave out, where only this user can read it."""
        for case, failure in ((one.case, one.failure) for one in launches if one.failure and one.failed):
            text = "\n".join((f"== {case.label} on {case.environment}: {failure.detail}", *failure.stacks.values()))
            with contextlib.suppress(OSError):
                path = private_folder() / f"{self.run.id}.log"
                if not path.exists():
                    say(f"what a failing program says is left out of the results, and kept in {path}")
                _append_whole(path, f"{text}\n{failure.output}\n".encode(errors="backslashreplace"))

    def _append(self, record: lines.Line) -> None:
        if self._results is None:
            return
        if self._path is None:
            name = f"{self.run.id[:15]}-{self._key}-{time.time_ns():x}{secrets.token_hex(2)}.jsonl"
            self._path = self._results / "launches" / self.run.launches[-1].machine.name / name
        header = {"format": lines.FORMAT, "run": self.run.id, "command": self.run.command}
        line = json.dumps(header | record, separators=(",", ":")).encode() + b"\n"
        try:
            make_folder(self._path.parent)
            _append_whole(self._path, line)
        except OSError as error:
            raise UsageError(
                f"cannot store the last launch in {self._results}: {error.strerror}; earlier launches are kept, "
                "and the same command resumes from them"
            ) from None


def _append_whole(path: Path, line: bytes) -> None:
    with open(path, "ab", buffering=0) as file:
        size = file.tell()
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
