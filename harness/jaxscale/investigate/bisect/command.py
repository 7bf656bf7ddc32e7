"""`jaxscale bisect`: build the environments, search each case's history, and assign blame."""

import itertools
import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.axes.grid import plan_for
from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import tuning_variables
from jaxscale.environments import machine
from jaxscale.environments.catalogue import YANKED
from jaxscale.environments.extras import Extra, resolve_extra
from jaxscale.environments.inventory import build_all
from jaxscale.environments.select import parse_version, select
from jaxscale.frontends.planning import subjects_of
from jaxscale.investigate.bisect.advice import bad_releases, pins, requirement
from jaxscale.investigate.bisect.bench import LiveBench
from jaxscale.investigate.bisect.blame import Blame
from jaxscale.investigate.bisect.search import HALVING_FOLLOWS, SCREENING_LAUNCHES, Search
from jaxscale.judge.cases import ByCase, by_case, summarise
from jaxscale.judge.warnings import warnings_for
from jaxscale.measure.sweep import Stages, measuring
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.findings import Advice, Finding, Result
from jaxscale.model.launches import Cut, Launch
from jaxscale.model.request import Request
from jaxscale.output.wording import command_for
from jaxscale.store.runs import read_runs

_HALVING_CAVEAT = (
    f"the halving search misses steps under {HALVING_FOLLOWS:g}x, and changes that were undone between two of the "
    "releases that it launched; without --halving every release is screened"
)


def bisect_request(request: Request, *, halving: bool) -> Result:
    subjects = subjects_of(request)
    releases = sorted(set(select(request.jax or "..", with_obstacles=True)), key=lambda one: parse_version(one.version))
    if sum(not release.obstacle for release in releases) < 2:
        raise UsageError(
            f"--jax {request.jax}: bisecting needs at least two releases; give a range such as 0.4.31..0.5.3"
        )
    extras = [resolve_extra(text) for text in request.extras]
    environments, skipped = build_all(releases, extras)
    cases = plan_for(subjects, environments, request).cases
    series: dict[object, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        series[replace(case.id, environment="")][case.environment.label] = case
    # A yanked release was withdrawn for everyone, so it leaves no gap in the history.
    order = [release.version for release in releases if release.obstacle != YANKED]
    spanned = select(f"{releases[0].version}..{releases[-1].version}", with_obstacles=True)
    history = [release.version for release in spanned if release.obstacle != YANKED]  # a list can leave gaps
    with measuring(request.results, "bisect", cases, halving) as recorder:
        stages, known = Stages(recorder), _stored(request, cases, recorder.run.id)
        benches = {key: LiveBench(by_release, known, stages) for key, by_release in series.items()}

        def cut(case: CaseId, fresh: ByCase) -> Cut | None:
            return benches[replace(case, environment="")].cut(case, fresh)

        for count in () if halving else range(1, SCREENING_LAUNCHES + 1):
            due = [
                case
                for case in cases
                if len(known[case.id]) < count and not any(one.outcome == "unsupported" for one in known[case.id])
            ]
            for case_id, launches in stages.repeat(due, 1, cut).items():
                known[case_id] += launches
        steps, bad = [], set()
        for key, by_release in series.items():
            search = Search(benches[key], history, list(by_release))
            found = _blamed(
                search.by_halving() if halving else search.every_release(), by_release, known, extras, stages
            )
            steps += found
            seen = {release: known[case.id] for release, case in by_release.items()}
            bad |= bad_releases(order, found, _failing(order, seen), seen)
        recorder.finish(steps)
    summaries = [summarise(known[case.id], case.environment.label) for case in cases if known[case.id]]
    skipped |= {case.environment: case.detail or "" for case in summaries if case.outcome == "unsupported"}
    usable = [release for release in order if release not in skipped]
    installed = {case.environment.label: dict(case.environment.packages) for case in cases}
    advice = Advice(
        newest_good=next((one for one in usable[::-1] if one not in bad), None),
        requirement=requirement("jax", usable, bad, history),
        skipped=skipped,
        pins=pins(installed, bad | skipped.keys(), steps),
    )
    return Result(
        cases=tuple(summaries),
        findings=tuple(steps),
        warnings=(*warnings_for(recorder.run.launches), *([_HALVING_CAVEAT] if halving else [])),
        advice=advice,
    )


def _stored(request: Request, cases: Sequence[Case], own_run: str) -> ByCase:
    """Earlier launches under the same conditions are good enough to screen with, though never to confirm."""
    fingerprints = {case.id: case.environment.fingerprint for case in cases}
    conditions = (machine.hardware(), tuning_variables(os.environ))
    runs = read_runs(request.results) if request.results else []
    return by_case(
        launch
        for run in runs
        if run.id != own_run
        for launch in run.launches
        if fingerprints.get(launch.case) == launch.context.fingerprint
        and (launch.context.hardware, launch.context.ambient) == conditions
        and launch.outcome != "timeout"
    )


def _blamed(
    steps: list[Finding], cases: dict[str, Case], known: ByCase, extras: Sequence[Extra], stages: Stages
) -> list[Finding]:
    finished = []
    sources = {extra.name: extra.source for extra in extras if extra.source}
    for (before, after), group in itertools.groupby(steps, key=lambda step: (step.from_, step.to)):
        sides = [known[cases[release].id] for release in (before, after)]
        blame = Blame(cases[before], cases[after], known, extras, stages)
        sometimes = any(0 < sum(one.failed for one in launches) < len(launches) for launches in sides)
        for step in group:
            if step.outcome and sometimes:
                step = replace(step, package_note="not sought, since the failure comes only sometimes")
            elif step.kind != "inconclusive" and before != after:
                step = blame.assign(step)
            notes = f"https://github.com/jax-ml/jax/releases/tag/jax-v{after}"
            command = command_for(step, "explain", sources) if step.is_problem else None
            finished.append(replace(step, notes=notes, command=command))
    return finished


def _failing(order: list[str], launches: dict[str, list[Launch]]) -> set[str]:
    """Releases that the halving search never launched count as their last launched predecessor does."""
    failing, fails = set(), False
    for release in order:
        if launches.get(release):
            fails = any(launch.failed for launch in launches[release])
        if fails:
            failing.add(release)
    return failing
