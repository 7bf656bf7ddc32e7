"""What `--with` adds to a release's environment: packages from the index, or a local project."""

import os
import tempfile
from pathlib import Path

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.privacy import digest
from jaxscale.environments.machine import cache_folder
from jaxscale.environments.uv import run_uv

_SOURCE_SUFFIXES = {".py", ".toml", ".cfg", ".pyx", ".c", ".cc", ".cpp", ".h", ".rs"}


class Extra(Struct, frozen=True):
    name: str
    label: str
    requirement: str
    source: str | None = None  # a local project as the user gave it, unless that would reveal a folder


def resolve_extra(text: str) -> Extra:
    path = Path(text).expanduser()
    source = None if path.is_absolute() else text
    if (path / "pyproject.toml").is_file() or (path / "setup.py").is_file():
        path = _wheel_of(path.absolute())
    if path.is_file() and path.suffix == ".whl":
        name = canonicalize_name(path.name.split("-")[0])
        label = f"{name}@{digest(path.read_bytes())[:6]}"
        return Extra(name, label, f"{name} @ {path.absolute().as_uri()}", source)
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise UsageError(
            f"--with {text}: neither a requirement such as optax>=0.2 nor a folder with a pyproject.toml or setup.py"
        ) from None
    name = canonicalize_name(requirement.name)
    if name in ("jax", "jaxlib"):
        raise UsageError(f"--with {text}: choose JAX itself with --jax")
    return Extra(name, f"{name}@{digest(text)[:6]}" if requirement.url else str(requirement), str(requirement))


def _wheel_of(project: Path) -> Path:
    """Build once per state of the source, with today's build tools rather than those of a release's day."""
    folder = cache_folder() / "wheels" / digest(str(project), _source_state(project))
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            try:
                run_uv("build", "--wheel", "--out-dir", Path(draft, "built"), project)
            except Uninstallable as error:
                raise UsageError(f"--with {project}: the project does not build: {error}") from None
            Path(draft, "built").replace(folder)
    return next(folder.glob("*.whl"))


def _source_state(project: Path) -> list[tuple[str, int]]:
    state = []
    for folder, subfolders, names in os.walk(project):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and name != "build" and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        files = [Path(folder, name) for name in names]
        state += [(str(file), file.lstat().st_mtime_ns) for file in files if file.suffix in _SOURCE_SUFFIXES]
    return sorted(state)
