"""Turn steps into the releases to avoid."""

import itertools
from collections.abc import Collection, Sequence

from jaxscale.model.findings import Finding

_WORTH_AVOIDING = 1.5


def bad_releases(releases: Sequence[str], steps: Sequence[Finding], failing: Collection[str]) -> set[str]:
    """Those that fail, and those from a slowdown until later steps have won most of it back."""
    bad = set(failing)
    for step in steps:
        if step.kind == "regression" and step.ratio and step.ratio >= _WORTH_AVOIDING:
            later = {
                one.to: one.ratio or 1
                for one in steps
                if one.metric == step.metric and one.kind in ("regression", "improvement")
            }
            level = 1.0
            for release in releases[releases.index(step.to) :]:
                level *= later.get(release, 1)
                if level < max(min(_WORTH_AVOIDING, step.ratio**0.5), step.ratio**0.25):
                    break
                bad.add(release)
    return bad


def requirement(releases: Sequence[str], bad: Collection[str]) -> str | None:
    good = [release for release in releases if release not in bad]
    if not good or len(good) == len(releases):
        return None
    first, last = releases.index(good[0]), releases.index(good[-1])
    clauses = [f">={good[0]}"] if first else []
    inside = releases[first : last + 1]
    for series, members in itertools.groupby(inside, key=lambda release: ".".join(release.split(".")[:2])):
        group = list(members)
        whole = len(group) > 1 and all(release in bad for release in group)
        clauses += [f"!={series}.*"] if whole else [f"!={release}" for release in group if release in bad]
    if last + 1 < len(releases):
        clauses.append(f"<{releases[last + 1]}")
    return "jax" + ",".join(clauses)
