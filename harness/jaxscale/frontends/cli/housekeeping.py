"""The commands that measure nothing: report, init, releases and doctor."""

from pathlib import Path
from typing import Annotated

import typer

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import one_line, show, warn
from jaxscale.frontends.cli import options


def report(
    results: options.Results = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write the page.")] = None,
) -> None:
    """Build the results page from stored results."""
    from jaxscale.publish.page.page import default_page, write_page
    from jaxscale.store.folders import default_folders

    folder = results.expanduser() if results else Path(default_folders().results_dir)
    if results and not folder.exists():
        raise UsageError(f"--results {results}: no such folder")
    if not any(folder.glob("launches/*/*.jsonl*")):
        if any(folder.glob("**/*.jsonl*")):
            raise UsageError(f"{folder} has no launches/ folder of its own; give the folder that has")
        warn(f"there are no results in {folder} yet")
    page = output or default_page(results and folder)
    page = page / "report.html" if page.is_dir() else page
    show(write_page(folder, page))


def init() -> None:
    """Make the current folder an asv suite for your own workloads, or add one beside its own."""
    from jaxscale.frontends.scaffold import create_suite
    from jaxscale.store.folders import OWN_CONFIG

    written = create_suite(Path.cwd())
    for path in written:
        show(f"wrote {path}")
    if Path(OWN_CONFIG) in written:
        show(f"next: asv run --config {OWN_CONFIG} RELEASES; give asv compare and asv publish the same --config")
    else:
        show("next: asv run, then asv publish; put your own workloads beside the example")


def releases(
    refresh: Annotated[bool, typer.Option("--refresh", help="Ask the package index again.")] = False,
    build: Annotated[
        str | None, typer.Option(metavar="RELEASES", help="Build these now, to work offline later.")
    ] = None,
    extras: options.With = None,
    platform: Annotated[str, typer.Option(metavar="NAME", help="With --build: cpu or gpu.")] = "cpu",
    prune: Annotated[bool, typer.Option("--prune", help="Delete built environments.")] = False,
    keep: Annotated[str | None, typer.Option(metavar="RELEASES", help="With --prune, spare these.")] = None,
) -> None:
    """List releases and their environments; refresh, build or prune them."""
    from jaxscale.environments import catalogue, inventory

    if keep and not prune:
        raise UsageError("--keep goes with --prune")
    known = catalogue.releases(refresh=refresh, offline=prune and not refresh)
    if prune:
        show(inventory.prune(keep))
    if build:
        inventory.build_ahead(build, extras or [], platform)
    show("\n".join(inventory.listing(known)))


def doctor(python: options.Python = None, mpi: options.Mpi = None, launcher: options.Launcher = None) -> None:
    """Say what this machine can run, and what would disturb a measurement."""
    from jaxscale.frontends.doctor import examine

    for check in examine(python[0] if python else None, mpi, launcher):
        show(one_line(f"{'ok' if check.fine else 'warning':<8}{check.text}"))
