"""Launches that show the request to be wrong, rather than the workload to fail."""

import shutil
from pathlib import Path

from jaxscale.common.errors import UsageError
from jaxscale.common.secrets import hide_secrets
from jaxscale.measure.launch.outcomes import Ending
from jaxscale.measure.launch.transcript import Transcript
from jaxscale.model.cases import Case
from jaxscale.worker.phases import Phase

# A module's name is never offered as a package: on the index, that name may be a stranger's.
_KNOWN_PROVIDERS = {
    "pkg_resources": "'setuptools<81'",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "cv2": "opencv-python",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "absl": "absl-py",
    "haiku": "dm-haiku",
    "tree": "dm-tree",
    "orbax": "orbax-checkpoint",
    **{name: name for name in ("optax", "flax", "chex", "matplotlib", "pandas", "tqdm", "h5py", "numpyro", "pytest")},
}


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
    own = "" if case.environment.recipe else "install it there, or choose a release with --jax and "
    if provider := _KNOWN_PROVIDERS.get(module):
        return f" in {case.environment.label}; {own}add --with {provider}"
    return f" in {case.environment.label}; {own}add the package or project folder that provides it: --with PACKAGE"
