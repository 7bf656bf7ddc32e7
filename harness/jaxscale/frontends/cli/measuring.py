"""The commands that measure: run, explain and bisect."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import set_verbose
from jaxscale.frontends.cli import options

if TYPE_CHECKING:
    from jaxscale.model.request import Request
    from jaxscale.model.results import Result


def run(
    context: typer.Context,
    target: options.Target = None,
    jax: options.Jax = None,
    python: options.Python = None,
    devices: options.Devices = None,
    ranks: options.Ranks = None,
    nodes: options.Nodes = None,
    extras: options.With = None,
    env: options.Env = None,
    timeout: options.Timeout = None,
    results: options.Results = None,
    platform: options.Platform = "cpu",
    mpi: options.Mpi = None,
    launcher: options.Launcher = None,
    hang_after: options.HangAfter = None,
    prepare: options.Prepare = None,
    fresh: options.Fresh = False,
    fail_on: options.FailOn = None,
    vary: options.Vary = None,
    threshold: options.Threshold = None,
    metric: options.Metric = None,
    budget: options.Budget = None,
    verbose: options.Verbose = False,
    json: options.Json = False,
    markdown: options.Markdown = None,
) -> None:
    """Measure along the axes given, then judge."""
    from jaxscale.frontends import operations

    _finish(operations.run(_request(context.params)), json, markdown)


def explain(
    context: typer.Context,
    target: options.Target = None,
    jax: options.Jax = None,
    python: options.Python = None,
    devices: options.Devices = None,
    ranks: options.Ranks = None,
    nodes: options.Nodes = None,
    extras: options.With = None,
    env: options.Env = None,
    timeout: options.Timeout = None,
    results: options.Results = None,
    platform: options.Platform = "cpu",
    mpi: options.Mpi = None,
    launcher: options.Launcher = None,
    hang_after: options.HangAfter = None,
    prepare: options.Prepare = None,
    fresh: options.Fresh = False,
    fail_on: options.FailOn = None,
    vary: options.Vary = None,
    threshold: options.Threshold = None,
    metric: options.Metric = None,
    budget: options.Budget = None,
    verbose: options.Verbose = False,
    json: options.Json = False,
    markdown: options.Markdown = None,
    cure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING",
            help="Try your own too: KEY=VALUE, --xla_flag=VALUE, jax_option=VALUE or launcher options.",
        ),
    ] = None,
    upstream: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report for JAX's tracker here.")] = None,
) -> None:
    """Measure, then find each finding's cause and try cures."""
    from jaxscale.frontends import operations

    _finish(operations.explain(_request(context.params, needs_target=True), cure or [], upstream), json, markdown)


def bisect(
    context: typer.Context,
    target: options.Target = None,
    jax: Annotated[
        list[str] | None, typer.Option(metavar="A..B", help="The releases to search: all by default.")
    ] = None,
    devices: options.Devices = None,
    ranks: options.Ranks = None,
    nodes: options.Nodes = None,
    extras: options.With = None,
    env: options.Env = None,
    timeout: options.Timeout = None,
    results: options.Results = None,
    mpi: options.Mpi = None,
    launcher: options.Launcher = None,
    hang_after: options.HangAfter = None,
    prepare: options.Prepare = None,
    fresh: options.Fresh = False,
    fail_on: options.FailOn = None,
    vary: options.Vary = None,
    threshold: options.Threshold = None,
    metric: options.Metric = None,
    budget: options.Budget = None,
    verbose: options.Verbose = False,
    json: options.Json = False,
    markdown: options.Markdown = None,
    halving: Annotated[
        bool, typer.Option("--halving", help="Quicker, but misses changes that were later undone.")
    ] = False,
) -> None:
    """Find every release at which a program changes, and the package to blame."""
    from jaxscale.frontends import operations

    _finish(operations.bisect(_request(context.params, needs_target=True), halving=halving), json, markdown)


def _request(given: dict[str, Any], *, needs_target: bool = False) -> Request:
    from jaxscale.axes import COUNTS, PYTHON
    from jaxscale.axes.variant import parse_variants
    from jaxscale.frontends.cli.strays import refuse_stray_values
    from jaxscale.frontends.planning import parse_metrics
    from jaxscale.model.request import Request
    from jaxscale.store.folders import default_folders

    set_verbose(given["verbose"])
    refuse_stray_values(sys.argv[1:])
    target, *args = given["target"] or [None]
    if needs_target and target is None:
        raise UsageError("name a target: FILE.py:NAME, FILE.py, or a glob over the suite")
    if given["markdown"] and not Path(given["markdown"]).absolute().parent.is_dir():
        raise UsageError(f"--markdown {given['markdown']}: its folder does not exist")
    if given["markdown"] and Path(given["markdown"]).is_dir():
        raise UsageError(f"--markdown {given['markdown']}: that is a folder; name a file")
    counts = {
        axis.name: tuple(count for text in given[axis.name] or () for count in axis.parse(text)) for axis in COUNTS
    }
    return Request(
        target=target,
        args=tuple(args),
        jax=",".join(given["jax"]) if given["jax"] else None,
        python=tuple(path for text in given.get("python") or () for path in PYTHON.parse(text)),
        devices=counts["devices"],
        ranks=counts["ranks"],
        nodes=counts["nodes"],
        extras=tuple(given["extras"] or ()),
        env=tuple(given["env"] or ()),
        timeout_s=given["timeout"],
        results=Path(given["results"] or default_folders().results_dir).expanduser(),
        platform=given.get("platform", "cpu"),
        mpi=given["mpi"],
        launcher=given["launcher"],
        hang_after_s=given["hang_after"],
        prepare=given["prepare"],
        fresh=given["fresh"],
        fail_on=tuple(given["fail_on"] or ()),
        vary=tuple((name, tuple(values)) for name, values in parse_variants(given["vary"] or ()).items()),
        threshold=None if given["threshold"] is None else _ratio(given["threshold"]),
        metrics=parse_metrics(given["metric"] or ()),
        budget_s=given["budget"],
    )


def _ratio(text: str) -> float:
    """As in 1.05, 1.05x or 5%."""
    try:
        return 1 + float(text[:-1]) / 100 if text.endswith("%") else float(text.removesuffix("x"))
    except ValueError:
        raise UsageError(f"--threshold {text}: give a ratio above 1, such as 1.05 for 5%") from None


def _finish(result: Result, as_json: bool, markdown: Path | None) -> NoReturn:
    from jaxscale.output import json, terminal
    from jaxscale.output.markdown import summary

    (json if as_json else terminal).show(result)
    if markdown:
        with markdown.open("a", encoding="utf-8") as file:
            file.write(summary(result))
    raise typer.Exit(result.status)
