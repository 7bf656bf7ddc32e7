"""Locks: one through which a machine's users take turns, and those that guard a cache which several machines share."""

import contextlib
import fcntl
import functools
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from jaxscale.common.cache import cache_folder
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say

_this_thread = threading.local()


@contextlib.contextmanager
def exclusive_use() -> Iterator[None]:
    """Wait until no other jaxscale on this machine is measuring or building. A holder may ask again."""
    if getattr(_this_thread, "holds_lock", False):
        yield
        return
    # Not under TMPDIR or the home folder: measurements of different users disturb each other too.
    descriptor = _open(os.environ.get("JAXSCALE_LOCK") or "/tmp/jaxscale.lock")
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another jaxscale measurement on this machine to finish")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _this_thread.holds_lock = True
        yield
    finally:
        _this_thread.holds_lock = False
        os.close(descriptor)


@contextlib.contextmanager
def building(folder: Path) -> Iterator[None]:
    """Wait for this machine, and then for any other that is building this folder of the cache."""
    with exclusive_use():
        descriptor = _open(_lock_of(folder, "building"))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


@functools.cache
def keep_in_use(folder: Path) -> None:
    """Spare this folder of the cache from pruning, for as long as this process lives."""
    with contextlib.suppress(UsageError, OSError):  # nobody can prune a cache that cannot be written
        fcntl.flock(_open(_lock_of(folder, "in-use")), fcntl.LOCK_SH)


@contextlib.contextmanager
def unless_in_use(folder: Path) -> Iterator[bool]:
    """Whether no process on any machine uses this folder. If so, none can begin to until this ends."""
    descriptor = _open(_lock_of(folder, "in-use"))
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except BlockingIOError:
            is_free = False
        yield is_free
    finally:
        os.close(descriptor)


def _lock_of(folder: Path, purpose: str) -> str:
    return str(cache_folder() / "locks" / ".".join((*folder.relative_to(cache_folder()).parts, purpose)))


def _open(path: str) -> int:
    """Lock libraries, like the kernel's O_CREAT, refuse another user's file in a sticky folder such as /tmp."""
    try:
        with contextlib.suppress(FileExistsError):
            os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
            created = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(created, 0o666)
            return created
        # Nothing is ever written, but NFS locks only a file that is open for writing.
        return os.open(path, (os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY) | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise UsageError(
            f"cannot open the lock {path}: {error.strerror}; see JAXSCALE_LOCK and JAXSCALE_CACHE"
        ) from None
