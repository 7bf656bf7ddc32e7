"""The job that the controller gives a rank, and the events that the rank sends back. Both travel as JSON arrays."""

from __future__ import annotations

from typing import Any, Final, Literal, NamedTuple, Union

from jaxscale.worker.phases import Phase
from jaxscale.worker.probes.frames import Spot

Driver = Literal["call", "program", "pytest", "asv"]
Raised = Literal["unsupported", "error", "silent-exit", "wrong-result"]
FileUse = Literal["look", "read", "write", "overwrite"]
# Where a rank that takes turns rests: before it builds a case, before a burst of timed calls, and before it exits.
Stage = Literal["build", "burst", "exit"]
# What it is then told: to make a burst, to go on to its next rest, or to finish without resting again.
BURST, GO_ON, ALONE = b"b", b"g", b"a"
# How many calls a case's plain loop makes: 0 for no loop, and None for as many as they are worth.
LoopCalls = Union[int, None, Literal["if it keeps state"]]
IF_IT_KEEPS_STATE: Final = "if it keeps state"
MOST_PARAMETER_SETS = 1000  # of one workload
# A notebook's shell command that would change the environment or the machine.
INSTALLS = r"\b(pip[\d.]*|conda|mamba|micromamba|apt|apt-get|uv)\b.* (install|uninstall|add|update|upgrade|sync)\b"
ON_AN_ACCELERATOR = "one call on the accelerators"
BESIDE_A_THREAD = "MPI, while a thread of its own waits for something else"
IN_A_FORK = "JAX, in a child that was forked after JAX had started"


class Project(NamedTuple):
    """The commit that a launch runs in, away from the working tree."""

    root: str  # of the working tree
    folder: str  # which holds the commit's files and what was built from them
    held: list[str]  # the benchmark's own files and folders among those
    lacks: list[str]  # the names of the project's modules that this commit does not have
    other_data: list[str]  # the working tree's files, apart from code, that differ from this commit's


class Profiling(NamedTuple):
    """How a launch is to be profiled. Its times then feed no verdict."""

    folder: str  # for what it records
    limit_s: float
    steady_s: float  # for calls after the first; with 0, the first call is sampled instead
    dense_windows: int  # how many of XLA's traces may fill up
    pause_s: float  # between two of those
    watches: Literal["", "habits", "choices"] = ""  # in place of sampling; the second includes the first


class Job(NamedTuple):
    """What every rank of one launch is to run."""

    driver: Driver
    path: str
    argv: list[str]
    entries: list[str]  # for each case, the function that builds its call
    params: list[dict[str, Any]]  # and that function's keywords
    declared: dict[str, str]  # what the controller read of `entry.params` and `entry.scaling`, for the rank to check
    ranks: int
    devices: int
    platform: str
    xla_flags: list[str]
    config: list[tuple[str, Any]]
    budget_s: float  # for a case's timed calls, if it runs alone
    burst_s: float  # for each burst of them, if it takes turns
    loop_calls: list[LoopCalls]  # for each case
    takes_turns: bool
    timeout_s: float
    summarises_answers: bool
    profiling: Profiling | None
    tracks_files: bool
    controller_host: str
    controller_pid: int
    cpus: list[int] | None  # those on which other programs' load is counted; None for the rank's whole cpuset
    module: str | None  # to run as under `python -m`
    cells: list[tuple[int, str]] | None  # a notebook's code, by the number of its cell
    cells_that_may_raise: list[int]
    varied: list[str]  # the parameters whose values replace a benchmark's own
    files_to_list: list[str]  # if there are any, the rank lists their benchmarks and runs none
    asv_runner: str  # the folder of the controller's
    project: Project | None
    skipped_if_broken: list[str]  # folders of code that makes its side unsupported if it cannot be imported
    compiles_for: str  # the compiler, if the cases are only to be compiled
    bounds_memory: bool  # what a real GPU can add to a plan is to be found too
    rehearsals: list[dict[str, Any]]  # for each case, the keywords of a small version to run and check first, if any
    waits_on_accelerators: bool  # several of them, which may wait for each other for ever
    visible_gpus: dict[str, str]  # the controller's own variables for that
    edits: dict[str, str]  # files whose bytes, here as Latin-1, stand in for those on the disk
    keeps_variables: bool  # a program's, as its answer
    slurm_cpus: dict[str, int]  # how many Slurm counts on each node of the allocation


class Restart(NamedTuple):
    """What a worker hands on when its program starts itself again."""

    rank: int
    ping: int
    argv: list[str]
    spent_s: float


class Hello(NamedTuple):
    """Where a rank has started."""

    node: str
    hostname: str
    host: str
    host_cores: float
    node_cores: float
    cpu: str
    memory_gb: int
    quota: float | None
    cpus: list[int]
    worker_pid: int
    addresses: list[str]
    missed: list[str]  # the variables that it was to get, and does not have
    unasked: dict[str, str]  # the limits on threads that it has, and was not given


class Entered(NamedTuple):
    case: int
    phase: Phase


class Waiting(NamedTuple):
    """The rank waits for its peers, between two timed regions."""


class Compiling(NamedTuple):
    is_active: bool


class Stuck(NamedTuple):
    inside: str | None  # "JAX", "MPI", ON_AN_ACCELERATOR or IN_A_FORK; None once it has moved again
    unanswered: list[str]  # the addresses to which it keeps sending the same data


class Alive(NamedTuple):
    """A keeper on another host than the controller's says this now and then."""


class Unseen(NamedTuple):
    """The rank's host cannot see a path that it needs."""

    path: str


