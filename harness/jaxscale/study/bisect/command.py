"""`jaxscale bisect`: search each case's history, assign blame, and advise."""

from collections.abc import Callable, Sequence

from jaxscale.axes import COMMITS
from jaxscale.axes.commands import with_next_command
from jaxscale.judge.conclusion import conclude
from jaxscale.judge.summary import summarise
from jaxscale.judge.thresholds import HALVING_FOLLOWS
from jaxscale.measure.meter import OutOfTime
from jaxscale.measure.session import measuring
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.launches import Launch
from jaxscale.model.request import Request
from jaxscale.model.results import CaseSummary, Result
from jaxscale.study.bisect.advice import bad_releases, pins, requirement
from jaxscale.study.bisect.bisection import Bisection
from jaxscale.study.bisect.span import Span
from jaxscale.study.study import Study

_HALVING_CAVEAT = (
    f"the halving search misses steps under {HALVING_FOLLOWS:g}x, and changes that were undone between two of the "
    "releases that it launched; without --halving every release is compared with the next"
)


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
    ) as sweeper:
        study = Study(sweeper)
        bisection, is_complete = Bisection(span, request, study, tell), True
        try:
            bisection.search(halving=halving, blames=blames)
        except OutOfTime:
            is_complete = False
        known, cases = bisection.known, {case.id: case for case in span.cases}
        _, steps = bisection.conclusions(out_of_time=not is_complete)
        findings = [with_next_command(step, request, cases) for each in steps.values() for step in each]
        summaries = [summarise(known[case.id], case.environment.label) for case in span.cases if known[case.id]]
        bad = set[str]()
        for key, bench in bisection.benches.items():
            seen = {release: known[case.id] for release, case in bench.cases.items()}
            bad |= bad_releases(span.asked, steps[key], _failing(span.asked, seen), seen)
        advice = Advice(None, None, span.skipped, (), span.axis.name, span.axis.parameter)
        advice = _advice(span, summaries, bad, findings) if is_complete else advice
        plan = Plan(span.cases, tuple(bisection.compared), (*span.warnings, *[_HALVING_CAVEAT] * halving))
        result = conclude(plan, known, out_of_time=not is_complete, fail_on=request.fail_on, advice=advice)
        study.finish(result)
    return result


def _advice(span: Span, summaries: Sequence[CaseSummary], bad: set[str], steps: Sequence[Finding]) -> Advice:
    axis, name = span.axis, span.axis.parameter or "jax"
    # A benchmark that skips itself says nothing against its release.
    lacking = [one for one in summaries if one.outcome == "unsupported" and not (one.failure and one.failure.is_a_skip)]
    skipped = span.skipped | {axis.stored(one.id): one.detail or "" for one in lacking}
    usable = [release for release in span.asked if release not in skipped]
    installed = {axis.typed(case): dict(case.environment.packages) for case in span.cases}
    return Advice(
        newest_good=next((one for one in usable[::-1] if one not in bad), None),
        requirement=None if axis is COMMITS else requirement(name, usable, bad, span.published),
        skipped=skipped,
        pins=pins(installed, bad | skipped.keys(), steps, searched=name),
        axis=axis.name,
        name=axis.parameter,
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
