"""Find, or else download, an interpreter that suits a release or a project."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from packaging.specifiers import SpecifierSet

from jaxscale.common.cache import cache_folder
from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.progress import say, warn
from jaxscale.environments.catalogue import Release
from jaxscale.environments.declarations import python_asked_by
from jaxscale.environments.uv import run_uv

# One Python for as many releases as possible, so that it is not what differs between them.
_PREFERRED = ("3.12", "3.11")
_FOR_PROJECTS = (*_PREFERRED, "3.13", "3.14", "3.10", "3.9")


def by_preference(release: Release) -> list[str]:
    return sorted(release.pythons, key=lambda python: (*_PREFERRED, python).index(python))


def installed_python(release: Release) -> Path | None:
    return next((found for python in by_preference(release) if (found := _installed(python))), None)


def python_for(release: Release) -> Path:
    return _python_among(by_preference(release), f"jax {release.version}")


def python_for_project(folder: Path) -> Path:
    preferred, allowed = python_asked_by(folder)
    if preferred:
        try:
            return _python_among([preferred], "the project")
        except Uninstallable as error:
            warn(f"using another Python than the project's: {error}")
    # Any patch may be the one that a bound such as >=3.11.4 allows.
    fitting = [one for one in _FOR_PROJECTS if any(SpecifierSet(allowed).filter([f"{one}.0", f"{one}.99"]))]
    if not fitting:
        raise Uninstallable(f"it needs Python {allowed}, and jaxscale runs on {', '.join(sorted(_FOR_PROJECTS))}")
    return _python_among(fitting, "the project")


def _python_among(wanted: list[str], purpose: str) -> Path:
    if found := next(filter(None, map(_installed, wanted)), None):
        return found
    say(f"downloading Python {wanted[0]} for {purpose}")
    try:
        # Beside the environments, since other nodes may not see the home folder.
        place = {"UV_PYTHON_INSTALL_DIR": str(cache_folder() / "pythons")}
        run_uv("python", "install", "--no-bin", wanted[0], variables=place)
        return Path(run_uv("python", "find", "--no-project", wanted[0], variables=place).strip())
    except UsageError:
        raise Uninstallable(
            f"it needs Python {' or '.join(wanted)}, which is not on this machine and could not be "
            "downloaded (install it and put it on PATH)"
        ) from None


@functools.cache
def _installed(python: str) -> Path | None:
    name = f"python{python}"
    # pyenv's shims fail for versions that are not active, while the interpreters behind them work.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [Path(sys.base_prefix, "bin", name), *sorted(pyenv.glob(f"versions/{python}.*/bin/{name}"))]
    if on_path := shutil.which(name):
        candidates.append(Path(on_path))
    if found := next((candidate for candidate in candidates if _works(candidate)), None):
        return found
    try:  # last, because uv tries every shim on PATH, which can take ten seconds
        return Path(run_uv("python", "find", "--no-project", "--system", python).strip())
    except UsageError:
        return None


def _works(python: Path) -> bool:
    try:
        return subprocess.run([python, "-c", "import ctypes, zlib"], capture_output=True).returncode == 0
    except OSError:
        return False
