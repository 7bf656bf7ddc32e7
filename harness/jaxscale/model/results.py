"""Everything that one command concluded. Field names are the JSON that `--json` prints, so they stay."""

from msgspec import Struct

from jaxscale.model.cases import CaseId, Value
from jaxscale.model.compiled import Buffer, Collective, MemoryParts, Sharding
from jaxscale.model.findings import Advice, Diagnosis, Finding, Kind
from jaxscale.model.launches import Failure, Outcome
from jaxscale.model.verdicts import Verdict


class CaseSummary(Struct, frozen=True):
    """One case over all of its launches. Figures are medians, in seconds and bytes.

    One that has a ratio to an earlier case is that case's figure times the ratio, so that the machine's drift is out.
    """

    workload: str
    params: dict[str, Value]
    jax: str
    devices: int
    ranks: int
    outcome: Outcome
    launches: int
    failures: int
    run_s: float | None
    first_call_s: float | None
    detail: str | None
    environment: str
    nodes: int
    at_least: bool
    import_s: float | None
    compile_s: float | None
    cpu_s: float | None
    memory: int | None
    devices_seen: int | None
    cpus: tuple[str, ...]
    accelerator: str | None
    packages: dict[str, str]
    failure: Failure | None
    id: CaseId
    value: float | None = None  # what an asv `track_` benchmark returned
    flops: float | None = None  # these four are for each device, where the case is only compiled
    device_memory: int | None = None
    traffic: int | None = None
    collectives: tuple[Collective, ...] = ()
    sharding: Sharding | None = None  # against fewer devices, where they split a fixed total
    compiled_for: str | None = None
    memory_parts: MemoryParts | None = None
    memory_limit: int | None = None
    most_device_memory: int | None = None  # with what a real GPU can add to the plan
    buffers: tuple[Buffer, ...] = ()


class Missed(Struct, frozen=True, omit_defaults=True):
    """What could be wrong although no finding says so. Each figure is the largest that any comparison leaves open."""

    is_unbounded: bool = False  # a verdict is undecided, and has no upper bound
    is_decided: bool = False  # every verdict along a count is, so that only the floors and the threshold hide anything
    ratio: float | None = None  # of a change
    scaling_ratio: float | None = None  # along a count, over the baseline
    excess: float | None = None  # along a count, over the fair share
    exponent: float | None = None  # along a size
    loop_calls: int | None = None  # the shortest plain loop: a slow call that is rarer may not have come up
    answers: int = 0  # how many comparisons could not compare all of their answers


class Result(Struct, frozen=True, kw_only=True):
    """The cases, verdicts and findings of one command, and so its exit status."""

    schema: int = 1
    cases: tuple[CaseSummary, ...]
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    advice: Advice | None = None
    verdicts: tuple[Verdict, ...] = ()
    obstacles: tuple[Finding, ...] = ()  # what kept the command from answering its question at all
    fail_on: tuple[Kind, ...] = ()
    recompiling: tuple[str, ...] = ()  # the workloads that spend most of their time so, on every side alike
    problems: tuple[Finding, ...] = ()  # whatever makes the status other than 0
    status: int = 0  # 1 for a finding that fails the command, 2 if it could not measure
    missed: Missed = Missed()
