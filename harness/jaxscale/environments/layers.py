"""Put a few packages over an environment, in a folder of their own, without copying or changing the environment."""

import functools
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import msgspec
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jaxscale.common.cache import own_folder
from jaxscale.common.errors import Uninstallable
from jaxscale.common.privacy import digest
from jaxscale.common.progress import detail
from jaxscale.environments.build import cutoff_for
from jaxscale.environments.existing import unpublished_packages
from jaxscale.environments.lock import building
from jaxscale.environments.scratch import scratch_folder
from jaxscale.environments.uv import run_uv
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
    folder = own_folder("layers") / digest(str(base.python), base.packages, sorted(requirements), preferred)
    if not folder.is_dir():
        with building(folder):
            if not folder.is_dir():
                _build(folder, base, requirements, preferred or {})
    added = msgspec.json.decode((folder / _CONTENTS).read_bytes(), type=dict[str, str])
    packages = tuple(sorted((dict(base.packages) | added).items()))
    return replace(base, packages=packages, layers=(folder / "site-packages", *base.layers))


def _is_met(text: str, packages: Mapping[str, str]) -> bool:
    wanted = Requirement(text)
    version = packages.get(canonicalize_name(wanted.name))
    return bool(version and not wanted.extras and wanted.specifier.contains(version, prereleases=True))


def _build(folder: Path, base: Environment, requirements: Sequence[str], preferred: Mapping[str, str]) -> None:
    detail(f"adding {', '.join(requirements)} to {base.label}")
    with scratch_folder(shared=True) as scratch:
        changed = _resolve(base, requirements, preferred, scratch / "requirements.txt")
        site = scratch / "layer/site-packages"
        site.mkdir(parents=True)
        if changed:
            run_uv("pip", "install", "--python", base.python, "--target", site, "--no-deps", *map(str, changed))
        versions = {one.name: "".join(each.version for each in one.specifier) or "unknown" for one in changed}
        (site.parent / _CONTENTS).write_bytes(msgspec.json.encode(versions))
        folder.parent.mkdir(parents=True, exist_ok=True)
        site.parent.replace(folder)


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
    return unpublished_packages(base)
