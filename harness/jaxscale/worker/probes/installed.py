"""The files in site-packages that are the user's own: those of a project folder that `--with` added."""

from __future__ import annotations

import functools
import os
import re

from jaxscale.worker.limits import read_text
from jaxscale.worker.probes.packages import distributions, split_at_site

# Not any local path counts, since conda's packages note the folder that they were built in.
_OUR_WHEEL = re.compile(r'"file://[^"]*/wheels/[0-9a-f]{10}/[^/"]+\.whl"')


def path_in_a_local_project(file: str) -> str | None:
    site, inside = split_at_site(file)
    return inside if site and inside in _project_files(site) else None


def library_paths(site: str) -> list[str]:
    """The beginnings of the paths of everything else in one site-packages folder."""
    if not (own := {file.partition("/")[0] for file in _project_files(site)}):
        return [site]
    others = (os.path.join(site, name) for name in os.listdir(site) if name not in own)
    return [path + os.sep * os.path.isdir(path) for path in others if not path.endswith(".dist-info")]


@functools.cache
def _project_files(site: str) -> frozenset[str]:
    projects = (one for *_, one in distributions(site) if _OUR_WHEEL.search(read_text(f"{one}/direct_url.json")))
    return frozenset(line.rsplit(",", 2)[0] for one in projects for line in read_text(f"{one}/RECORD").splitlines())
