"""`jaxscale bisect`: search each case's history, assign blame, and advise."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from jaxscale.axes.commands import with_next_command
from jaxscale.environments.extras import Extra
from jaxscale.investigate.bisect.advice import bad_releases, pins, requirement
from jaxscale.investigate.bisect.bisection import Bisection
from jaxscale.judge.result import obstacles_for
from jaxscale.judge.summary import summarise
from jaxscale.judge.thresholds import HALVING_FOLLOWS
from jaxscale.judge.warnings import BUDGET_WARNING, warnings_for
from jaxscale.measure.meter import OutOfTime
from jaxscale.measure.session import measuring
from jaxscale.model.cases import Case
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.launches import Launch
from jaxscale.model.request import Request
from jaxscale.model.results import CaseSummary, Result

_HALVING_CAVEAT = (
    f"the halving search misses steps under {HALVING_FOLLOWS:g}x, and changes that were undone between two of the "
    "releases that it launched; without --halving every release is compared with the next"
)


class Span(Struct, frozen=True):
    """The releases to search, with a case for each one that could be built."""

    cases: tuple[Case, ...]
    asked: tuple[str, ...]
    published: tuple[str, ...]  # all from the first asked to the last, since a list can leave gaps
    skipped: dict[str, str]  # why each of the others has no environment
    extras: tuple[Extra, ...]


def bisect(
    span: Span,
    request: Request,
    tell: Callable[[Finding], None] = lambda step: None,
    *,
    halving: bool = False,
    blames: bool = True,
) -> Result:
    """`tell` gets each step as soon as it is confirmed. Without `blames`, no package is swapped."""
    details = (halving, request.threshold, request.metrics)
    with measuring(
        request.results, "bisect", span.cases, details, fresh=request.fresh, budget_s=request.budget_s
    ) as stages:
        bisection, is_complete = Bisection(span.cases, span.published, span.extras, request, stages, tell), True
        try:
            bisection.search(halving=halving, blames=blames)
        except OutOfTime:
            is_complete = False
        known, cases = bisection.known, {case.id: case for case in span.cases}
        verdicts, steps = bisection.conclusions(out_of_time=not is_complete)
        findings = [with_next_command(step, request, cases) for each in steps.values() for step in each]
        summaries = [summarise(known[case.id], case.environment.label) for case in span.cases if known[case.id]]
        bad = set[str]()
        for key, bench in bisection.benches.items():
            seen = {release: known[case.id] for release, case in bench.cases.items()}
            bad |= bad_releases(span.asked, steps[key], _failing(span.asked, seen), seen)
        result = Result(
            cases=tuple(summaries),
            findings=tuple(findings),
            warnings=(*warnings_for(known), *[_HALVING_CAVEAT] * halving, *[BUDGET_WARNING] * (not is_complete)),
            advice=_advice(span, summaries, bad, findings) if is_complete else Advice(None, None, span.skipped),
            verdicts=tuple(verdicts),
            obstacles=tuple(obstacles_for(known)),
        )
        stages.finish(result)
    return result


def _advice(span: Span, summaries: Sequence[CaseSummary], bad: set[str], steps: Sequence[Finding]) -> Advice:
    skipped = span.skipped | {one.environment: one.detail or "" for one in summaries if one.outcome == "unsupported"}
    usable = [release for release in span.asked if release not in skipped]
    installed = {case.environment.label: dict(case.environment.packages) for case in span.cases}
    return Advice(
        newest_good=next((one for one in usable[::-1] if one not in bad), None),
        requirement=requirement("jax", usable, bad, span.published),
        skipped=skipped,
        pins=pins(installed, bad | skipped.keys(), steps),
    )


def _failing(order: Sequence[str], launches: dict[str, list[Launch]]) -> set[str]:
    """The releases that fail. One that the halving search never launched counts as its last launched predecessor."""
    failing, fails = set(), False
    for release in order:
        if launches.get(release):
            fails = any(launch.failed for launch in launches[release])
        if fails:
            failing.add(release)
    return failing
