"""Ask whether the newest release of JAX still has a fault, which its tracker will want to know."""

from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.common.errors import UsageError
from jaxscale.common.figures import number
from jaxscale.environments import select
from jaxscale.environments.build import release_environment
from jaxscale.environments.catalogue import Release
from jaxscale.environments.inventory import extras_for
from jaxscale.environments.layers import with_packages
from jaxscale.judge.findings import outcome_findings
from jaxscale.judge.summary import summarise
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.measure.launch.launchers import choose_launcher
from jaxscale.model.cases import Case
from jaxscale.model.comparisons import Plan
from jaxscale.study.explain.evidence import Evidence
from jaxscale.study.study import Study
from jaxscale.targets.needs import tools_for


def on_the_newest(subjects: Sequence[Evidence], study: Study) -> str:
    """A sentence about the worst finding, or nothing if there is none."""
    evidence = next((one for one in subjects if one.finding), None)
    if evidence is None:
        return ""
    if not evidence.side.case.environment.recipe:
        return "The newest release was not tried, since this environment is the reporter's own."
    try:
        release = select.find("latest")
        opening = f"The newest release, jax {release.version},"
        if release.version == evidence.side.case.environment.jax:
            return f"{opening} is the one that has it."
        return f"{opening} {_measured(evidence, study, release)}."
    except UsageError as error:
        return f"The newest release could not be tried: {error}."


def _measured(evidence: Evidence, study: Study, release: Release) -> str:
    finding, asked, request = evidence.finding, evidence.comparison, study.request
    assert finding
    newest = release_environment(release, extras_for(request.extras, request.platform))

    def moved(case: Case) -> Case:
        if asked and asked.axis is JAX and case.id == asked.baseline:
            return case
        needed = [*tools_for([case.workload]), *(case.checkout.requirements if case.checkout else ())]
        environment = with_packages(newest, [*needed, *(f"{name}=={version}" for name, version in case.pins)])
        launcher = choose_launcher(
            environment, several=case.launcher.kind != "local", mpi=request.mpi, custom=request.launcher
        )
        return replace(case, environment=environment, launcher=launcher, is_experiment=True)

    cases = {one: moved(evidence.sides[one].case) for one in (asked.cases if asked else [finding.case])}
    again = []
    if asked:
        ladder = tuple(replace(rung, case=cases[rung.case].id) for rung in asked.ladder)
        sides = {"baseline": cases[asked.baseline].id, "other": cases[asked.other].id}
        again.append(replace(asked, ladder=ladder, metrics=(finding.metric or asked.metrics[0],), **sides))
    launches = study.compare(Plan(tuple(cases.values()), tuple(again)))
    summary = summarise(launches[cases[finding.case].id])
    if summary.failures or summary.outcome == "unsupported":
        same_way = summary.outcome == finding.outcome
        return f"{'still has it' if same_way else 'cannot tell'}: {summary.outcome} ({summary.detail})"
    if finding.kind == "failure":
        return f"does not have it: {summary.launches} of {summary.launches} launches ran"
    if not finding.metric:
        return "still has it" if outcome_findings(again[0], launches) else "does not have it"
    verdict = verdicts_for(again, launches)[0]
    ratio = f" ({number(verdict.ratio)}x of the baseline)" if verdict.ratio else ""
    return ("still has it" if verdict.is_worse else "does not have it" if verdict.is_decided else "cannot tell") + ratio
