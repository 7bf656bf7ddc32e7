"""Temporary folders that go away even when the controller is killed."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jaxscale.common.cache import own_folder

# `read` ends when the controller does. The pause lets the ranks stop first.
_JANITOR = 'read -r _; sleep 1; rm -rf -- "$0"'


@contextlib.contextmanager
def scratch_folder(*, shared: bool = False) -> Iterator[Path]:
    """Other nodes cannot see this one's /tmp, so a `shared` folder lies in the cache, beside the environments."""
    parent = own_folder("jobs") if shared else None
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="jaxscale-", dir=parent)
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.enter_context(janitor)
        stack.callback(janitor.kill)
        yield Path(folder)
