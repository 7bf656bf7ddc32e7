"""List, build ahead and prune the release environments."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.progress import say, warn
from jaxscale.environments import build
from jaxscale.environments.catalogue import Release
from jaxscale.environments.extras import Extra, resolve_extras
from jaxscale.environments.lock import exclusive_use
from jaxscale.environments.machine import cache_folder
from jaxscale.environments.select import select
from jaxscale.model.environments import Environment

_BYTES_PER_ENVIRONMENT = 0.5e9  # on average; neighbours share files through uv's hard links


def listing(releases: Sequence[Release]) -> list[str]:
    lines = []
    for release in releases:
        built = "built" if build.is_built(build.folder_for(release)) else ""
        lines.append(f"{release.version:<10}{release.released or ''!s:<12}{release.obstacle or built}".rstrip())
    folder = build.environments_folder()
    return [*lines, f"{len(_folders())} environments take {_disk_bytes([folder]) / 1e9:.1f} GB in {folder}"]


def build_all(releases: Sequence[Release], extras: Sequence[Extra]) -> tuple[list[Environment], dict[str, str]]:
    """The environments that can be built, and why each other release cannot."""
    skipped = {release.version: release.obstacle for release in releases if release.obstacle}
    wanted = [release for release in releases if not release.obstacle]
    if missing := sum(not build.is_built(build.folder_for(release, extras)) for release in wanted):
        cache_folder().mkdir(parents=True, exist_ok=True)
        needed, free = missing * _BYTES_PER_ENVIRONMENT, shutil.disk_usage(cache_folder()).free
        amounts = (
            f"{missing} environment(s) to build, taking about {needed / 1e9:.1f} GB of the {free / 1e9:.1f} GB free"
        )
        if needed > free:
            raise UsageError(
                f"{amounts}; narrow --jax, set JAXSCALE_CACHE to a larger disk, or `jaxscale releases --prune`"
            )
        say(amounts)
    environments = []
    for release in wanted:
        try:
            environments.append(build.release_environment(release, extras))
        except Uninstallable as error:
            skipped[release.version] = str(error)
    if not environments:
        raise Uninstallable(skipped[wanted[-1].version])
    return environments, skipped


def build_ahead(spec: str, extras: Sequence[str]) -> None:
    for reason in build_all(select(spec), resolve_extras(extras))[1].values():
        warn(reason)


def prune(keep: str | None) -> str:
    spared = {release.version for release in select(keep)} if keep else set()
    with exclusive_use():
        doomed = [
            folder for folder in _folders() if folder.name.partition("+")[0] not in spared or not build.is_built(folder)
        ]
        size = _disk_bytes(doomed)
        for folder in doomed:
            build.remove(folder)
        for name in ("jobs",) if spared else ("jobs", "wheels", "bytecode", "resume", "layers", "checkouts"):
            shutil.rmtree(cache_folder() / name, ignore_errors=True)
    return (
        f"removed {len(doomed)} environments, {size / 1e9:.1f} GB; uv's cache shares those files until `uv cache clean`"
    )


def _folders() -> list[Path]:
    return sorted(path for path in build.environments_folder().glob("*") if path.is_dir())


def _disk_bytes(folders: Iterable[Path]) -> int:
    """Files that are hard links to each other count once."""
    sizes = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                with contextlib.suppress(OSError):
                    status = os.lstat(os.path.join(parent, name))
                    sizes[status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())
