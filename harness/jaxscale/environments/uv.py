"""Run uv against the package index that the user has configured."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from uv import find_uv_bin

from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.environments.indexes import variables_for_uv

_NETWORK_TROUBLE = re.compile(
    r"Failed to (fetch|download `)|error sending request|dns error|network was disabled", re.I
)


def run_uv(*args: str | Path, stdin: str = "", variables: Mapping[str, str] | None = None) -> str:
    """Return uv's output. `Uninstallable` means that it refused; other trouble is a `UsageError`."""
    env = {name: value for name, value in os.environ.items() if name not in ("UV_PYTHON", "UV_EXCLUDE_NEWER")}
    env |= variables_for_uv() | dict(variables or {})
    # The root folder keeps the settings of whichever project the user is in out of the build.
    done = subprocess.run(
        [find_uv_bin(), "--color=never", "--no-progress", *args],
        input=stdin,
        capture_output=True,
        text=True,
        env=env,
        cwd="/",
    )
    if done.returncode == 0:
        return done.stdout
    reason = " ".join(re.sub(r"[^\x20-\x7e]|Using Python .*|//[^/\s]*@", " ", done.stderr).split())
    if full := re.search("No space left|Disk quota exceeded", done.stderr):
        problem = "your disk quota is used up" if "quota" in full[0] else "the disk is full"
        raise UsageError(f"{problem}; `jaxscale releases --prune` frees what jaxscale's environments take")
    if _NETWORK_TROUBLE.search(done.stderr):
        raise UsageError("cannot reach the package index; with a network, `jaxscale releases --build` builds ahead")
    raise Uninstallable(reason if len(reason) <= 400 else reason[:397] + "...")
