"""Note each file that a worker reads or writes through Python, as it happens, so that a crash loses none."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import sysconfig
from typing import Any

from jaxscale.worker.channel import Channel

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_EVENTS = frozenset(("open", "exec", "import", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "sqlite3.connect"))


def track_files(channel: Channel) -> None:
    """An audit hook cannot be removed and slows tracing a little, so only a case's first launch has one."""
    log = os.open(os.path.join(channel.folder, f"{channel.rank}.files"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    ignored = ("/proc/", "/sys/", "/dev/", channel.folder, sys.pycache_prefix or channel.folder)
    standard_library = sysconfig.get_path("stdlib")
    seen: set[tuple[str, bool]] = set()

    def hear(event: str, args: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        given, writes = _path_and_use(event, args)
        if not isinstance(given, (str, bytes, os.PathLike)):
            return
        with contextlib.suppress(OSError):
            path = os.path.abspath(os.fsdecode(given))
            if path.startswith(ignored) or (path.startswith(standard_library) and "-packages" not in path):
                return
            # Every import lists the folders on the path, whatever else they hold.
            if (path, writes) not in seen and path not in sys.path:
                seen.add((path, writes))
                os.write(log, json.dumps([path, writes]).encode() + b"\n")

    sys.addaudithook(hear)


def _path_and_use(event: str, args: tuple[Any, ...]) -> tuple[object, bool]:
    """The path that an audit event names, and whether it is written."""
    if event == "open":
        return args[0], bool(args[2] & _WRITING)
    if event == "exec":  # a module's source is not opened while its bytecode is current
        name = getattr(args[0], "co_filename", "<none>")
        return None if name.startswith("<") else name, False
    if event in ("import", "os.rename"):
        return args[1], event == "os.rename"
    return args[0], event == "os.mkdir"
