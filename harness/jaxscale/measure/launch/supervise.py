"""Run one launch to its end or its deadline, and leave no process behind."""

import contextlib
import json
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import say
from jaxscale.environments.machine import cache_folder
from jaxscale.measure.launch import job
from jaxscale.measure.launch.context import context_of
from jaxscale.measure.launch.outcomes import Ending, launches_of
from jaxscale.measure.launch.transcript import Transcript
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.launches import Cut, Launch
from jaxscale.worker.supervision.native import signal_when_parent_dies

_EXIT_GRACE_S = 3.0
_HEARTBEAT_S = 30.0


def launch(
    cases: Sequence[Case],
    keep: Callable[[list[Launch]], None],
    *,
    round_number: int = 0,
    cuts: Mapping[CaseId, Cut] | None = None,
    sample: bool = False,
) -> list[Counter[str]]:
    """Launch cases that share a process, and hand `keep` those that ended, even after an interruption.

    A failure ends the launch, so later cases may be missing. Returns each rank's library samples, if asked for.
    """
    first, started, ending = cases[0], int(time.time()), None
    with _job_folder(first) as folder:
        (folder / "job.json").write_text(json.dumps(job.job_for(cases, sample=sample)))
        transcript = Transcript(folder, first.ranks)
        try:
            with _running(first, folder) as process:
                ending = _watch(process, transcript, cases, cuts or {})
        finally:
            _wait_for_keepers(transcript)
            output = (folder / "launcher.log").read_text(errors="replace")[-2000:]
            if ending:
                _refuse_bad_input(first, transcript, folder, output, ending)
            if transcript.said("hello"):
                context = context_of(first, transcript, started, round_number)
                keep(launches_of(cases, transcript, context, ending, output))
    return [Counter(event["samples"]) for event in transcript.said("exit")]


@contextlib.contextmanager
def _job_folder(case: Case) -> Iterator[Path]:
    # Other nodes cannot see this one's /tmp, but they must see the cache, where the environments are.
    parent = cache_folder() / "jobs" if case.launcher.kind in ("srun", "custom") else None
    try:
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="jaxscale-", dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise UsageError(f"cannot launch {case.workload.name}: {error}") from None


@contextlib.contextmanager
def _running(case: Case, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with open(folder / "launcher.log", "wb") as log:
        process = subprocess.Popen(
            job.command(case, folder),
            env=job.variables(case),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is ours to handle, in order
            preexec_fn=lambda: signal_when_parent_dies(signal.SIGTERM),
        )
    try:
        yield process
    finally:
        _end(process, folder)


def _end(process: subprocess.Popen[bytes], folder: Path) -> None:
    """Ask the keepers first, so that they can take stacks. Ranks have process groups of their own, so no killpg."""
    with contextlib.suppress(OSError):
        (folder / "stop").touch()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(0.05)
    if process.returncode is not None:
        return
    descendants = psutil.Process(process.pid).children(recursive=True)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_GRACE_S)
        process.terminate()  # srun needs the chance to cancel its step
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_GRACE_S)
    finally:
        process.kill()
        for descendant in descendants:
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        process.wait()


def _watch(
    process: subprocess.Popen[bytes], transcript: Transcript, cases: Sequence[Case], cuts: Mapping[CaseId, Cut]
) -> Ending:
    began = announced = time.monotonic()
    while True:
        gone = process.poll() is not None
        transcript.catch_up()
        now, index, ranks = time.monotonic(), transcript.current_case, transcript.ranks
        case, spent = cases[index], now - transcript.case_began[index]
        if gone or transcript.all_said("exit") or transcript.said("refuse") or any(rank.died for rank in ranks):
            return Ending("exited", now)
        if case.workload.entry and all(rank.finished and now - rank.phase_began > _EXIT_GRACE_S for rank in ranks):
            return Ending("exited", now)
        if transcript.is_hung:
            return Ending("hang", now)
        if spent > case.workload.timeout_s:
            return Ending("timeout", now)
        if case.id in cuts and _is_past(cuts[case.id], transcript, now):
            return Ending("cut", now)
        if now - announced > _HEARTBEAT_S:
            announced = now
            say(f"  {case.workload.name}: {ranks[0].phase}, {spent:.0f} s so far")
        time.sleep(0.01 if now - began < 3 else 0.04)


def _wait_for_keepers(transcript: Transcript) -> None:
    """The launcher can be gone a moment before they have reported and cleaned up."""
    transcript.catch_up()
    deadline = time.monotonic() + 1
    while len(transcript.said("exit")) < len(transcript.said("hello")) and time.monotonic() < deadline:
        time.sleep(0.01)
        transcript.catch_up()


def _is_past(cut: Cut, transcript: Transcript, now: float) -> bool:
    limits = {"run": cut.first_call_s, "first call": cut.first_call_s, "timed calls": cut.run_s}
    return any(
        now - rank.phase_began - rank.latest.get("overhead", {}).get("import_s", 0) > limits[rank.phase]
        for rank in transcript.ranks
        if rank.phase in limits and not rank.waits_for_peers and not rank.stuck_looks
    )


def _refuse_bad_input(case: Case, transcript: Transcript, folder: Path, output: str, ending: Ending) -> None:
    if not shutil.disk_usage(folder).free:
        raise UsageError(
            f"the disk under {folder.parent} is full, so the ranks could not report; earlier launches are kept"
        )
    for event in transcript.said("refuse"):
        reason = event["reason"]
        if missing := event.get("missing"):
            how = "" if case.environment.is_release else "install it there, or choose a release with --jax and "
            reason += f" in {case.environment.label}; {how}add its package, as in --with {missing}"
        raise UsageError(f"{case.workload.name}: {reason}")
    for rank in transcript.ranks:
        if rank.died and rank.phase == "start":
            said = (rank.latest["exit"]["output"].strip().splitlines() or ["it said nothing"])[-1]
            raise UsageError(f"jaxscale's worker could not start in {case.environment.label}: {said}")
    if (folder / "surplus").exists():
        raise UsageError(f"the launcher started more than the {case.ranks} ranks that it was asked for")
    started = len(transcript.said("hello"))
    if started < case.ranks and ending.reason == "exited" and not any(rank.died for rank in transcript.ranks):
        said = " ".join(output.split())[-300:] or "it said nothing"
        raise UsageError(f"the launcher started {started} of {case.ranks} ranks: {said}")
    if not started:
        raise UsageError(f"no rank started within the timeout of {case.workload.timeout_s:g} s")
