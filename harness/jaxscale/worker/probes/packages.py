"""The version of every installed package that this process has imported."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
import sys
from collections.abc import Iterator

from jaxscale.worker.limits import read_text

_KNOWN_BY_NAME = ("jax", "jaxlib", "numpy", "scipy", "diffrax", "equinox", "mpi4py")  # however they are installed


def imported() -> dict[str, str]:
    modules = sys.modules.copy()
    found = {name: str(getattr(modules[name], "__version__", "")) for name in _KNOWN_BY_NAME if name in modules}
    for name, module in modules.items():
        file = getattr(module, "__dict__", {}).get("__file__") if name.count(".") < 2 else None
        site, inside = split_at_site(str(file))
        if site and (owner := _owners(site).get(inside)):
            found[owner[0]] = owner[1]
    return {"python": platform.python_version(), **found}


def version_of(package: str) -> str:
    """Empty if it is not known. The package need not have been imported."""
    sites = (entry for entry in sys.path if entry.endswith("-packages"))
    return next((owner[1] for site in sites if (owner := _owners(site).get(f"{package}/__init__.py"))), "")


def split_at_site(file: str) -> tuple[str, str]:
    """Its site-packages folder, which is empty if it lies in none, and its path inside that."""
    folder, marker, inside = file.rpartition("-packages/")
    return (folder + marker).removesuffix("/"), inside


def distributions(site: str) -> Iterator[tuple[str, str, str]]:
    """The name, version and metadata folder of each. importlib.metadata takes ten times as long."""
    with contextlib.suppress(OSError):
        for entry in os.listdir(site):
            if named := re.fullmatch(r"(.+?)-(.+)\.dist-info", entry):
                yield re.sub(r"[_.]+", "-", named[1]).lower(), named[2], f"{site}/{entry}"


@functools.cache
def _owners(site: str) -> dict[str, tuple[str, str]]:
    """The name and version behind each module near the top of a folder."""
    owners = {}
    for name, version, metadata in distributions(site):
        files = re.findall(r"^((?:\w+/){1,2}__init__\.py|[\w.-]+\.(?:py|so)),", read_text(f"{metadata}/RECORD"), re.M)
        owners.update(dict.fromkeys(files, (name, version)))
    return owners
