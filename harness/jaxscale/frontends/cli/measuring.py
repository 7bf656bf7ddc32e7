"""The commands that measure: run, explain and bisect."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxscale.common.errors import UsageError
from jaxscale.frontends.cli import options

if TYPE_CHECKING:
    from jaxscale.model.findings import Result
    from jaxscale.model.request import Request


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
    json: options.Json = False,
    markdown: options.Markdown = None,
) -> None:
    """Measure along the axes given, then judge."""
    from jaxscale.frontends.api import measure

    _finish(measure(_request(context.params)), json, markdown)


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
    from jaxscale.investigate.explain.command import explain_request

    _finish(explain_request(_request(context.params, needs_target=True), cure or [], upstream), json, markdown)


def bisect(
    context: typer.Context,
    target: options.Target = None,
    jax: Annotated[str | None, typer.Option(metavar="A..B", help="The releases to search: all by default.")] = None,
    devices: options.Devices = None,
    ranks: options.Ranks = None,
    nodes: options.Nodes = None,
    extras: options.With = None,
    env: options.Env = None,
    timeout: options.Timeout = None,
    results: options.Results = None,
    mpi: options.Mpi = None,
    launcher: options.Launcher = None,
    json: options.Json = False,
    markdown: options.Markdown = None,
    halving: Annotated[
        bool, typer.Option("--halving", help="Quicker, but misses changes that were later undone.")
    ] = False,
) -> None:
    """Find every release at which a program changes, and the package to blame."""
    from jaxscale.investigate.bisect.command import bisect_request

    _finish(bisect_request(_request(context.params, needs_target=True), halving=halving), json, markdown)


def _request(given: dict[str, Any], *, needs_target: bool = False) -> Request:
    from jaxscale.axes.counts import parse_counts
    from jaxscale.model.request import Request
    from jaxscale.store.runs import default_results_folder

    target, *args = given["target"] or [None]
    if needs_target and target is None:
        raise UsageError("name a target: FILE.py:NAME, FILE.py, or a glob over the suite")
    if given["markdown"] and not Path(given["markdown"]).absolute().parent.is_dir():
        raise UsageError(f"--markdown {given['markdown']}: its folder does not exist")
    pythons = [
        part.strip()
        for text in given.get("python") or ()
        for part in ([text] if Path(text).exists() else text.split(","))
    ]
    return Request(
        target=target,
        args=tuple(args),
        jax=given["jax"],
        python=tuple(pythons),
        devices=parse_counts(given["devices"], "devices"),
        ranks=parse_counts(given["ranks"], "ranks"),
        nodes=parse_counts(given["nodes"], "nodes"),
        extras=tuple(given["extras"] or ()),
        env=tuple(given["env"] or ()),
        timeout_s=given["timeout"],
        results=Path(given["results"] or default_results_folder()).expanduser(),
        platform=given.get("platform", "cpu"),
        mpi=given["mpi"],
        launcher=given["launcher"],
    )


def _finish(result: Result, as_json: bool, markdown: Path | None) -> None:
    import msgspec

    from jaxscale.common.progress import warn

    if as_json:
        print(msgspec.json.encode(result).decode())
        for warning in result.warnings:
            warn(warning)
    else:
        from jaxscale.output.terminal import show

        show(result)
    if markdown:
        from jaxscale.output.markdown import summary

        with markdown.open("a", encoding="utf-8") as file:
            file.write(summary(result))
    if result.problems:
        raise typer.Exit(1)
    _require_measured(result)


def _require_measured(result: Result) -> None:
    """Status 0 says that nothing is wrong, which cannot be said of a program that no longer runs."""
    unsupported = [case for case in result.cases if case.outcome == "unsupported"]
    if len(unsupported) == len(result.cases):
        raise UsageError(f"nothing could be measured: {unsupported[0].detail}")
    baseline = result.cases[0]
    for case in unsupported:
        lost_by_upgrade = baseline.outcome == "ok" and case.environment != baseline.environment
        if lost_by_upgrade and not case.id.family and result.advice is None:
            raise UsageError(
                f"{case.workload} runs on {baseline.environment} but not on {case.environment}: {case.detail}"
            )
