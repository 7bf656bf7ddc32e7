"""List, build ahead and prune the release environments."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxscale.common.cache import cache_folder, own_folder
from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.progress import say, warn
from jaxscale.environments import build, cuda
from jaxscale.environments.catalogue import Release
from jaxscale.environments.extras import Extra, resolve_extras
from jaxscale.environments.lock import unless_in_use
from jaxscale.environments.select import select
from jaxscale.model.environments import Environment

_BYTES_PER_ENVIRONMENT = 0.5e9  # on average; neighbours share files through uv's hard links
_BYTES_WITH_CUDA = 2e9


def listing(releases: Sequence[Release]) -> list[str]:
    lines = []
    for release in releases:
        built = "built" if build.is_built(build.folder_for(release)) else ""
        lines.append(f"{release.version:<10}{release.released or ''!s:<12}{release.obstacle or built}".rstrip())
    folder = build.environments_folder()
    return [*lines, f"{len(_folders())} environments take {_disk_bytes(_folders()) / 1e9:.1f} GB in {folder}"]


def build_all(releases: Sequence[Release], extras: Sequence[Extra]) -> tuple[list[Environment], dict[str, str]]:
    """The environments that can be built, and why each other release cannot."""
    skipped = {release.version: release.obstacle for release in releases if release.obstacle}
    wanted = [release for release in releases if not release.obstacle]
    if missing := sum(not build.is_built(build.folder_for(release, extras)) for release in wanted):
        cache_folder().mkdir(parents=True, exist_ok=True)
        needed, free = (
            missing * (_BYTES_WITH_CUDA if cuda.EXTRA in extras else _BYTES_PER_ENVIRONMENT),
            shutil.disk_usage(cache_folder()).free,
        )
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


def extras_for(texts: Sequence[str], platform: str | None) -> list[Extra]:
    if platform not in (None, "cpu", "gpu"):
        raise UsageError(f"--platform {platform} needs --python: jaxscale builds environments for cpu and gpu only")
    return [*resolve_extras(texts), *[cuda.EXTRA] * (platform == "gpu")]


def announce_downloads(releases: Sequence[Release], extras: Sequence[Extra]) -> None:
    """CUDA's packages dwarf all the rest."""
    missing = [one for one in releases if not one.obstacle and not build.is_built(build.folder_for(one, extras))]
    pins = set[tuple[str, str]]()
    for release in missing if cuda.EXTRA in extras else ():
        with contextlib.suppress(Uninstallable):  # its build says why
            pins.update(cuda.resolved(release, build.cutoff_of(release)).items())
    if pins:
        sizes = [cuda.download_bytes(*pin) for pin in pins]
        amount = f"{sum(sizes) / 1e9:.1f} GB" if all(sizes) else "several GB"
        say(f"the GPU environments will download {amount} in {len(pins)} CUDA packages, less what uv has cached")


def build_ahead(spec: str, texts: Sequence[str], platform: str) -> None:
    releases, extras = select(spec), extras_for(texts, platform)
    announce_downloads(releases, extras)
    for reason in build_all(releases, extras)[1].values():
        warn(reason)


def prune(keep: str | None) -> str:
    spared = {release.version for release in select(keep)} if keep else set()
    doomed = [one for one in _folders() if one.name.partition("+")[0] not in spared or not build.is_built(one)]
    before, removed = _disk_bytes(doomed), 0
    for folder in doomed:
        with unless_in_use(folder) as is_free:
            if is_free:
                build.remove(folder)
                removed += 1
    with unless_in_use(cache_folder()) as is_idle:
        names = ("jobs",) if spared else ("jobs", "wheels", "bytecode", "resume", "layers", "checkouts", "resolved")
        for name in names if is_idle else ():
            shutil.rmtree(own_folder(name), ignore_errors=True)
    kept = f", and kept {len(doomed) - removed} that running jobs use" * (removed < len(doomed))
    return (
        f"removed {removed} environments, {(before - _disk_bytes(doomed)) / 1e9:.1f} GB{kept}; "
        "uv's cache shares those files until `uv cache clean`"
    )


def _folders() -> list[Path]:
    return sorted(path for path in build.environments_folder().glob("*") if build.is_ours(path))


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
