"""`asv continuous` and `asv find`, as studies of neighbouring releases."""

import functools
from pathlib import Path
from typing import Any

from asv.environment import get_environments
from msgspec.structs import replace

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import show
from jaxscale.frontends.asv.comparing import require_releases
from jaxscale.frontends.asv.derive import derive
from jaxscale.frontends.asv.options import settings_from
from jaxscale.frontends.asv.repo import Releases
from jaxscale.frontends.asv.running import Runner
from jaxscale.frontends.asv.suite import Suite
from jaxscale.frontends.asv.table import Judged, show_table
from jaxscale.frontends.spans import resolve_span
from jaxscale.model.findings import Finding
from jaxscale.model.request import Request
from jaxscale.publish import terminal
from jaxscale.study.bisect.bisection import search
from jaxscale.study.study import studying


def continuous(conf: Any, args: Any, suite: Suite) -> int:
    require_releases(args, "continuous")
    settings, repo, selected = settings_from(conf, args), Releases("", ""), suite.matching(conf, args.bench)
    head = repo.get_hash_from_name(args.branch)
    releases = [repo.get_hash_from_name(args.base) if args.base else repo.get_hash_from_parent(head), head]
    environment = next(get_environments(conf, None))
    runner = Runner(suite, Path(conf.results_dir), settings, releases)
    environments = [environment.of_release(one) for one in releases]
    # The question is what this upgrade changes, so each count is compared with itself and not with its fair share.
    plan, launches, result = runner.measure(suite.select(selected), environments, judges_scaling=False)
    derive(conf, suite)
    show_table(suite, selected.values(), Judged(plan.comparisons, launches, result.verdicts), releases, args)
    terminal.show_findings(result)
    if result.status == 1:
        show("\nSOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY.\nPERFORMANCE DECREASED.")
    elif any(one.kind in ("improvement", "recovery") for one in result.findings):
        show("\nSOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY.\nPERFORMANCE INCREASED.")
    elif all(one.state == "same" for one in result.verdicts):
        show("\nBENCHMARKS NOT SIGNIFICANTLY CHANGED.")
    terminal.show_conclusion(result)
    return result.status


def find(conf: Any, args: Any, suite: Suite) -> int:
    """asv's own search would take a release without a result for a step."""
    require_releases(args, "find")
    settings = settings_from(conf, args)
    selected = suite.matching(conf, [args.bench])
    if args.bench in selected:
        selected = selected.filter_out([name for name in selected if name != args.bench])
    if len(selected) != 1:
        raise UsageError(f"{args.bench} matches {len(selected)} benchmarks; name one, such as {min(selected)}")
    selection, method = suite.select(selected), suite.method_of(*selected.values())
    results = None if args.skip_save else Path(conf.results_dir)
    request = Request(jax=args.range, extras=settings.extras, metrics=selection.metrics, results=results)
    span = resolve_span(request, selection.subjects)
    plan = replace(span.plan, cases=tuple(case for case in span.plan.cases if selection.holds(case.id)))
    with studying("bisect", plan, request) as study:
        choose = functools.partial(search, span=replace(span, plan=plan), tell=terminal.tell, blames=False)
        result = study.carry_out(choose)
    derive(conf, suite)
    terminal.show_findings(result)
    terminal.show_conclusion(result)
    kind = "improvement" if args.invert != getattr(method, "is_rate", False) else "regression"
    changed = [
        Finding.of_verdict(one) for one in result.verdicts if one.state == "changed" and one.metric in selection.metrics
    ]
    steps = sorted((one for one in changed if one.kind == kind), key=lambda one: one.severity)
    if method.__name__ == "track_failure_rate":
        steps = [
            one for one in result.findings if one.kind == ("recovery" if args.invert else "failure") and one.baseline
        ]
    show(f"Greatest {kind} found: {steps[0].to} (since {steps[0].from_})" if steps else f"No {kind} was confirmed.")
    return 2 if result.obstacles else 0
