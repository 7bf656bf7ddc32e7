"""Run uv against the package index that the user has configured."""

import configparser
import os
import re
import subprocess
import tomllib
from pathlib import Path

import platformdirs
from uv import find_uv_bin

from jaxscale.common.errors import Uninstallable, UsageError

_NETWORK_TROUBLE = re.compile(
    r"Failed to (fetch|download `)|error sending request|dns error|network was disabled", re.I
)


def index_url() -> str | None:
    """The index set for uv, else for pip, else None for the default one."""
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if os.environ.get(name):
            return os.environ[name]
    user = platformdirs.user_config_path()
    for path in (Path("uv.toml"), user / "uv/uv.toml", Path("/etc/uv/uv.toml")):
        if path.is_file() and (url := _uv_index(path)):
            return url
    pip = configparser.RawConfigParser(strict=False)
    files = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", Path.home() / ".pip/pip.conf", user / "pip/pip.conf")
    pip.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    return pip.get("install", "index-url", fallback=None) or pip.get("global", "index-url", fallback=None)


def _uv_index(path: Path) -> str | None:
    try:
        settings = tomllib.loads(path.read_text())
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    defaults = [index["url"] for index in settings.get("index", []) if index.get("default")]
    url: str | None = defaults[0] if defaults else settings.get("pip", {}).get("index-url", settings.get("index-url"))
    return url


def run_uv(*args: str | Path, stdin: str = "") -> str:
    """Return uv's output. `Uninstallable` means that it refused; other trouble is a `UsageError`."""
    env = {name: value for name, value in os.environ.items() if name not in ("UV_PYTHON", "UV_EXCLUDE_NEWER")}
    if url := index_url():
        env["UV_DEFAULT_INDEX"] = url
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
    if "No space left" in done.stderr:
        raise UsageError("the disk is full; `jaxscale releases --prune` frees what jaxscale's environments take")
    if _NETWORK_TROUBLE.search(done.stderr):
        raise UsageError("cannot reach the package index; with a network, `jaxscale releases --build` builds ahead")
    raise Uninstallable(reason if len(reason) <= 400 else reason[:397] + "...")
