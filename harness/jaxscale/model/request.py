"""What the user asked for. Its fields are the one table of options: the command line, the keywords of `jaxscale.run`
and the commands that jaxscale prints are all made from it.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Struct

from jaxscale.model import readers as read
from jaxscale.model.findings import Kind

Texts = tuple[str, ...]
Counts = tuple[int, ...]
Named = tuple[tuple[str, Texts], ...]


class Option(NamedTuple):
    """How one field of a request is spelled and read."""

    usage: str  # the flag, then what it takes, then "..." if repeating it adds values
    help: str
    read: Callable[[str, Any], Any] = read.text
    is_reprinted: bool = False  # a command that measures a finding again repeats it as it was given
    alias: str = ""  # its keyword in Python, where the flag's own name will not do

    @property
    def flag(self) -> str:
        return self.usage.split()[0]

    @property
    def keyword(self) -> str:
        return self.alias or self.flag.removeprefix("--").replace("-", "_")


class Request(Struct, frozen=True):
    """The options of `run`, `explain` and `bisect`, before they are checked against each other or resolved."""

    target: str | None = None
    args: Texts = ()
    module: Annotated[
        str | None, Option("-m MODULE", "The target is this module, as under python -m.", alias="module")
    ] = None
    jax: Annotated[
        str | None,
        Option("--jax RELEASES ...", "0.4.31,0.12.1 or A..B or latest. The first is the baseline.", read.joined),
    ] = None
    python: Annotated[
        Texts, Option("--python PATHS ...", "Environments that you have, used as they are.", read.paths)
    ] = ()
    commits: Annotated[
        Texts,
        Option(
            "--commits COMMITS ...",
            "A,B or A..B of this git project. A dot is the working tree, and A...B compares B with its merge base.",
            read.texts,
        ),
    ] = ()
    packages: Annotated[
        Named, Option("--package NAME=A,B ...", "Versions of one package, or A..B, with JAX held still.", read.packages)
    ] = ()
    vary: Annotated[
        Named,
        Option("--vary NAME=A,B ...", "Values of a parameter, or of {NAME} in ARGS or an --env.", read.variants),
    ] = ()
    sizes: Annotated[Named, Option("--size NAME=A,B,C ...", "The same, judged by how the cost grows.", read.sizes)] = ()
    growth: Annotated[float | None, Option("--growth EXPONENT", "The fair power of --size: 1.", read.exponent)] = None
    devices: Annotated[Counts, Option("--devices COUNTS ...", "Devices per process, as in 1,2,4.", read.counts)] = ()
    ranks: Annotated[Counts, Option("--ranks COUNTS ...", "MPI ranks in all, as in 1,2,3.", read.counts)] = ()
    nodes: Annotated[
        Counts, Option("--nodes COUNTS ...", "Nodes of the Slurm allocation, as in 1,2.", read.counts)
    ] = ()
    scaling: Annotated[
        str | None,
        Option(
            "--scaling each|split",
            "Each device and rank does the whole job, or a part.",
            read.scaling,
            is_reprinted=True,
        ),
    ] = None
    compile_only: Annotated[
        bool, Option("--compile-only", "Never run it: judge each device's flops, memory and traffic.", read.switch)
    ] = False
    compile_for: Annotated[
        Texts,
        Option("--compile-for NAMES ...", "Only compile it, for cpu, a100, h100, h200 or b200.", read.compilers),
    ] = ()
    memory_limit: Annotated[
        int | None,
        Option(
            "--memory-limit SIZE",
            "What a plan may hold on a device, as in 40GB.",
            read.size_in_bytes,
            is_reprinted=True,
        ),
    ] = None
    extras: Annotated[
        Texts,
        Option(
            "--with REQUIREMENT ...",
            "Add a package, a requirements file, or a project as in .[test].",
            read.texts,
            is_reprinted=True,
            alias="with_",
        ),
    ] = ()
    env: Annotated[Texts, Option("--env KEY=VALUE ...", "Set a variable in every launch.", read.assignments)] = ()
    results: Annotated[
        Path | None, Option("--results DIR", "Where launches are stored: the suite's, or .jaxscale/results.", read.path)
    ] = None
    platform: Annotated[
        str | None,
        Option("--platform NAME", "cpu, gpu or tpu: what your own environment has, or else cpu.", read.platform),
    ] = None
    mpi: Annotated[
        str | None, Option("--mpi NAME", "The site's MPI: mpich, openmpi or an mpiexec's path.", is_reprinted=True)
    ] = None
    launcher: Annotated[
        str | None, Option("--launcher COMMAND", "Your own launcher, with {ranks} for the count.", is_reprinted=True)
    ] = None
    timeout_s: Annotated[
        float | None,
        Option(
            "--timeout SECONDS",
            "For one launch of one case: 1800, or 120 in the suite.",
            read.seconds,
            is_reprinted=True,
        ),
    ] = None
    hang_after_s: Annotated[
        float | None,
        Option("--hang-after SECONDS", "Ranks that are stuck this long are hung: 4.", read.seconds, is_reprinted=True),
    ] = None
    prepare: Annotated[
        str | None, Option("--prepare COMMAND", "Run this in a shell before each launch.", is_reprinted=True)
    ] = None
    fresh: Annotated[bool, Option("--fresh", "Do not resume an interrupted run.", read.switch)] = False
    fail_on: Annotated[
        tuple[Kind, ...],
        Option("--fail-on KINDS ...", "Exit with 1 on these too, as in inconclusive,changed-answer.", read.kinds),
    ] = ()
    threshold: Annotated[
        float | None, Option("--threshold RATIO", "The least change to report: 1.2.", read.ratio, is_reprinted=True)
    ] = None
    metrics: Annotated[
        Texts,
        Option(
            "--metric NAMES ...",
            "Judge only these, as in run,memory or flops,traffic.",
            read.metrics,
            is_reprinted=True,
        ),
    ] = ()
    budget_s: Annotated[
        float | None, Option("--budget SECONDS", "Stop after this long, with what is known by then.", read.seconds)
    ] = None

    @property
    def wants_an_accelerator(self) -> bool:
        return self.platform not in (None, "cpu")

    def reprinted(self) -> list[str]:
        """The words of the options that a command needs to measure one of this request's findings again."""
        words = []
        for field, option in OPTIONS.items():
            if option.is_reprinted and (value := getattr(self, field)):
                parts = (
                    value if isinstance(value, tuple) else [f"{value:g}" if isinstance(value, float) else str(value)]
                )
                # A requirement may hold a comma, so each gets the flag again.
                for part in parts if option.read is read.texts else [",".join(parts)]:
                    words += [option.flag, part]
        return words


OPTIONS: dict[str, Option] = {
    field: kind.__metadata__[0] for field, kind in Request.__annotations__.items() if hasattr(kind, "__metadata__")
}


def read_request(target: Any, args: Any, given: Mapping[str, Any]) -> Request:
    """`given` has each option under its keyword, as typed or as a Python value. None stands for its default."""
    fields = {
        field: option.read(option.flag, given[option.keyword])
        for field, option in OPTIONS.items()
        if given.get(option.keyword) is not None
    }
    if fields.get("compile_for") or fields.get("memory_limit"):
        fields["compile_only"] = True
    return Request(None if target is None else read.text("", target), read.texts("", args), **fields)
