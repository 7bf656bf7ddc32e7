"""`jaxscale bisect`: search each case's history, assign blame, and advise."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.axes.commands import pasteable_command
from jaxscale.environments.extras import Extra
from jaxscale.investigate.bisect.advice import bad_releases, pins, requirement
from jaxscale.investigate.bisect.bench import LiveBench
from jaxscale.investigate.bisect.blame import Blame
from jaxscale.investigate.bisect.search import Search
from jaxscale.judge.findings import timing_findings
from jaxscale.judge.result import obstacles_for, without_self_inflicted
from jaxscale.judge.summary import ByCase, by_case, summarise
from jaxscale.judge.thresholds import HALVING_FOLLOWS
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.judge.warnings import warnings_for
from jaxscale.measure.session import measuring
from jaxscale.measure.sweep import Stages
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Plan
from jaxscale.model.findings import Advice, Finding
from jaxscale.model.launches import Cut, Launch
from jaxscale.model.request import Request
from jaxscale.model.results import CaseSummary, Result
from jaxscale.model.verdicts import Verdict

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


def bisect(span: Span, request: Request, *, halving: bool = False, blames: bool = True) -> Result:
    """Without `blames`, no package is swapped."""
    series: dict[CaseId, dict[str, Case]] = defaultdict(dict)
    for case in span.cases:
        series[case.id.in_environment_of(None)][case.environment.label] = case
    with measuring(request.results, "bisect", span.cases, halving, fresh=request.fresh) as stages:
        known = by_case([])
        benches = {key: LiveBench(by_release, known, stages) for key, by_release in series.items()}
        verdicts, steps = _search(span, benches, known, stages, halving)
        blamed, bad = [], set[str]()
        for key, by_release in series.items():
            blamed += _blamed(steps[key], by_release, known, span.extras, stages) if blames else steps[key]
            seen = {release: known[case.id] for release, case in by_release.items()}
            bad |= bad_releases(span.asked, steps[key], _failing(span.asked, seen), seen)
        cases = {case.id: case for case in span.cases}
        findings = [
            replace(step, command=pasteable_command("explain", step, request, cases))
            if step.is_problem and request.target
            else step
            for step in blamed
        ]
        summaries = [summarise(known[case.id], case.environment.label) for case in span.cases if known[case.id]]
        result = Result(
            cases=tuple(summaries),
            findings=tuple(findings),
            warnings=(*warnings_for(known), *([_HALVING_CAVEAT] if halving else [])),
            advice=_advice(span, summaries, bad, findings),
            verdicts=tuple(verdicts),
            obstacles=tuple(obstacles_for(known)),
        )
        stages.finish(result)
    return result


def _search(
    span: Span, benches: Mapping[CaseId, LiveBench], known: ByCase, stages: Stages, halving: bool
) -> tuple[list[Verdict], dict[CaseId, list[Finding]]]:
    """The verdicts between neighbours, and each series' steps. All series are compared together, to share launches."""

    def cut(case: CaseId, fresh: ByCase) -> Cut | None:
        return benches[case.in_environment_of(None)].cut(case, fresh)

    if not halving:
        known.update(stages.repeat(span.cases, 1, cut))
    searches = {key: Search(bench, span.published, list(bench.cases)) for key, bench in benches.items()}
    chosen = {key: search.by_halving() if halving else search.every_release() for key, search in searches.items()}
    comparisons = tuple(itertools.chain(*chosen.values()))
    compared = {side for one in comparisons for side in one.sides}
    plan = Plan(tuple(case for case in span.cases if case.id in compared), comparisons)
    known.update(stages.compare(plan, cut=cut, earlier=list(itertools.chain(*known.values()))))
    verdicts, steps = [], {}
    for key, bench in benches.items():
        neighbours = (bench.comparison(*pair) for pair in itertools.pairwise(bench.cases))
        own = verdicts_for(dict.fromkeys([*neighbours, *chosen[key]]), known)
        steps[key] = without_self_inflicted(searches[key].steps(chosen[key], timing_findings(own)), known)
        verdicts += own
    return verdicts, steps


def _blamed(
    steps: list[Finding], cases: dict[str, Case], known: ByCase, extras: Sequence[Extra], stages: Stages
) -> list[Finding]:
    finished = []
    for (before, after), group in itertools.groupby(steps, key=lambda step: (step.from_, step.to)):
        sides = [known[cases[release].id] for release in (before, after)]
        blame = Blame(cases[before], cases[after], known, extras, stages)
        sometimes = any(0 < sum(one.failed for one in launches) < len(launches) for launches in sides)
        for step in group:
            if step.outcome and sometimes:
                step = replace(step, package_note="not sought, since the failure comes only sometimes")
            elif step.kind != "inconclusive" and before != after:
                step = blame.assign(step)
            finished.append(replace(step, notes=f"https://github.com/jax-ml/jax/releases/tag/jax-v{after}"))
    return finished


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
