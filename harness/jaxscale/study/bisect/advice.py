"""Turn the standing of each release into requirements, for JAX and for the other packages that carry a step."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from jaxscale.axes import COMMITS
from jaxscale.judge.levels import is_worth_avoiding
from jaxscale.model.findings import Advice, Finding
from jaxscale.study.bisect.span import Span
from jaxscale.study.bisect.standings import Standing

_UNPROVEN = "it could not be shown to be as fast as the best release before it"


def advice_for(
    span: Span, standings: Mapping[str, Standing], unsupported: Mapping[str, str], steps: Sequence[Finding]
) -> Advice:
    """`standings` are those of the releases that run, oldest first. `unsupported` says why each other one does not."""
    axis, name = span.axis, span.axis.parameter or "jax"
    bad = {release for release, standing in standings.items() if standing is Standing.BAD}
    good = [release for release, standing in standings.items() if standing is Standing.GOOD]
    unproven = {release: _UNPROVEN for release, standing in standings.items() if standing is Standing.UNPROVEN}
    skipped = {**span.skipped, **unsupported, **unproven}
    installed = {axis.typed(case): dict(case.environment.packages) for case in span.plan.cases}
    judged = [release for release in standings if release not in unproven]
    return Advice(
        newest_good=good[-1] if good else None,
        requirement=None if axis is COMMITS else requirement(name, judged, bad, span.published),
        skipped=skipped,
        pins=pins(installed, bad | skipped.keys(), steps, searched=name),
        axis=axis.name,
        name=axis.parameter,
    )


def pins(
    packages: Mapping[str, Mapping[str, str]], bad: Collection[str], steps: Sequence[Finding], searched: str = "jax"
) -> tuple[str, ...]:
    """A requirement for each other package that starts or ends a bad stretch: holding `searched` does not hold it.

    `packages` has each release's versions by name, oldest release first.
    """
    releases = list(packages)
    stretches: dict[str, list[str]] = defaultdict(list)
    for step in steps:
        if is_worth_avoiding(step) or (step.kind in ("regression", "changed-answer") and step.from_ not in bad):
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
