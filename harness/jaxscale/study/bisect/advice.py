"""Turn steps into the releases to avoid, of JAX and of the other packages that carry them."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from jaxscale.judge.levels import is_won_back, is_worth_avoiding, level_ratio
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
        if step.metric and step.ratio and is_worth_avoiding(step):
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


def pins(
    packages: Mapping[str, Mapping[str, str]], bad: Collection[str], steps: Sequence[Finding], searched: str = "jax"
) -> tuple[str, ...]:
    """A requirement for each other package that starts or ends a bad stretch: holding `searched` does not hold it.

    `packages` has each release's versions by name, oldest release first.
    """
    releases = list(packages)
    stretches: dict[str, list[str]] = defaultdict(list)
    for step in steps:
        if is_worth_avoiding(step):
            onwards = releases[releases.index(step.to) :]
        elif step.kind in ("improvement", "recovery") and step.to not in bad:
            onwards = releases[releases.index(step.from_) :: -1]
        else:
            continue
        for name in (step.package, *step.tied_packages):
            if name and name != searched:
                stretches[name] += itertools.takewhile(bad.__contains__, onwards)
    lines = []
    for name, stretch in sorted(stretches.items()):
        held = {release: versions[name] for release, versions in packages.items() if name in versions}
        cleared = {version for release, version in held.items() if release not in bad}
        avoided = {version for release, version in held.items() if release in stretch} - cleared
        lines.append(requirement(name, sorted(set(held.values()), key=Version), avoided))
    return tuple(line for line in lines if line)


def requirement(name: str, releases: Sequence[str], bad: Collection[str], published: Sequence[str] = ()) -> str | None:
    """The upper bound lets in no release between the last good one and the first bad one that were measured."""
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
        are_neighbours = (good[-1], releases[last + 1]) in itertools.pairwise(published)
        clauses.append(f"<{releases[last + 1]}" if are_neighbours else f"<={good[-1]}")
    return name + ",".join(clauses)
