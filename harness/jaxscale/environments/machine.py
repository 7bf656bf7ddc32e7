"""This machine: its hardware, and jaxscale's cache on it."""

import os
import platform
import sys
from pathlib import Path

import platformdirs
import psutil

from jaxscale.common.errors import UsageError
from jaxscale.model.launches import Hardware
from jaxscale.worker.limits import cpu_model, usable_cores


def require_linux() -> None:
    if sys.platform != "linux":
        raise UsageError(f"measuring needs Linux, because it watches ranks through /proc; this is {sys.platform}")


def hardware() -> Hardware:
    return Hardware(cpu_model(), platform.machine(), usable_cores(), round(psutil.virtual_memory().total / 2**30))


def cache_folder() -> Path:
    return Path(os.environ.get("JAXSCALE_CACHE") or platformdirs.user_cache_dir("jaxscale")).expanduser().absolute()
