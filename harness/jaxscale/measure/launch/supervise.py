"""Run one launch to its end or its deadline, and leave no process behind."""

import contextlib
import json
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil
from msgspec.structs import replace

from jaxscale.common.errors import UsageError
from jaxscale.common.interrupts import raise_if_interrupted
from jaxscale.common.progress import say
from jaxscale.environments.existing import last_line
from jaxscale.environments.scratch import scratch_folder
from jaxscale.measure.footprint import Footprint
from jaxscale.measure.launch import job
from jaxscale.measure.launch.context import context_of
from jaxscale.measure.launch.outcomes import Ending, launches_of
from jaxscale.measure.launch.refusals import refuse_bad_input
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
    footprint: Footprint | None = None,
) -> list[Counter[str]]:
    """Launch cases that share a process, and hand `keep` those that ended, even after an interruption.

    A failure ends the launch, so later cases may be missing. A `footprint` is told which files the launch uses.
    Returns each rank's library samples, if asked for.
    """
    first, ending = cases[0], None
    _prepare(first)
    with _job_folder(first) as folder:
        (folder / "job.json").write_text(json.dumps(job.job_for(cases, sample=sample, track_files=bool(footprint))))
        if footprint:
            footprint.before_launch()
        transcript, started = Transcript(folder, first.ranks), int(time.time())
        try:
            with _running(first, folder) as process:
                ending = _watch(process, transcript, cases, cuts or {})
        finally:
            _wait_for_keepers(transcript)
            log = folder / "launcher.log"  # missing after an interruption that came first
            output = log.read_text(errors="replace") if ending else ""
            if ending:
                refuse_bad_input(first, transcript, folder, output, ending)
            if transcript.hellos:
                wrote = footprint.after_launch(*transcript.files()) if footprint else ()
                context = context_of(first, transcript, started, round_number)
                keep([replace(one, wrote=wrote) for one in launches_of(cases, transcript, context, ending, output)])
    return [Counter(end.samples) for end in transcript.exits]


def _prepare(case: Case) -> None:
    if command := case.workload.prepare:
        done = subprocess.run(command, shell=True, capture_output=True, text=True, errors="replace", input="")
        if done.returncode:
            raise UsageError(f"--prepare {command}: {last_line(done)}")


@contextlib.contextmanager
def _job_folder(case: Case) -> Iterator[Path]:
    try:
        with scratch_folder(shared=case.launcher.kind in ("srun", "custom")) as folder:
            yield folder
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
        raise_if_interrupted()
        gone = process.poll() is not None
        transcript.catch_up()
        now, index, ranks = time.monotonic(), transcript.current_case, transcript.ranks
        case, spent = cases[index], now - transcript.case_began[index]
        if gone or all(rank.exit for rank in ranks) or any(rank.died or rank.refusal for rank in ranks):
            return Ending("exited", now)
        if case.workload.entry and all(rank.finished and now - rank.phase_began > _EXIT_GRACE_S for rank in ranks):
            return Ending("exited", now)
        if transcript.is_hung(case.workload.hang_after_s):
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
    while len(transcript.exits) < len(transcript.hellos) and time.monotonic() < deadline:
        time.sleep(0.01)
        transcript.catch_up()


def _is_past(cut: Cut, transcript: Transcript, now: float) -> bool:
    limits = {"run": cut.first_call_s, "first call": cut.first_call_s, "timed calls": cut.run_s}
    return any(
        now - rank.phase_began - rank.overhead.import_s > limits[rank.phase]
        for rank in transcript.ranks
        if rank.phase in limits and not rank.waits_for_peers and not rank.stuck_looks
    )
