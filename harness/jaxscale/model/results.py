"""Everything that one command concluded. Field names are the JSON that `--json` prints, so they stay."""

from msgspec import Struct

from jaxscale.model.cases import CaseId, Value
from jaxscale.model.compiled import Collective, Sharding
from jaxscale.model.findings import PROBLEMS, Advice, Diagnosis, Finding, Kind
from jaxscale.model.launches import Failure, Outcome
from jaxscale.model.verdicts import Verdict


class CaseSummary(Struct, frozen=True):
    """One case over all of its launches. Times are medians, in seconds."""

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

    @property
    def problems(self) -> tuple[Finding, ...]:
        """Whatever makes the status other than 0: blow-ups, regressions, failures, obstacles, and `fail_on`."""
        return (*self._failing(), *self.obstacles)

    @property
    def status(self) -> int:
        """The command's exit status: 1 for a finding that fails it, 2 if it could not measure, else 0."""
        return 1 if self._failing() else 2 if self.obstacles else 0

    def _failing(self) -> list[Finding]:
        failing = [finding for finding in self.findings if finding.kind in (*PROBLEMS, *self.fail_on)]
        reported = {(finding.case, finding.baseline, finding.metric) for finding in failing}
        for verdict in self.verdicts:
            is_new = (verdict.case, verdict.baseline, verdict.metric) not in reported
            if verdict.is_open and verdict.state in self.fail_on and is_new and not self.obstacles:
                failing.append(Finding.of_verdict(verdict))
        return failing
