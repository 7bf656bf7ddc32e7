"""Turn steps into the releases to avoid."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from jaxscale.judge.levels import WORTH_AVOIDING, is_won_back, level_ratio
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch


def bad_releases(
    releases: Sequence[str],
    steps: Sequence[Finding],
    failing: Collection[str],
    launches: Mapping[str, Sequence[Launch]],
) -> set[str]:
    """Those that fail, and those from a slowdown until an improvement has won most of it back."""
    bad = set(failing)
    for step in steps:
        if step.kind == "regression" and step.metric and step.ratio and step.ratio >= WORTH_AVOIDING:
            mended = {
                one.to
                for one in steps
                if (one.kind, one.metric) == ("improvement", step.metric)
                and is_won_back(step.ratio, level_ratio(launches[step.from_], launches[one.to], step.metric))
            }
            for release in releases[releases.index(step.to) :]:
                if release in mended:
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
