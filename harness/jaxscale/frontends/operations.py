"""`run`, `explain` and `bisect`, from a request to its result. The command and the Python API both end here."""

import functools
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.axes.commands import with_next_command
from jaxscale.frontends.planning import resolve, target_of
from jaxscale.frontends.spans import resolve_span
from jaxscale.measure.session import measuring
from jaxscale.model.request import Request
from jaxscale.model.results import Result
from jaxscale.publish import terminal, upstream
from jaxscale.study.bisect import command as bisecting
from jaxscale.study.explain import command as explaining
from jaxscale.study.explain.remedies import parse_remedy
from jaxscale.study.study import Study


def run(request: Request) -> Result:
    plan = resolve(request)
    details, cases = (request.threshold, request.metrics, request.growth), {case.id: case for case in plan.cases}
    with measuring(
        request.results, "run", plan.cases, details, fresh=request.fresh, budget_s=request.budget_s
    ) as sweeper:
        study = Study(sweeper)
        result, _ = study.conclude(study.past_broken_baselines(plan))
        study.finish(result)
    findings = tuple(with_next_command(finding, request, cases) for finding in result.findings)
    return replace(result, findings=findings, fail_on=request.fail_on)


def explain(request: Request, own_cures: Sequence[str] = (), report_folder: Path | None = None) -> Result:
    own = [parse_remedy(text) for text in own_cures]
    if report_folder:
        upstream.check_folder(report_folder)
    report = functools.partial(upstream.write_report, report_folder) if report_folder else None
    return replace(explaining.explain(resolve(request), request, own, terminal.tell, report), fail_on=request.fail_on)


def bisect(request: Request, *, halving: bool = False) -> Result:
    span = resolve_span(request, target_of(request))
    return replace(bisecting.bisect(span, request, terminal.tell, halving=halving), fail_on=request.fail_on)
