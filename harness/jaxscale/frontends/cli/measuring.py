"""The commands that measure: run, explain and bisect."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import set_verbose
from jaxscale.frontends.cli.options import with_shared_options

if TYPE_CHECKING:
    from jaxscale.model.request import Request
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
    **given: Any,
) -> None:
    """Measure, then find each finding's place and cause, and try cures."""
    from jaxscale.frontends import operations

    _finish(operations.explain(_request(given, needs_target=True), cure or [], upstream), given)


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

    _finish(operations.bisect(_request(given, needs_target=True), halving=halving), given)


def _request(given: dict[str, Any], *, needs_target: bool = False) -> "Request":
    from jaxscale.axes import COUNTS, PYTHON
    from jaxscale.axes.package import parse_packages
    from jaxscale.axes.variant import parse_variants
    from jaxscale.frontends.checks import parse_metrics
    from jaxscale.frontends.cli.strays import refuse_stray_values
    from jaxscale.model.request import Request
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
    counts = {
        axis.name: tuple(count for text in given[axis.name] or () for count in axis.parse(text)) for axis in COUNTS
    }
    return Request(
        target=target,
        args=tuple(args),
        jax=",".join(given["jax"]) if given["jax"] else None,
        python=tuple(path for text in given["python"] or () for path in PYTHON.parse(text)),
        devices=counts["devices"],
        ranks=counts["ranks"],
        nodes=counts["nodes"],
        extras=tuple(given["extras"] or ()),
        env=tuple(given["env"] or ()),
        timeout_s=given["timeout"],
        results=Path(given["results"] or default_folders().results_dir).expanduser(),
        platform="cpu" if given["platform"] is None else given["platform"],
        mpi=given["mpi"],
        launcher=given["launcher"],
        hang_after_s=given["hang_after"],
        prepare=given["prepare"],
        fresh=bool(given["fresh"]),
        fail_on=tuple(given["fail_on"] or ()),
        vary=parse_variants(given["vary"] or ()),
        threshold=None if given["threshold"] is None else _ratio(given["threshold"]),
        metrics=parse_metrics(given["metric"] or ()),
        budget_s=given["budget"],
        module=given["module"],
        commits=tuple(given["commits"] or ()),
        packages=parse_packages(given["package"] or ()),
        sizes=parse_variants(given["size"] or (), "--size"),
        growth=given["growth"],
        scaling=given["scaling"],
        compile_only=bool(given["compile_only"]),
    )


def _ratio(text: str) -> float:
    """As in 1.05, 1.05x or 5%."""
    try:
        return 1 + float(text[:-1]) / 100 if text.endswith("%") else float(text.removesuffix("x"))
    except ValueError:
        raise UsageError(f"--threshold {text}: give a ratio above 1, such as 1.05 for 5%") from None


def _finish(result: "Result", given: dict[str, Any]) -> NoReturn:
    from jaxscale.publish import json, terminal
    from jaxscale.publish.markdown import summary

    (json if given["json"] else terminal).show(result)
    if given["markdown"]:
        with given["markdown"].open("a", encoding="utf-8") as file:
            file.write(summary(result))
    raise typer.Exit(result.status)
