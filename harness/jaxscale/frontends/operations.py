"""`run`, `explain` and `bisect`, from a request to its result. The command and the Python API both end here."""

import functools
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.common.errors import UsageError
from jaxscale.frontends.planning import resolve, target_of
from jaxscale.frontends.spans import resolve_span
from jaxscale.model.comparisons import Plan
from jaxscale.model.request import Request
from jaxscale.model.results import Result
from jaxscale.publish import patches, terminal, upstream
from jaxscale.study.bisect.bisection import search
from jaxscale.study.bisect.largest import find_the_largest, range_of
from jaxscale.study.explain.command import explain_findings
from jaxscale.study.explain.remedies import parse_remedy
from jaxscale.study.study import Study, studying


def plan_of(request: Request, *, is_a_search: bool = False) -> Plan:
    if is_a_search and (found := _range_of_sizes(request)):
        return _plan_at(request, found[0], found[1])
    return resolve_span(request, target_of(request)).plan if is_a_search else resolve(request)


def run(request: Request) -> Result:
    with studying("run", resolve(request), request) as study:
        return study.carry_out(Study.ask_all)


def explain(
    request: Request, own_cures: Sequence[str] = (), report_folder: Path | None = None, patch: Path | None = None
) -> Result:
    own = [parse_remedy(text) for text in own_cures]
    if report_folder:
        upstream.check_folder(report_folder)
    if patch:
        patches.check_file(patch)
    report = functools.partial(upstream.write_report, report_folder) if report_folder else None
    plan = resolve(request)
    cases = (replace(case, workload=replace(case.workload, keeps_variables=True)) for case in plan.cases)

    def investigate(study: Study) -> None:
        diff = explain_findings(study, own, terminal.tell, report)
        if patch:
            patches.write(patch, diff)

    with studying("explain", replace(plan, cases=tuple(cases)), request, own) as study:
        return study.carry_out(investigate)


def bisect(request: Request, *, halving: bool = False) -> Result:
    if found := _range_of_sizes(request):
        name, low, high = found
        plan_at = functools.cache(functools.partial(_plan_at, request, name))
        with studying("bisect", plan_at(low), request, high) as study:
            return study.carry_out(lambda study: find_the_largest(study, name, low, high, plan_at))
    span = resolve_span(request, target_of(request))
    with studying("bisect", span.plan, request, halving) as study:
        return study.carry_out(functools.partial(search, span=span, tell=terminal.tell, halving=halving))


def _range_of_sizes(request: Request) -> tuple[str, int, int] | None:
    if not any(".." in text for _, texts in request.sizes for text in texts):
        return None
    (name, texts), *others = request.sizes
    if others or ".." in (request.jax or "") or any(".." in one for one in request.commits):
        raise UsageError("bisect searches one range; give the others one value")
    if not request.memory_limit and "cpu" in (request.compile_for or ("cpu",)):
        raise UsageError(
            f"--size {name}={texts[0]} seeks the largest that fits; give --compile-for GPU or --memory-limit"
        )
    return name, *range_of(name, texts)


def _plan_at(request: Request, name: str, value: int) -> Plan:
    """Every case must fit, and none is compared with another."""
    return replace(resolve(replace(request, sizes=(), vary=(*request.vary, (name, (str(value),))))), comparisons=())
