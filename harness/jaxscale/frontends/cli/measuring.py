"""The commands that measure: run, explain and bisect."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import set_verbose
from jaxscale.frontends.cli.options import with_shared_options
from jaxscale.model.request import Request, read_request

if TYPE_CHECKING:
    from jaxscale.model.results import Result


@with_shared_options
def run(**given: Any) -> None:
    """Measure along the axes given, then judge."""
    from jaxscale.frontends import operations

    _finish(operations.run(_request(given)), given)


@with_shared_options
def explain(
    *,
    cure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING",
            help="Try your own too: KEY=VALUE, --xla_flag=VALUE, jax_option=VALUE or launcher options.",
        ),
    ] = None,
    upstream: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report for JAX's tracker here.")] = None,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the proven edits as one diff, for git apply.")
    ] = None,
    **given: Any,
) -> None:
    """Measure, then find each finding's place and cause, and prove cures."""
    from jaxscale.frontends import operations

    _finish(operations.explain(_request(given, needs_target=True), cure or [], upstream, patch), given)


@with_shared_options
def bisect(
    *,
    halving: Annotated[
        bool, typer.Option("--halving", help="Quicker, but misses changes that were later undone.")
    ] = False,
    **given: Any,
) -> None:
    """Find every step in a range of --commits, --package or --jax (by default, all of JAX's releases)."""
    from jaxscale.frontends import operations

    _finish(operations.bisect(_request(given, needs_target=True, is_a_search=True), halving=halving), given)


def _request(given: dict[str, Any], *, needs_target: bool = False, is_a_search: bool = False) -> Request:
    """With --list, the command ends here."""
    from jaxscale.frontends.cli.strays import refuse_stray_values
    from jaxscale.store.folders import default_folders

    set_verbose(bool(given["verbose"]))
    refuse_stray_values(sys.argv[1:])
    args = list(given["target"] or ())
    target = args.pop(0) if args and given["module"] is None else None
    if needs_target and target is None and given["module"] is None:
        raise UsageError(
            "name a target: FILE.py:NAME, FILE.py, -m MODULE, a folder of benchmarks, or a glob over the suite"
        )
    if given["markdown"] and not Path(given["markdown"]).absolute().parent.is_dir():
        raise UsageError(f"--markdown {given['markdown']}: its folder does not exist")
    if given["markdown"] and Path(given["markdown"]).is_dir():
        raise UsageError(f"--markdown {given['markdown']}: that is a folder; name a file")
    results = given["results"] or default_folders().results_dir
    request = read_request(target, args, given | {"results": results})
    if given["list_only"]:
        from jaxscale.frontends import operations
        from jaxscale.publish import listing

        listing.show(operations.plan_of(request, is_a_search=is_a_search), as_json=bool(given["json"]))
        raise typer.Exit
    return request


def _finish(result: "Result", given: dict[str, Any]) -> NoReturn:
    from jaxscale.publish import json, terminal
    from jaxscale.publish.markdown import summary

    (json if given["json"] else terminal).show(result)
    if given["markdown"]:
        with given["markdown"].open("a", encoding="utf-8") as file:
            file.write(summary(result))
    raise typer.Exit(result.status)
