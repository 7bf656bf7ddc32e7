"""Turn what people type for a release, a list or a range into releases."""

import re

from packaging.version import InvalidVersion, Version

from jaxscale.common.errors import UsageError
from jaxscale.environments import catalogue
from jaxscale.environments.catalogue import OLDEST, Release

NEWEST = ("latest", "newest", "head")


def parse_version(text: str) -> Version:
    try:
        return Version(re.sub(r"^jax(\[\w+\])?\s*(===?|-|@)?\s*", "", text.strip(), flags=re.IGNORECASE))
    except InvalidVersion:
        raise UsageError(f"{text.strip()!r} is not a JAX release; write one like 0.4.31, A..B or latest") from None


def select(spec: str, *, with_obstacles: bool = False) -> list[Release]:
    """The releases that `spec` names, in its order. Ranges include both ends and leave out what cannot install."""
    chosen: list[Release] = []
    for part in re.split(r"\s*,\s*", spec.strip(" ,")):
        if ".." in part:
            chosen += _between(*re.split(r"\.{2,}", part, maxsplit=1))
        else:
            chosen.append(find(part))
    chosen = [release for release in chosen if with_obstacles or not release.obstacle]
    if not chosen:
        raise UsageError(f"no release in {spec} can be installed here; `jaxscale releases` lists those that can")
    return chosen


def find(name: str, *, allow_obstacle: bool = False) -> Release:
    if name.strip().lower() in NEWEST:
        return _installable(catalogue.releases())[-1]
    version = parse_version(name)
    release = _named(version, catalogue.releases(offline=True))
    if release is None or release.obstacle:
        known = catalogue.releases()
        if known and version > Version(known[-1].version):
            known = catalogue.releases(refresh=True)  # it may have come out today
        release = _named(version, known)
        if release is None:
            problem = f"is older than {OLDEST}, the oldest supported" if version < OLDEST else "is not a release"
            raise UsageError(f"jax {version} {problem}; {nearest(version)}")
        if release.obstacle and not allow_obstacle:
            raise UsageError(f"jax {version} cannot be installed: {release.obstacle}; {nearest(version)}")
    return release


def nearest(version: Version) -> str:
    versions = [Version(release.version) for release in _installable(catalogue.releases())]
    around = [v for v in versions if v < version][-1:] + [v for v in versions if v > version][:1]
    return "nearest: " + " and ".join(map(str, around))


def _between(first: str, last: str) -> list[Release]:
    start = Version(find(first, allow_obstacle=True).version) if first.strip() else OLDEST
    end = Version(find(last.strip() or "latest", allow_obstacle=True).version)
    if start > end:
        raise UsageError(f"the range {start}..{end} runs backwards; write {end}..{start}")
    return [release for release in catalogue.releases(offline=True) if start <= Version(release.version) <= end]


def _named(version: Version, known: list[Release]) -> Release | None:
    return next((release for release in known if Version(release.version) == version), None)


def _installable(known: list[Release]) -> list[Release]:
    usable = [release for release in known if not release.obstacle]
    if not usable:
        raise UsageError("the package index has no JAX release that installs on this platform")
    return usable
