"""Put a few packages over an environment, in a folder of their own, without copying or changing the environment."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from importlib import metadata
from pathlib import Path

import msgspec
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from jaxscale.common.cache import own_folder
from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.common.privacy import digest
from jaxscale.common.progress import detail, say
from jaxscale.environments.build import cutoff_for
from jaxscale.environments.declarations import project_folder
from jaxscale.environments.existing import unpublished_packages, warm_up
from jaxscale.environments.lock import building
from jaxscale.environments.resolution import Resolution
from jaxscale.environments.scratch import scratch_folder
from jaxscale.environments.sites import is_a_package
from jaxscale.environments.sources import name_in, sources_of
from jaxscale.environments.uv import run_uv
from jaxscale.environments.wheels import wheel_of
from jaxscale.model.environments import Environment

_HELD = ("jax", "jaxlib")
_CONTENTS = "packages.json"


def with_packages(
    base: Environment, requirements: Sequence[str], preferred: Mapping[str, str] | None = None
) -> Environment:
    """`base` with these requirements met. JAX is held, and any other package moves only if it must.

    `preferred` has versions for the packages that `base` lacks.
    """
    if all(_is_met(text, dict(base.packages)) for text in requirements):
        return base

    def fill(site: Path) -> dict[str, str]:
        detail(f"adding {', '.join(requirements)} to {base.label}")
        changed = _resolve(base, requirements, preferred or {}, site.with_name("requirements.txt"))
        if changed:
            run_uv("pip", "install", "--python", base.python, "--target", site, "--no-deps", *map(str, changed))
        return {one.name: "".join(each.version for each in one.specifier) or "unknown" for one in changed}

    return _with_a_layer(base, (sorted(requirements), preferred), fill)


def has_layer_for(base: Environment, requirements: Sequence[str]) -> bool:
    return _folder_of(base, (sorted(requirements), None)).is_dir()


def with_resolved(base: Environment, resolution: Resolution, names: Sequence[str], project: Path) -> Environment:
    """`base` with exactly these packages of a resolution."""

    def fill(site: Path) -> dict[str, str]:
        say(f"installing a commit's own {', '.join(f'{name} {resolution.versions[name]}' for name in names)}")
        resolution.install(names, project, base.python, "--target", site)
        return {name: resolution.versions[name] for name in names}

    if not names:
        return base
    environment = _with_a_layer(base, [resolution.entries[name] for name in names], fill)
    warm_up(base.python, base.bytecode, PYTHONPATH=os.pathsep.join(map(str, environment.layers)))
    return replace(environment, jax=dict(environment.packages)["jax"] if "jax" in names else base.jax)


def with_its_projects(base: Environment) -> Environment:
    """The environment of a project, with wheels of that project's own packages."""
    wheels = []
    for folder in base.projects:
        try:
            wheels.append(wheel_of(folder, base.python))
        except UsageError:
            if is_a_package(folder):
                raise

    def fill(site: Path) -> dict[str, str]:
        run_uv("pip", "install", "--python", base.python, "--target", site, "--no-deps", *wheels)
        return {name: str(version) for name, version, *_ in (parse_wheel_filename(one.name) for one in wheels)}

    return _with_a_layer(base, list(map(str, wheels)), fill) if wheels else base


def _with_a_layer(base: Environment, key: object, fill: Callable[[Path], dict[str, str]]) -> Environment:
    """`fill` installs into the folder that it is given, and returns the versions."""
    folder = _folder_of(base, key)
    if not folder.is_dir():
        with building(folder), scratch_folder(shared=True) as scratch:
            if not folder.is_dir():
                (site := scratch / "layer/site-packages").mkdir(parents=True)
                (site.parent / _CONTENTS).write_bytes(msgspec.json.encode(fill(site)))
                folder.parent.mkdir(parents=True, exist_ok=True)
                site.parent.replace(folder)
    added = msgspec.json.decode((folder / _CONTENTS).read_bytes(), type=dict[str, str])
    packages = tuple(sorted((dict(base.packages) | added).items()))
    return replace(base, packages=packages, layers=(folder / "site-packages", *base.layers))


def _folder_of(base: Environment, key: object) -> Path:
    return own_folder("layers") / digest(str(base.python), base.packages, key)


def _is_met(text: str, packages: Mapping[str, str]) -> bool:
    wanted = Requirement(text)
    version = packages.get(canonicalize_name(wanted.name))
    return bool(version and not wanted.extras and wanted.specifier.contains(version, prereleases=True))


def _resolve(base: Environment, wanted: Sequence[str], preferred: Mapping[str, str], file: Path) -> list[Requirement]:
    """The packages to install. uv keeps the versions that it finds in its output file, unless one is ruled out."""
    own, local = dict(base.packages), _unpublished(base)
    published = {name: version for name, version in own.items() if name not in (*local, "python", "")}
    held = [f"{name}=={published[name]}" for name in _HELD if name in published]
    named = {canonicalize_name(Requirement(text).name) for text in wanted}
    day = date.fromisoformat(base.released) if base.released else None
    of_its_day = cutoff_for(day, *sorted(named | published.keys()))
    # What the user installed from a folder stays, and its name must not fetch a stranger's package.
    excluded = file.with_name("excluded.txt")
    excluded.write_text("\n".join(set(local) - named))

    def attempt(others: Sequence[str], options: Sequence[str]) -> list[Requirement]:
        file.write_text("".join(f"{name}=={version}\n" for name, version in {**preferred, **published}.items()))
        arguments = (f"--python={base.python}", f"--output-file={file}", f"--excludes={excluded}", *options)
        text = run_uv(
            "pip",
            "compile",
            "-",
            "--no-header",
            "--no-annotate",
            *arguments,
            stdin="\n".join([*wanted, *held, *others]),
        )
        return [one for one in map(Requirement, text.splitlines()) if one.url or not _is_met(str(one), own)]

    # Asking for every installed package too makes those move that cannot work with the new ones.
    for others, options in ((list(published), of_its_day), (list(published), [])):
        try:
            return attempt(others, options)
        except Uninstallable:
            continue
    return attempt([], [])


@functools.cache
def _unpublished(base: Environment) -> list[str]:
    if base.recipe:
        return [one.unpublished for one in base.recipe.additions if one.unpublished]
    # What a project took from an index or a folder of its own must not be asked of another.
    sourced = (name for folder in (*base.projects, *filter(None, [project_folder()])) for name in sources_of(folder))
    own = (name_in(one.name) for one in metadata.distributions(path=list(map(str, base.layers))) if _is_local(one))
    return sorted({*unpublished_packages(base), *sourced, *own} & dict(base.packages).keys())


def _is_local(distribution: metadata.Distribution) -> bool:
    return "file://" in (distribution.read_text("direct_url.json") or "")
