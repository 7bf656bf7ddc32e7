"""The lock through which measurements and builds on one machine take turns, whichever users they belong to."""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator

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
        raise UsageError(f"cannot open the lock {path}: {error.strerror}; name another in JAXSCALE_LOCK") from None
