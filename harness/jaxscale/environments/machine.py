"""This machine: its hardware, jaxscale's cache on it, and the lock that keeps measurements apart."""

import contextlib
import functools
import os
import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs
import psutil

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say
from jaxscale.model.launches import Hardware
from jaxscale.worker.limits import cpu_model, usable_cores


def require_linux() -> None:
    if sys.platform != "linux":
        raise UsageError(f"measuring needs Linux, because it watches ranks through /proc; this is {sys.platform}")


def hardware() -> Hardware:
    return Hardware(cpu_model(), platform.machine(), usable_cores(), round(psutil.virtual_memory().total / 2**30))


def hardware_name(described: Hardware) -> str:
    """Names the folder of a machine's results. Two hosts with the same hardware share it."""
    name = f"{described.cpu} {described.arch} {described.cores:g}c {described.memory_gb}g {described.accelerator}"
    return re.sub(r"[^a-z0-9.]+", "-", re.sub(r"\((r|tm)\)", "", name.lower())).strip("-")


def cache_folder() -> Path:
    return Path(os.environ.get("JAXSCALE_CACHE") or platformdirs.user_cache_dir("jaxscale")).expanduser().absolute()


@functools.cache
def _lock() -> filelock.BaseFileLock:
    # Not under TMPDIR or the home folder: measurements of different users disturb each other too.
    return filelock.FileLock(os.environ.get("JAXSCALE_LOCK", "/tmp/jaxscale.lock"), mode=0o666)


@contextlib.contextmanager
def exclusive_use() -> Iterator[None]:
    """Wait until no other jaxscale on this machine is measuring or building."""
    lock = _lock()
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        say("waiting for another jaxscale measurement on this machine to finish")
        lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()
