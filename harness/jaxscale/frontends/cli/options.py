"""The options that run, explain and bisect share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _text(metavar: str, description: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=description, show_default=False)


Target = Annotated[
    list[str] | None,
    Argument(
        metavar="[TARGET] [-- ARGS]",
        help="A glob over the suite; FILE.py:NAME, where NAME() returns (fn, args); or FILE.py, a whole program.",
        show_default=False,
    ),
]
Jax = Annotated[
    list[str] | None, _text("RELEASES", "0.4.31,0.12.1 or A..B or latest. The first is the baseline.", "--jax")
]
Python = Annotated[list[str] | None, _text("PATHS", "Environments that you have, used as they are.", "--python")]
Devices = Annotated[list[str] | None, _text("COUNTS", "Devices per process, as in 1,2,4.", "--devices")]
Ranks = Annotated[list[str] | None, _text("COUNTS", "MPI ranks in all, as in 1,2,3.", "--ranks")]
Nodes = Annotated[list[str] | None, _text("COUNTS", "Nodes of the Slurm allocation, as in 1,2.", "--nodes")]
With = Annotated[
    list[str] | None, _text("REQUIREMENT", "Add a package, a requirements file or a local project.", "--with")
]
Env = Annotated[list[str] | None, _text("KEY=VALUE", "Set a variable in every launch.", "--env")]
Timeout = Annotated[
    float | None, _text("SECONDS", "For one launch of one case: 1800, or 120 in the suite.", "--timeout")
]
Results = Annotated[
    Path | None, _text("DIR", "Where launches are stored: the suite's, or .jaxscale/results.", "--results")
]
Platform = Annotated[str, _text("NAME", "cpu, or with --python gpu or tpu.", "--platform")]
Mpi = Annotated[str | None, _text("NAME", "The site's MPI: mpich, openmpi or the path of an mpiexec.", "--mpi")]
Launcher = Annotated[str | None, _text("COMMAND", "Your own launcher, with {ranks} for the count.", "--launcher")]
HangAfter = Annotated[
    float | None, _text("SECONDS", "Call ranks hung once they are stuck this long: 4.", "--hang-after")
]
Prepare = Annotated[
    str | None, _text("COMMAND", "Run this in a shell before each launch, to start it clean.", "--prepare")
]
Fresh = Annotated[bool, Option("--fresh", help="Do not resume an interrupted run.")]
FailOn = Annotated[
    list[str] | None,
    _text("KINDS", "Exit with 1 on these too, as in inconclusive,not-measured,changed-answer.", "--fail-on"),
]
Vary = Annotated[
    list[str] | None, _text("NAME=A,B", "Values of a workload's parameter, or of {NAME} in ARGS or an --env.", "--vary")
]
Threshold = Annotated[str | None, _text("RATIO", "The least change to report: 1.2.", "--threshold")]
Metric = Annotated[list[str] | None, _text("NAMES", "Judge only these of run, first_call and memory.", "--metric")]
Budget = Annotated[float | None, _text("SECONDS", "Stop after this long, with what is known by then.", "--budget")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="List every launch, and every setting that was no cure.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of a table.")]
Markdown = Annotated[Path | None, _text("FILE", "Append a Markdown summary to this file.", "--markdown")]
