"""The options that run, explain and bisect share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _text(metavar: str, description: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=description, show_default=False)


Target = Annotated[
    list[str] | None,
    Argument(
        metavar="[TARGET] [-- ARGS]",
        help=(
            "FILE.py or FILE.ipynb, a whole program; FILE.py:NAME, where NAME() returns (fn, args); PATH[::NAME], "
            "pytest or asv benchmarks; or a glob over the suite."
        ),
        show_default=False,
    ),
]
Python = Annotated[list[str] | None, _text("PATHS", "Environments that you have, used as they are.", "--python")]
With = Annotated[
    list[str] | None, _text("REQUIREMENT", "Add a package, a requirements file, or a project as in .[test].", "--with")
]
Results = Annotated[
    Path | None, _text("DIR", "Where launches are stored: the suite's, or .jaxscale/results.", "--results")
]
Mpi = Annotated[str | None, _text("NAME", "The site's MPI: mpich, openmpi or the path of an mpiexec.", "--mpi")]
Launcher = Annotated[str | None, _text("COMMAND", "Your own launcher, with {ranks} for the count.", "--launcher")]


def _several(option: str, metavar: str, description: str) -> Any:
    return Annotated[list[str] | None, _text(metavar, description, option)]


def _one(kind: Any, option: str, metavar: str, description: str) -> Any:
    return Annotated[kind | None, _text(metavar, description, option)]


def _flag(description: str, *names: str) -> Any:
    return Annotated[bool | None, Option(*names, help=description, show_default=False)]


_SHARED = {
    "target": Target,
    "module": _one(str, "-m", "MODULE", "The target is this module, as under python -m."),
    "jax": _several("--jax", "RELEASES", "0.4.31,0.12.1 or A..B or latest. The first is the baseline."),
    "python": Python,
    "commits": _several(
        "--commits",
        "COMMITS",
        "A,B or A..B of this git project. A dot is the working tree, and A...B compares B with its merge base.",
    ),
    "package": _several("--package", "NAME=A,B", "Versions of one package, or A..B, with JAX held still."),
    "vary": _several("--vary", "NAME=A,B", "Values of a workload's parameter, or of {NAME} in ARGS or an --env."),
    "size": _several("--size", "NAME=A,B,C", "The same, judged by how the cost grows."),
    "growth": _one(float, "--growth", "EXPONENT", "The power of --size that is fair: 1."),
    "devices": _several("--devices", "COUNTS", "Devices per process, as in 1,2,4."),
    "ranks": _several("--ranks", "COUNTS", "MPI ranks in all, as in 1,2,3."),
    "nodes": _several("--nodes", "COUNTS", "Nodes of the Slurm allocation, as in 1,2."),
    "scaling": _one(
        str, "--scaling", "each|split", "Whether each device and rank does the whole job, or they split it."
    ),
    "compile_only": _flag("Never run it: judge each device's flops, memory and traffic.", "--compile-only"),
    "extras": With,
    "env": _several("--env", "KEY=VALUE", "Set a variable in every launch."),
    "timeout": _one(float, "--timeout", "SECONDS", "For one launch of one case: 1800, or 120 in the suite."),
    "results": Results,
    "platform": _one(str, "--platform", "NAME", "cpu, gpu, or with --python tpu."),
    "mpi": Mpi,
    "launcher": Launcher,
    "hang_after": _one(float, "--hang-after", "SECONDS", "Call ranks hung once they are stuck this long: 4."),
    "prepare": _one(str, "--prepare", "COMMAND", "Run this in a shell before each launch, to start it clean."),
    "fresh": _flag("Do not resume an interrupted run.", "--fresh"),
    "fail_on": _several(
        "--fail-on", "KINDS", "Exit with 1 on these too, as in inconclusive,not-measured,changed-answer."
    ),
    "threshold": _one(str, "--threshold", "RATIO", "The least change to report: 1.2."),
    "metric": _several("--metric", "NAMES", "Judge only these, as in run,memory or flops,traffic."),
    "budget": _one(float, "--budget", "SECONDS", "Stop after this long, with what is known by then."),
    "verbose": _flag("List every launch, and every setting that was no cure.", "--verbose", "-v"),
    "json": _flag("Print one JSON object instead of a table.", "--json"),
    "markdown": _one(Path, "--markdown", "FILE", "Append a Markdown summary to this file."),
}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so this puts the shared ones in place of the command's `**given`."""
    own = [one for one in signature(command).parameters.values() if one.kind != Parameter.VAR_KEYWORD]
    shared = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _SHARED.items()]
    vars(command)["__signature__"] = Signature([*shared, *own])
    command.__annotations__ |= _SHARED
    return command
