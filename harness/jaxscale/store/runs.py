"""The record: one append-only file of JSON lines per run, so that results merge by copying and never conflict."""

import json
import os
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.environments.machine import hardware_name
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Context, Launch

FORMAT = 1
_RESUME_WITHIN_S = 7 * 86400
_ZERO_BY_DEFAULT = {one.name for one in fields(Launch) if one.default == 0}


@dataclass
class Run:
    """One command's launches. A resumed run continues in a new file under the same id."""

    id: str
    command: str
    launches: list[Launch] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    finished: bool = False


def suite_config() -> Any:
    """asv's configuration in this folder, if it is that of a jaxscale suite."""
    path = Path("asv.conf.json")
    if not path.is_file() or "jaxscale" not in path.read_text(errors="replace"):
        return None
    from asv import config, util

    try:
        return config.Config.load(str(path))
    except util.UserError as error:
        raise UsageError(" ".join(str(error).split())) from None


def default_results_folder() -> Path:
    config = suite_config()
    return Path(config.results_dir if config else ".jaxscale/results")


def read_runs(results: Path, key: str = "*") -> list[Run]:
    """Every run, oldest first, or those of one plan."""
    runs: dict[str, Run] = {}
    for path in sorted(results.glob(f"launches/*/*-{key}-*.jsonl"), key=lambda path: path.name):
        run, damaged = None, 0
        for line in path.read_bytes().splitlines():
            try:
                run = _read_line(line, path, run, runs)
            except (msgspec.MsgspecError, KeyError, TypeError, UnicodeDecodeError):
                damaged += bool(line.strip())
        if damaged:
            warn(f"{path}: skipped {damaged} truncated or damaged line(s), one launch each; the rest was read")
    return list(runs.values())


def _read_line(line: bytes, path: Path, run: Run | None, runs: dict[str, Run]) -> Run:
    record = msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"))
    if record["format"] > FORMAT:
        raise UsageError(f"{path} has format {record['format']}, and this jaxscale reads up to {FORMAT}; upgrade it")
    if run is None:
        run = runs.setdefault(record["run"], Run(record["run"], record["command"]))
    if "context" in record:
        context = msgspec.convert(record["context"], Context)
        launches = [
            {**launch, "case": {**record.get("case", {}), **launch["case"]}, "context": context}
            for launch in record["launches"]
        ]
        run.launches += msgspec.convert(launches, list[Launch], str_keys=True)
    else:
        run.findings = msgspec.convert(record["findings"], list[Finding])
        run.finished = True
    return run


class Recorder:
    """Writes one run. With the same `key` as an interrupted run, it continues that one."""

    def __init__(self, results: Path | None, command: str, key: str) -> None:
        self._results, self._key = results, key
        self._path: Path | None = None
        self.run = Run(f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(3)}", command)
        if results is None:
            return
        existing = next(folder for folder in (results.absolute(), *results.absolute().parents) if folder.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise UsageError(f"cannot store results in {results}: {existing} is not a writable folder")
        for last in read_runs(results, key)[-1:]:
            if (
                last.launches
                and not last.finished
                and time.time() - last.launches[-1].context.started < _RESUME_WITHIN_S
            ):
                self.run = last

    def add(self, launches: Sequence[Launch]) -> None:
        """Store launches that share a context."""
        if launches:
            self.run.launches += launches
            self._append(_compact(launches))

    def finish(self, findings: Iterable[Finding]) -> None:
        if self.run.launches:
            self._append({"findings": msgspec.to_builtins([_without_paths(finding) for finding in findings])})

    def _append(self, record: dict[str, Any]) -> None:
        if self._results is None:
            return
        if self._path is None:
            name = f"{self.run.id[:15]}-{self._key}-{time.time_ns():x}{secrets.token_hex(2)}.jsonl"
            self._path = self._results / "launches" / hardware_name(self.run.launches[-1].context.hardware) / name
        header = {"format": FORMAT, "run": self.run.id, "command": self.run.command}
        line = json.dumps(header | record, separators=(",", ":")).encode() + b"\n"
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _append_whole(self._path, line)
        except OSError as error:
            raise UsageError(
                f"cannot store the last launch in {self._results}: {error.strerror}; earlier launches are kept, "
                "and the same command resumes from them"
            ) from None


def _compact(launches: Sequence[Launch]) -> dict[str, Any]:
    """Say once what the launches share, since histories are kept in git."""
    rows = [msgspec.to_builtins(launch, str_keys=True) for launch in launches]
    shared = {
        key: value for key, value in rows[0]["case"].items() if all(row["case"].get(key) == value for row in rows)
    }
    own = [
        {key: value for key, value in row.items() if key != "context" and (value or key not in _ZERO_BY_DEFAULT)}
        | {"case": {key: value for key, value in row["case"].items() if key not in shared}}
        for row in rows
    ]
    return {"context": rows[0]["context"], "case": shared, "launches": own}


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


def _without_paths(finding: Finding) -> Finding:
    if finding.axis != "python":
        return finding
    return replace(finding, from_=(finding.baseline or finding.case).environment, to=finding.case.environment)
