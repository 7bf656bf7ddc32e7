"""An asv repository whose commits are JAX releases."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import ClassVar

from asv.repo import Repo
from packaging.version import Version

from jaxscale.common.errors import UsageError
from jaxscale.environments import catalogue, select

_AFTER = "after:"  # marks asv's own ranges, which leave out their first end as git's do


class Releases(Repo):  # type: ignore[misc]
    dvcs = "jaxscale"
    _default_branch = "latest"
    # Releases with results, and their dates. They need no package index, so reading results works offline.
    stored: ClassVar[dict[str, str | None]] = {}

    def __init__(self, url: str, mirror_path: str) -> None:
        """There is nothing to clone."""

    @classmethod
    def url_match(cls, url: str) -> bool:
        return url == "jax-releases"

    def pull(self) -> None:
        """The list of releases refreshes itself when it is stale."""

    def get_hash_from_name(self, name: str | None) -> str:
        if name and name.strip().lower() not in select.NEWEST:
            version = select.parse_version(name)
            if stored := next((release for release in self.stored if Version(release) == version), None):
                return stored
        return select.find(name or "latest").version

    def get_hash_from_parent(self, name: str) -> str:
        earlier = select.select(f"..{name}")[:-1]
        if not earlier:
            raise UsageError(f"no supported release comes before {name}")
        return earlier[-1].version

    def get_name_from_hash(self, commit: str) -> None:
        """A release is its own name."""

    def get_decorated_hash(self, commit: str, hash_length: int = 8) -> str:
        return commit

    def get_range_spec(self, commit_a: str, commit_b: str) -> str:
        return f"{_AFTER}{commit_a}..{commit_b}"

    def get_new_range_spec(self, latest_result: str, branch: str | None = None) -> str:
        return self.get_range_spec(latest_result, self.get_branch_commits(branch)[0])

    def get_hashes_from_range(self, spec: str) -> list[str]:
        """Newest first, as asv expects."""
        if spec.startswith(_AFTER):
            first, last = map(Version, spec.removeprefix(_AFTER).split(".."))
            return [release for release in self.get_branch_commits(None) if first < Version(release) <= last]
        return _newest_first(release.version for release in select.select(spec.removesuffix("^!")))

    def get_branch_commits(self, branch: str | None) -> list[str]:
        known = (release.version for release in catalogue.releases(offline=True) if not release.obstacle)
        return _newest_first([*known, *self.stored])

    def get_new_branch_commits(self, branches: list[str], existing: list[str]) -> list[str]:
        catalogue.releases()
        new: list[str] = super().get_new_branch_commits(branches, existing)
        return new

    def get_revisions(self, commits: Iterable[str]) -> dict[str, int]:
        """Positions on the x axis: by version, since fixes to old series come out after newer ones."""
        return {release: position for position, release in enumerate(_newest_first(commits)[::-1], 1)}

    def get_tags(self) -> dict[str, str]:
        return {release: release for release in _newest_first(self.stored)[::-1]}

    def get_date(self, commit: str) -> int:
        listed = {release.version: release.released for release in catalogue.releases(offline=True)}
        day = date.fromisoformat(stored) if (stored := self.stored.get(commit)) else listed.get(commit) or date.today()
        return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() * 1000)

    def get_date_from_name(self, name: str) -> int:
        return self.get_date(self.get_hash_from_name(name))


def _newest_first(releases: Iterable[str]) -> list[str]:
    return sorted(set(releases), key=Version, reverse=True)
