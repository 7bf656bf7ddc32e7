"""Save a profile as a trace that Perfetto opens: XLA's events, under a track of the user's own lines."""

import gzip
import os
import re
import time
from pathlib import Path

import msgspec

from jaxscale.common.cache import is_marked, mark_as_ours
from jaxscale.common.privacy import digest, scrub
from jaxscale.study.profile.taking import Profile
from jaxscale.targets.files import public_path
from jaxscale.targets.lines import file_name

_MOST_EVENTS = 30_000
_FILES_KEPT = 20
_OWN_NAME = re.compile(r"\d{8}T\d{6}-[0-9a-f]{6}\.json\.gz")


def save_trace(profile: Profile, results: Path) -> str | None:
    """Returns its name. Traces are large, so they stay out of git and only the latest are kept."""
    if not (rank := profile.busiest):
        return None
    recording, events = rank.recording, list[dict[str, object]]()
    origin = min(
        [*(one.start for one in recording.stretches), *(one.start for one in recording.compilations)], default=0.0
    )

    def add(name: str, start: float, seconds: float, process: int, thread: int) -> None:
        times = {"ts": round((start - origin) * 1e6, 3), "dur": round(seconds * 1e6, 3)}
        events.append({"name": name, "ph": "X", "pid": process, "tid": thread, **times})

    lines = [
        f"{file_name(profile.case, spot.file)}:{spot.line} {callee}" if spot else "the call"
        for spot, callee, _ in recording.activities
    ]
    for one in recording.stretches[:_MOST_EVENTS]:
        add(lines[one.activity].strip(), one.start, one.end - one.start, 1, 1)
    for step in recording.compilations[:_MOST_EVENTS]:
        add(f"{step.step} {step.function}", step.start, step.end - step.start, 1, 2)
    for window, own in zip(recording.windows, rank.events, strict=True):
        own = own[: _MOST_EVENTS // len(rank.events)]
        names = {name: scrub(name) for name in {event.name for event in own}}
        for event in own:
            add(names[event.name], window.start + event.ts / 1e6, event.dur / 1e6, 2, event.tid % 2**31)
    events += (
        {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}}
        for pid, name in ((1, "Python"), (2, "XLA"))
    )
    folder = _folder_in(results.absolute())
    for old in sorted(one for one in folder.iterdir() if _OWN_NAME.fullmatch(one.name))[: 1 - _FILES_KEPT]:
        old.unlink(missing_ok=True)
    path = folder / f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{digest(profile.case.id)[:6]}.json.gz"
    path.write_bytes(gzip.compress(msgspec.json.encode({"traceEvents": events}), compresslevel=1))
    return public_path(path) if path.is_relative_to(Path.cwd()) else str(path)


def _folder_in(results: Path) -> Path:
    """The user may have a folder of traces there already."""
    folder = results / "traces"
    while os.path.lexists(folder) and not is_marked(folder):
        folder = folder.with_name(f"jaxscale-{folder.name}")
    if not folder.exists():
        folder.mkdir(parents=True)
        mark_as_ours(folder)
        (folder / ".gitignore").write_text("*\n")
    return folder
