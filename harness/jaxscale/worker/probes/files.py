"""Note each file that a worker reads or writes through Python, and as `$NAME` each variable that the user's code reads.

Each is noted as it happens, so that a crash loses none.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxscale.worker.channel import Channel
from jaxscale.worker.protocol import FileUse

_WRITING = os.O_WRONLY | os.O_CREAT  # not O_RDWR alone, in which NumPy maps an input
_IMPORTING = re.compile(r"importlib|pkgutil|pkg_resources")
_LOOK = "jaxscale.look"
_EVENTS = frozenset(
    (_LOOK, "open", "exec", "import", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "sqlite3.connect")
)


def track_files(channel: Channel) -> None:
    """An audit hook cannot be removed and slows tracing a little, so only a case's first launches have one."""
    log = os.open(os.path.join(channel.folder, f"{channel.rank}.files"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    ignored = ("/proc/", "/sys/", "/dev/", channel.folder, sys.pycache_prefix or channel.folder)
    standard_library = sysconfig.get_path("stdlib")
    seen: set[tuple[str, FileUse]] = set()

    def note(path: str, use: FileUse) -> None:
        if (path, use) not in seen:
            seen.add((path, use))
            is_replaced = use == "write" and os.access(path, os.F_OK)
            with contextlib.suppress(OSError):
                os.write(log, json.dumps([path, "overwrite" if is_replaced else use]).encode() + b"\n")

    def hear(event: str, args: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        given, use = _path_and_use(event, args)
        if not isinstance(given, (str, bytes, os.PathLike)):
            return
        with contextlib.suppress(OSError):
            path = os.path.abspath(os.fsdecode(given))
            if path.startswith(ignored) or _is_in(path, standard_library):
                return
            # Every import lists the folders on the path, whatever else they hold.
            if path not in sys.path or not _IMPORTING.search(sys._getframe(1).f_code.co_filename):
                note(path, use)

    def read_variable(environ: Any, name: str) -> Any:
        caller: Any = sys._getframe(1)
        while caller.f_back and _is_in(caller.f_code.co_filename, standard_library):
            caller = caller.f_back
        if not re.search(r"-packages/|/jaxscale/worker/", caller.f_code.co_filename):
            note(f"${name}", "read")
        return get_variable(environ, name)

    environ_type: Any = type(os.environ)
    get_variable, environ_type.__getitem__ = environ_type.__getitem__, read_variable
    sys.addaudithook(hear)
    for owner, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
        setattr(owner, name, _audited(getattr(owner, name)))


def _audited(look: Callable[..., bool]) -> Callable[..., bool]:
    """Python has no audit event for asking whether a file is there, by which a program skips its work."""

    @functools.wraps(look)
    def looking(path: Any, *args: Any, **kwargs: Any) -> bool:
        if is_there := look(path, *args, **kwargs):
            sys.audit(_LOOK, path)
        return is_there

    return looking


def _is_in(file: str, standard_library: str) -> bool:
    return file.startswith("<frozen") or (file.startswith(standard_library) and "-packages" not in file)


def _path_and_use(event: str, args: tuple[Any, ...]) -> tuple[object, FileUse]:
    if event == "open":
        return args[0], "write" if args[2] & _WRITING else "read"
    if event == "exec":  # a module's source is not opened while its bytecode is current
        name = getattr(args[0], "co_filename", "<none>")
        return None if name.startswith("<") else name, "read"
    if event in ("import", "os.rename"):
        return args[1], "read" if event == "import" else "write"
    return args[0], "write" if event == "os.mkdir" else "look" if event == _LOOK else "read"