class Stacks(NamedTuple):
    stack: str


class Overhead(NamedTuple):
    """The seconds of the current call or program that went into importing and compiling."""

    import_s: float = 0.0
    compile_s: float = 0.0


class Ready(NamedTuple):
    """What the rank really had. The devices are unknown if the program never started a backend."""

    packages: dict[str, str]
    cpus: list[int]
    threads: int
    own_xla_flags: bool
    devices: int | None = None
    platform: str = "cpu"
    device_kind: str = ""


class Imported(NamedTuple):
    """The packages of a rank that has failed, perhaps before it was ready."""

    packages: dict[str, str]


class FirstCall(NamedTuple):
    case: int
    seconds: float


class CpuTime(NamedTuple):
    """Seconds for each call: on a core, the part of that in BLAS and OpenMP helpers, and waiting for a core."""

    cpu_s: float
    pool_cpu_s: float
    core_wait_s: float


class Timings(NamedTuple):
    """A case has ended well."""

    case: int
    calls: list[float]
    first_call_s: float
    overhead: Overhead
    cpu: CpuTime
    memory: int
    compiles: int
    cache_hits: int
    recompiles: float
    recompiled: str = ""
    is_trivial: bool = False
    answer: dict[str, Any] | None = None
    calls_per_burst: int = 1
    took_turns: bool = False  # its bursts alternated with another side's
    tracked: float | None = None
    unit: str = ""
    never_waits: bool = False
    loop: list[float] | None = None  # the calls of its plain loop
    loop_growth: int = 0  # the bytes that the second half of that loop added
    loop_stolen_s: float = 0.0  # the seconds of it in which a hypervisor ran something else
    has_background: bool = False  # threads or children of its own were alive between its calls
    is_stateless: bool = False  # which spared it that loop
    recompile_s: float | None = None  # of a program's compiling
    variables: dict[str, Any] | None = None


class Argument(NamedTuple):
    """One array among a compiled call's arguments."""

    path: str
    position: int  # of the argument that holds it
    dtype: str
    shape: tuple[int, ...]
    bytes: int
    pieces: int
    split_along: tuple[int, ...]  # the sizes of those dimensions
    is_donated: bool
    birth: tuple[Spot, ...]  # the user's lines that made it, the innermost first


class Gathered(NamedTuple):
    """A value that a constraint of the user's puts in fewer pieces than it came in."""

    spot: Spot
    array: str
    bytes: int
    pieces: int
    could_be: int
    lost_axes: list[str]


class Batched(NamedTuple):
    """A line that makes values with a row for each of a split argument's rows."""

    spot: Spot
    rows: int
    flattened: int  # those rows times the next dimension, as the compiler may hold them
    axes: list[str]  # of the mesh, which split those rows
    share: int  # the bytes of its largest value that one device would hold, if it stayed as split as it came


class Lowered(NamedTuple):
    """A case has been compiled, and is not to be run. The figures are XLA's, for one device."""

    case: int
    written: str  # the names of the primitives that the user's code uses
    hlo: str
    flops: float | None
    memory: tuple[int, int, int] | None  # its arguments, the outputs that do not take their place, and temporaries
    whole_bytes: int
    share: tuple[int, int, int] | None
    arguments: list[Argument]
    outputs: list[tuple[str, tuple[int, ...], int]]  # the dtype, shape and pieces of each
    gathered: list[Gathered]
    batched: list[Batched]  # in the order of the program
    definition: Spot | None
    gpu: tuple[int, bool] | None  # its memory, and whether that figure is the plugin's
    temporaries_with_cublas: int | None  # None unless the job `bounds_memory`
    answer: dict[str, Any] | None


class Resting(NamedTuple):
    """The rank waits for its turn. Before its first burst, it says what its times are so far."""

    case: int
    stage: Stage
    bursts: int
    timed_s: float
    so_far: Timings | None


class Problem(NamedTuple):
    """A case has raised an exception."""

    at: float
    case: int
    phase: Phase
    outcome: Raised
    detail: str
    stack: str
    variables: dict[str, str]  # those that the program set itself, since some may be secrets to hide
    is_a_skip: bool = False


class Listed(NamedTuple):
    """One parameter set of a benchmark that was written for another runner."""

    file: str
    name: str  # empty for a file that does not load
    params: dict[str, Any]
    alias: str = ""  # what that runner calls it, or why the file does not load
    kind: str = "time"
    description: dict[str, Any] | None = None  # asv's own


class Listing(NamedTuple):
    benchmarks: list[Listed]
    note: str = ""


class Refusal(NamedTuple):
    """The workload cannot be measured as it is."""

    reason: str
    missing_module: str | None = None


class Sample(NamedTuple):
    """Which library a profiled rank was in: its main thread, and each thread that was running."""

    at: float
    main: str
    running: list[str]


class Forked(NamedTuple):
    """The rank has forked after JAX had started, at this line."""

    file: str
    line: int


class Exit(NamedTuple):
    """The keeper's last word. The status is None if it had to stop the worker."""

    at: float
    status: int | None
    out_of_memory: bool
    output: str
    stack: str
    cpu_s: float
    host_busy_s: float
    wall_s: float
    samples: list[Sample]
    outlived_s: float | None  # for how long a program's children ran on; None if they had to be ended


Event = Union[
    Hello,
    Entered,
    Waiting,
    Resting,
    Compiling,
    Stuck,
    Alive,
    Unseen,
    Stacks,
    Overhead,
    Ready,
    Imported,
    Forked,
    FirstCall,
    Timings,
    Lowered,
    Problem,
    Refusal,
    Listing,
    Exit,
]
