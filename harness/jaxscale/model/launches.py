"""What one launch saw of one case. These records are the stored format: add fields with defaults, remove none."""

from typing import Literal

from msgspec import Struct

from jaxscale.model.cases import CaseId

Outcome = Literal["ok", "unsupported", "error", "crash", "hang", "timeout", "silent-exit", "wrong-result"]
Metric = Literal["run", "first_call", "memory"]
METRICS: tuple[Metric, ...] = ("run", "first_call", "memory")


class Hardware(Struct, frozen=True):
    cpu: str
    arch: str
    cores: float
    memory_gb: int
    accelerator: str = ""


class Placement(Struct, frozen=True, omit_defaults=True):
    """Where one rank really ran. Nodes and hosts are numbered, never named; test nodes can share a host."""

    cpus: str
    threads: int = 0  # the largest BLAS or OpenMP pool, or 0 if none was seen
    node: int = 0
    host: int = 0


class Context(Struct, frozen=True, omit_defaults=True):
    """What the cases that shared a launch have in common."""

    started: int
    round: int
    hardware: Hardware
    jax: str
    fingerprint: str
    released: str | None = None
    packages: dict[str, str] = {}  # the versions that the worker imported
    ambient: dict[str, str] = {}
    placements: tuple[Placement, ...] = ()
    host_cores: tuple[float, ...] = ()
    quota: float | None = None
    devices_seen: int | None = None
    own_xla_flags: bool = False
    other_load: float = 0.0  # cores kept busy by other programs


class Failure(Struct, frozen=True, omit_defaults=True):
    detail: str
    phase: str = ""
    rank: int | None = None
    signal: str | None = None
    stacks: dict[int, str] = {}
    waits_at: dict[int, str] = {}
    output: str = ""


class Array(Struct, frozen=True, array_like=True):
    """A few numbers that stand for an array, so that answers can be compared without storing them."""

    shape: tuple[int, ...]
    dtype: str
    eps: float  # 0 for exact types
    non_finite: int
    rms: float
    projections: tuple[float, ...]


class Answer(Struct, frozen=True):
    inputs: tuple[Array, ...]
    outputs: tuple[Array, ...]


class Launch(Struct, frozen=True, omit_defaults=True):
    """One observation of one case. Times are per call; after a timeout they are lower bounds."""

    case: CaseId
    context: Context
    outcome: Outcome = "ok"
    wall_s: float = 0.0
    run_s: float | None = None
    first_call_s: float | None = None
    cpu_s: float | None = None  # the mean over ranks, as are the next two
    pool_cpu_s: float = 0.0  # the part of cpu_s spent in BLAS and OpenMP helper threads
    core_wait_s: float = 0.0
    import_s: float | None = None
    compile_s: float = 0.0
    memory: int | None = None
    compiles: int = 0
    recompiles: float = 0.0  # per steady call; for a program, repeats of its most compiled function
    answer: Answer | None = None
    failure: Failure | None = None
    cut_short: bool = False  # stopped on purpose once the verdict was clear, which is no failure

    @property
    def failed(self) -> bool:
        return self.outcome not in ("ok", "unsupported") and not self.cut_short

    def value(self, metric: Metric) -> float | None:
        return {"run": self.run_s, "first_call": self.first_call_s, "memory": self.memory}[metric]


class Cut(Struct, frozen=True):
    """How long a call may run before the verdict no longer depends on its end."""

    first_call_s: float
    run_s: float
