"""Launches that show the request to be wrong, rather than the workload to fail."""

import shlex
import shutil
from pathlib import Path

from jaxscale.common.errors import UsageError
from jaxscale.common.secrets import hide_secrets
from jaxscale.measure.launch.outcomes import Ending
from jaxscale.measure.launch.transcript import Transcript
from jaxscale.model.cases import Case
from jaxscale.targets.needs import PROVIDERS
from jaxscale.worker.phases import Phase


def refuse_bad_input(case: Case, transcript: Transcript, folder: Path, output: str, ending: Ending) -> None:
    if not shutil.disk_usage(folder).free:
        raise UsageError(
            f"the disk under {folder.parent} is full, so the ranks could not report; earlier launches are kept"
        )
    if case.workload.why_idle and transcript.hellos:
        raise UsageError(case.workload.why_idle)
    for rank in transcript.ranks:
        if rank.refusal:
            advice = _how_to_add(rank.refusal.missing_module, case) if rank.refusal.missing_module else ""
            raise UsageError(f"{case.workload.name}: {rank.refusal.reason}{advice}")
    for rank in transcript.ranks:
        if rank.died and rank.phase is Phase.START:
            said = (rank.output.strip().splitlines() or ["it said nothing"])[-1]
            raise UsageError(f"jaxscale's worker could not start in {case.environment.label}: {said}")
    if (folder / "surplus").exists():
        raise UsageError(f"the launcher started more than the {case.ranks} ranks that it was asked for")
    started = len(transcript.hellos)
    if started < case.ranks and ending.reason == "exited" and not any(rank.died for rank in transcript.ranks):
        said = " ".join(hide_secrets(output).split())[-300:] or "it said nothing"
        raise UsageError(f"the launcher started {started} of {case.ranks} ranks: {said}")
    if not started:
        raise UsageError(f"no rank started within the timeout of {case.workload.timeout_s:g} s")


def _how_to_add(module: str, case: Case) -> str:
    environment = case.environment
    is_ours = environment.recipe or environment.is_the_projects
    opening = f" in {environment.label}; " + (
        "" if is_ours else "install it there, or choose a release with --jax and "
    )
    if provider := PROVIDERS.get(module):
        return f"{opening}add --with {shlex.quote(provider)}"
    return f"{opening}add the package or project folder that provides it: --with PACKAGE"
