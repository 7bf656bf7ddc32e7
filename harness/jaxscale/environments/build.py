"""Build and cache one environment per release. Only one with a marker file, written last, counts as built."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.version import Version

from jaxscale.common.cache import cache_folder, is_marked, mark_as_ours
from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.privacy import digest
from jaxscale.common.progress import say
from jaxscale.environments import cuda, select
from jaxscale.environments.catalogue import Release
from jaxscale.environments.existing import installed_packages, warm_up
from jaxscale.environments.extras import Extra
from jaxscale.environments.lock import building, keep_in_use
from jaxscale.environments.pythons import python_for
from jaxscale.environments.uv import run_uv
from jaxscale.model.environments import Addition, Environment, Recipe

COMPANIONS = ("diffrax", "equinox", "scipy")
TOOLS = ("mpi4py", "mpich", "threadpoolctl")
_MARKER = "jaxscale-packages.json"
_GRACE = timedelta(days=14)  # for companions to catch up with a release


def environments_folder() -> Path:
    return cache_folder() / "environments"


def folder_for(release: Release, extras: Sequence[Extra] = ()) -> Path:
    suffix = f"+{digest(sorted(extra.addition.label for extra in extras))}" if extras else ""
    return environments_folder() / f"{release.version}{suffix}"


def is_built(folder: Path) -> bool:
    return (folder / _MARKER).is_file() and (folder / "bin/python").exists()


def is_ours(folder: Path) -> bool:
    return is_marked(folder) or (os.path.isfile(folder / _MARKER) and not folder.is_symlink())


def release_environment(release: Release, extras: Sequence[Extra] = ()) -> Environment:
    """The release with the packages of its day, built on first use."""
    folder, recipe = folder_for(release, extras), Recipe(release.version, tuple(extra.addition for extra in extras))
    try:
        return _ensure(folder, release, recipe, lambda: _install_of_its_day(folder, release, extras))
    except Uninstallable as error:
        hint = "" if extras else f"; {select.nearest(Version(release.version))}"
        raise Uninstallable(f"jax {_title(recipe)} cannot be installed: {error}{hint}") from None


def swapped_environment(
    release: Release, day: Release, pins: Sequence[str], preferred: Mapping[str, str], label: str
) -> Environment:
    """The release with these packages, at the preferred versions where they fit, or else as of `day`."""
    folder = environments_folder() / f"{release.version}+{digest(sorted(pins), preferred, label)}"

    def install() -> None:
        # uv keeps the versions that it finds in its output file, unless a requirement rules one out.
        chosen = folder / "requirements.txt"
        chosen.write_text("".join(f"{name}=={version}\n" for name, version in preferred.items()))
        cutoff = cutoff_for(day.released, *(Requirement(pin).name for pin in pins))
        run_uv("pip", "compile", "-", "--python", folder / "bin/python", "-o", chosen, *cutoff, stdin="\n".join(pins))
        _install(folder, "--no-deps", "-r", str(chosen))

    return _ensure(folder, release, Recipe(release.version, (Addition(label),)), install)


def _ensure(folder: Path, release: Release, recipe: Recipe, install: Callable[[], None]) -> Environment:
    keep_in_use(cache_folder())
    keep_in_use(folder)
    if not is_built(folder):
        with building(folder):
            if not is_built(folder):
                _build(folder, release, _title(recipe), install)
    packages = msgspec.json.decode((folder / _MARKER).read_bytes(), type=dict[str, str])
    return Environment(
        label=release.version,
        python=folder / "bin/python",
        jax=release.version,
        fingerprint=digest(packages, tuple(addition.label for addition in recipe.additions)),
        bytecode=folder / "bytecode",
        packages=tuple(packages.items()),
        recipe=recipe,
        released=release.released.isoformat() if release.released else None,
    )


def _title(recipe: Recipe) -> str:
    return " with ".join((recipe.jax, *(addition.label for addition in recipe.additions)))


def _build(folder: Path, release: Release, title: str, install: Callable[[], None]) -> None:
    interpreter, began = python_for(release), time.monotonic()
    if os.path.lexists(folder) and not is_ours(folder):
        raise UsageError(f"{folder} is in the way, and jaxscale did not make it; move it, or set JAXSCALE_CACHE")
    say(f"building the environment for jax {title}")
    python, bytecode = folder / "bin/python", folder / "bytecode"
    try:
        remove(folder)
        folder.mkdir(parents=True, exist_ok=True)
        mark_as_ours(folder)
        run_uv("venv", "--allow-existing", "--no-project", "--python", interpreter, folder)
        install()
        if problem := warm_up(python, bytecode, "diffrax", "scipy.optimize", "scipy.integrate", "threadpoolctl"):
            raise Uninstallable(f"it does not run here: {problem}")
        (folder / "draft").write_bytes(msgspec.json.encode(installed_packages(python, bytecode)))
        os.replace(folder / "draft", folder / _MARKER)
    except OSError as error:
        raise UsageError(f"cannot build an environment in {folder.parent}: {error.strerror}") from None
    finally:
        if not is_built(folder):
            remove(folder)
    say(f"  built in {time.monotonic() - began:.1f} s")


def _install_of_its_day(folder: Path, release: Release, extras: Sequence[Extra]) -> None:
    wanted = [
        f"jax[cpu]=={release.version}",
        *COMPANIONS,
        *TOOLS,
        *(extra.requirement_for(folder / "bin/python") for extra in extras),
    ]
    if release.released is None and release != select.find("latest"):
        raise Uninstallable("the index gives no upload dates, so the packages of its day cannot be chosen")
    cutoff = cutoff_of(release)
    if cuda.EXTRA in extras:
        pins = [f"{name}=={version}" for name, version in cuda.resolved(release, cutoff).items()]
        extras = [extra for extra in extras if extra != cuda.EXTRA]
        wanted = [*pins, *(one for one in wanted if one != cuda.EXTRA.requirement)]
    try:
        _install(folder, *cutoff, *wanted)
    except Uninstallable:
        if not extras:
            raise
        # An extra may be younger than the release: then take the newest version that accepts it.
        _install(folder, *cutoff, *wanted[: -len(extras)])
        _install(folder, f"jax[cpu]=={release.version}", *wanted[-len(extras) :])


def cutoff_of(release: Release) -> list[str]:
    # jax pins its jaxlib, some of which were uploaded again years later.
    return cutoff_for(release.released, "jaxlib", *TOOLS)


def cutoff_for(day: date | None, *exempt: str) -> list[str]:
    """uv's options for the packages of that day."""
    if day is None:
        return []
    return [
        f"--exclude-newer={day + _GRACE}T23:59:59Z",
        *(f"--exclude-newer-package={name}=false" for name in exempt),
    ]


def _install(folder: Path, *args: str) -> None:
    run_uv("pip", "install", "--python", folder / "bin/python", *args)


def remove(folder: Path) -> None:
    """The marker goes first, so that a half-deleted environment never looks built. It stays ours until it is gone."""
    with contextlib.suppress(OSError):
        mark_as_ours(folder)
        (folder / _MARKER).unlink(missing_ok=True)
    for part in folder.glob("*/"):
        shutil.rmtree(part, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
