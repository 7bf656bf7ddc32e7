"""Turn what people type for the versions of a package into versions on the index."""

import functools
import re
from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from jaxscale.common.errors import UsageError
from jaxscale.environments import catalogue
from jaxscale.environments.select import NEWEST


def select_versions(package: str, texts: Sequence[str]) -> list[str]:
    """Those that the texts name, in their order. A range has both ends, and no yanked or early release between."""
    if package in ("jax", "jaxlib"):
        raise UsageError(f"--package {package}: choose JAX itself with --jax")
    chosen = []
    for text in texts:
        if ".." not in text:
            chosen.append(_find(package, text))
            continue
        first, last = (part.strip() for part in re.split(r"\.{2,}", text, maxsplit=1))
        start, end = _find(package, first) if first else _usual(package)[0], _find(package, last or NEWEST[0])
        if start > end:
            raise UsageError(f"--package {package}={text} runs backwards; write {end}..{start}")
        chosen += sorted({start, end, *(one for one in _usual(package) if start < one < end)})
    return list(map(str, chosen))


@functools.cache
def _listed(package: str) -> dict[Version, bool]:
    return catalogue.versions_of(package)


def _usual(package: str) -> list[Version]:
    if usual := [one for one, is_yanked in _listed(package).items() if not is_yanked and not one.is_prerelease]:
        return usual
    raise UsageError(f"--package {package}: the index has no final release of it")


def _find(package: str, text: str) -> Version:
    if text.lower() in NEWEST:
        return _usual(package)[-1]
    try:
        version = Version(text.lstrip("="))
    except InvalidVersion:
        raise UsageError(f"--package {package}={text}: write versions like 0.7.0,0.7.1 or A..B or latest") from None
    if found := next((one for one in _listed(package) if one == version), None):
        return found
    usual = _usual(package)
    around = [one for one in usual if one < version][-1:] + [one for one in usual if one > version][:1]
    raise UsageError(f"{package} {version} is not a release; nearest: {' and '.join(map(str, around))}")
