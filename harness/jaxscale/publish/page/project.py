"""The user's project as git knows it: its name, and the dates of its commits."""

import contextlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from jaxscale.common.errors import UsageError
from jaxscale.environments.git import git


class Project(NamedTuple):
    name: str
    dates: Mapping[str, str]  # by the commit's hash


UNKNOWN = Project("Your programs", {})


def project_around(results: Path, commits: Collection[str]) -> Project:
    """A repository of the whole home folder is not named, since that would be the user's own name."""
    with contextlib.suppress(UsageError, OSError):  # there may be no git, or no repository
        root = Path(git(results, "rev-parse", "--show-toplevel").strip())
        listed = git(results, "log", "--no-walk", "--ignore-missing", "--format=%H %cs", *commits) if commits else ""
        dates = {commit: date for commit, _, date in (line.partition(" ") for line in listed.splitlines())}
        return Project(UNKNOWN.name if root == Path.home() else root.name, dates)
    return UNKNOWN
