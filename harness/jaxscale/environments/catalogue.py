"""The JAX releases on the package index, cached so that built environments work offline."""

import contextlib
import os
import re
import sys
import time
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.tags import platform_tags
from packaging.utils import parse_wheel_filename
from packaging.version import InvalidVersion, Version

from jaxscale.common.cache import cache_folder
from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.progress import warn
from jaxscale.environments import indexes
from jaxscale.environments.uv import run_uv

if TYPE_CHECKING:
    import pypi_simple

OLDEST = Version("0.4.13")
YANKED = "it was yanked"
_FRESH_FOR_S = 6 * 3600


class Release(msgspec.Struct, frozen=True):
    version: str
    released: date | None
    pythons: tuple[str, ...]  # those that its jaxlib has wheels for on this platform
    obstacle: str | None = None  # why it cannot be installed


class _IndexFile(msgspec.Struct, frozen=True):
    name: str
    uploaded: date | None
    yanked: bool
    requires_python: str | None


def releases(*, refresh: bool = False, offline: bool = False) -> list[Release]:
    """Every release from OLDEST on, in version order. `offline` never asks the index, and may return none."""
    path = cache_folder() / "releases.json"
    known = _load(path)
    if offline or (known and not refresh and time.time() - path.stat().st_mtime < _FRESH_FOR_S):
        return known
    try:
        fetched = _fetch(known)
    except UsageError as error:
        if not known or refresh:
            raise
        warn(f"{error}; using the list of releases from {date.fromtimestamp(path.stat().st_mtime)}")
        with contextlib.suppress(OSError):
            path.touch()
        return known
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.uname().nodename}-{os.getpid()}")
    draft.write_bytes(msgspec.json.encode(fetched))
    draft.replace(path)
    return fetched


def _load(path: Path) -> list[Release]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Release])
    except (OSError, msgspec.DecodeError):
        return []


def _fetch(known: list[Release]) -> list[Release]:
    jax, jaxlib = (
        {
            version: files
            for version, files in _index_files(name).items()
            if version >= OLDEST and not version.is_prerelease
        }
        for name in ("jax", "jaxlib")
    )
    wheels = {version: pythons for version, files in jaxlib.items() if (pythons := _pythons_with_wheels(files))}
    installable_before = {release.version for release in known if not release.obstacle}
    found = []
    for version, files in sorted(jax.items()):
        uploaded = min((file.uploaded for file in files if file.uploaded), default=None)
        nearest_jaxlib = max((built for built in wheels if built <= version), default=None)
        requires = SpecifierSet(files[0].requires_python or "")
        pythons = tuple(python for python in (wheels[nearest_jaxlib] if nearest_jaxlib else ()) if python in requires)
        obstacle = None
        if all(file.yanked for file in files):
            obstacle = YANKED
        elif not pythons or not (
            version in wheels or str(version) in installable_before or _resolves(version, pythons[0])
        ):
            obstacle = "the index has no jaxlib for it on this platform"
        found.append(Release(str(version), uploaded, pythons, obstacle))
    return found


def versions_of(project: str) -> dict[Version, bool]:
    """Every version of a project on the index, in order, and whether it was yanked."""
    return {version: all(file.yanked for file in files) for version, files in sorted(_index_files(project).items())}


def packages_of(project: str) -> list["pypi_simple.DistributionPackage"]:
    """A project's files on the configured indexes."""
    import pypi_simple  # slow to import, and rarely needed

    known, packages = indexes.configured(), []
    for url in (*known.extra, known.default or indexes.public_index()):
        if url in known.extra and not url.startswith("http"):
            continue
        try:
            with pypi_simple.PyPISimple(url, auth=indexes.credentials(url)) as client:
                packages += client.get_project_page(project, timeout=20).packages
        except pypi_simple.NoSuchProjectError:
            continue
        except (OSError, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            problem = "wants other credentials" if status in (401, 403) else type(error).__name__
            raise UsageError(f"cannot reach the package index to list the releases of {project} ({problem})") from None
        if not known.are_merged:
            break
    if not packages:
        raise UsageError(f"the configured package index has no project named {project}")
    return packages


def _index_files(project: str) -> dict[Version, list[_IndexFile]]:
    files: dict[Version, list[_IndexFile]] = {}
    for package in packages_of(project):
        with contextlib.suppress(InvalidVersion):
            version = Version(package.version or "")
            uploaded = package.upload_time.date() if package.upload_time else None
            file = _IndexFile(package.filename, uploaded, package.is_yanked, package.requires_python)
            files.setdefault(version, []).append(file)
    return files


def _pythons_with_wheels(files: list[_IndexFile]) -> tuple[str, ...]:
    here = set(platform_tags())
    usable = [file.name for file in files if file.name.endswith(".whl") and not file.yanked]
    tags = [tag for name in usable for tag in parse_wheel_filename(name)[3]]
    minors = {int(tag.interpreter[3:]) for tag in tags if tag.platform in here and re.fullmatch(r"cp3\d+", tag.abi)}
    return tuple(f"3.{minor}" for minor in sorted(minors) if minor >= 9)


def _resolves(version: Version, python: str) -> bool:
    """Only the resolver knows whether a release with no jaxlib of its own accepts an earlier one."""
    try:
        run_uv(
            "pip", "compile", "--python", sys.executable, "--python-version", python, "-", stdin=f"jax[cpu]=={version}"
        )
    except Uninstallable:
        return False
    return True
