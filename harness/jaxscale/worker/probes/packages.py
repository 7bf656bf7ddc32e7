"""The version of every installed package that this process has imported."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
import sys

from jaxscale.worker.limits import read_text

_KNOWN_BY_NAME = ("jax", "jaxlib", "numpy", "scipy", "diffrax", "equinox", "mpi4py")  # however they are installed


def imported() -> dict[str, str]:
    modules = sys.modules.copy()
    found = {name: str(getattr(modules[name], "__version__", "")) for name in _KNOWN_BY_NAME if name in modules}
    for name, module in modules.items():
        file = getattr(module, "__dict__", {}).get("__file__") if name.count(".") < 2 else None
        folder, marker, inside = str(file).rpartition("-packages/")
        if marker and (owner := _owners(folder + marker).get(inside)):
            found[owner[0]] = owner[1]
    return {"python": platform.python_version(), **found}


@functools.cache
def _owners(folder: str) -> dict[str, tuple[str, str]]:
    """The name and version behind each module near the top of a folder. importlib.metadata takes ten times as long."""
    owners = {}
    with contextlib.suppress(OSError):
        for entry in os.listdir(folder):
            if named := re.fullmatch(r"(.+?)-(.+)\.dist-info", entry):
                files = re.findall(
                    r"^((?:\w+/){1,2}__init__\.py|[\w.-]+\.(?:py|so)),", read_text(f"{folder}{entry}/RECORD"), re.M
                )
                owners.update(dict.fromkeys(files, (re.sub(r"[_.]+", "-", named[1]).lower(), named[2])))
    return owners
