"""Turn the ranks' events into one record per case: its times, or how it failed."""

import re
import signal
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from jaxscale.common.figures import by_ranks, rounded
from jaxscale.measure.compiled.figures import figures_of
from jaxscale.measure.launch.redaction import tidied
from jaxscale.measure.launch.timings import timed_launch, with_its_ending
from jaxscale.measure.launch.transcript import Rank, Transcript
from jaxscale.model.cases import Case
from jaxscale.model.launches import Answer, Context, Failure, Launch, Outcome
from jaxscale.targets.lines import place_at
from jaxscale.worker.phases import Phase
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.protocol import IN_A_FORK, ON_AN_ACCELERATOR, Exit, Problem
from jaxscale.worker.supervision import stacks

_COMPILING = re.compile(r" in (backend_compile\w*|compile_or_get_cached|trace_to_\w+|lower_\w+|_find_and_load)$", re.M)
_REJECTED_FLAG = re.compile(
    r"Unknown flags? in XLA_FLAGS: .*|Couldn't interpret value .*|Could not open file .*XLA_FLAGS.*"
)
_MOST_NAMED_ALONE = 4
_ABORTED = re.compile(r"application called MPI_Abort\(|MPI_ABORT was invoked on rank")


class Ending(msgspec.Struct, frozen=True):
    """Why the controller stopped watching a launch, and when."""

    reason: Literal["exited", "hang", "timeout", "cut"]
    at: float
    limit_s: float = 0.0  # for one call on accelerators


def launches_of(
    cases: Sequence[Case], transcript: Transcript, context: Context, ending: Ending | None, launcher_output: str
) -> list[Launch]:
    """The cases that ended. With no `ending` the launch was interrupted, and only finished cases count."""
    launches, ranks = [], transcript.ranks
    for index, case in enumerate(cases):
        began = transcript.case_began.get(index, 0.0)
        ended = transcript.case_began.get(index + 1, ending.at if ending else began)
        blank = Launch(case.id, context, wall_s=rounded(ended - began))
        results = [rank.timings[index] for rank in ranks if index in rank.timings]
        # A program can still crash or hang while Python shuts down, as it would for its user.
        ended_well = case.workload.entry or (ending and ending.reason == "exited" and not any(r.died for r in ranks))
        # MPICH lets the caller of MPI_Abort run on until the launcher acts, so every rank may even have finished.
        aborted = index == transcript.current_case and _aborting(ranks)
        if index in ranks[0].lowered:
            lowered = ranks[0].lowered[index]
            launch = replace(
                blank, compiled=figures_of(case, lowered), answer=msgspec.convert(lowered.answer, Answer | None)
            )
            launches.append(replace(launch, lowered=lowered) if case.workload.keeps_variables else launch)
        elif len(results) == len(ranks) and ended_well and not aborted:
            launch = timed_launch(blank, results)
            launches.append(with_its_ending(launch, transcript.exits) if case.id.is_program else launch)
        elif ending and not ranks[0].listing:
            failed = _placed(_failed(blank, case, index, transcript, ending, launcher_output), case, transcript)
            failed = tidied(failed, transcript)
            launches.append(failed)
            if failed.failure and failed.failure.phase in (Phase.START, Phase.IMPORT):
                return [replace(failed, case=each.id) for each in cases]
            if len(ranks) > 1 or index not in ranks[0].problems:
                break
    return launches


def _failed(blank: Launch, case: Case, index: int, transcript: Transcript, ending: Ending, output: str) -> Launch:
    ranks = transcript.ranks
    raised = {rank.number: rank.problems[index] for rank in ranks if index in rank.problems}
    lost = [rank for rank in ranks if rank.died and rank.number not in raised and not _went_on(rank, raised)]
    dead = {rank.number: rank.exit for rank in lost if rank.exit}
    # The others fail in turn when one is lost, so the earliest is the cause. Exits are noticed a little late.
    culprits = [(event.at, number) for number, event in raised.items()]
    culprits += [(end.at - 0.2, number) for number, end in dead.items()]
    if not raised and (aborting := _aborting(ranks)):
        rank = aborting[0]
        phase = next((each.phase for each in (rank, *ranks) if not each.finished), Phase.RUN)
        detail = f"rank {rank.number} called MPI_Abort in {phase}"
        return replace(blank, outcome="crash", failure=Failure(detail, phase, rank.number, output=rank.output))
    if culprits:
        rank = ranks[min(culprits)[1]]
        outcome, failure = (
            _raised(rank, raised[rank.number]) if rank.number in raised else _died(rank, dead[rank.number])
        )
        return replace(blank, outcome=outcome, failure=failure)
    if ending.reason == "exited":
        failure = Failure(f"the launcher ended every rank in {ranks[0].phase}", ranks[0].phase, output=output)
        return replace(blank, outcome="crash", failure=failure)
    return _stopped(blank, case, index, ranks, ending)


def _placed(launch: Launch, case: Case, transcript: Transcript) -> Launch:
    """With the user's line, which can no longer be told once the paths in the stacks are shortened."""
    assert launch.failure
    rank = transcript.ranks[launch.failure.rank or 0]
    if rank.forked and (rank.stuck_inside == IN_A_FORK or launch.outcome == "timeout"):
        place = place_at(case, Spot(*rank.forked), "fork")
    elif frame := stacks.own_frame(launch.failure.stacks.get(rank.number, "")):
        place = place_at(case, Spot(frame.file, int(frame.line) if frame.line.isdigit() else 1), launch.outcome)
    else:
        return launch
    return replace(launch, failure=replace(launch.failure, place=place))


def was_aborted(transcript: Transcript, launcher_output: str) -> bool:
    """Whether a rank has asked the launcher to kill them all, which it may do before their keepers can report."""
    is_cancelled = " CANCELLED AT " in launcher_output and "NODE FAILURE" not in launcher_output
    return bool(_aborting(transcript.ranks) or _ABORTED.search(launcher_output) or is_cancelled)


def _aborting(ranks: list[Rank]) -> list[Rank]:
    return [rank for rank in ranks if _ABORTED.search(rank.output)]


def _went_on(rank: Rank, raised: dict[int, Problem]) -> bool:
    """Whether its death belongs to a later case: a single rank carries on after an exception."""
    return rank.case > min((event.case for event in raised.values()), default=rank.case)


def _raised(rank: Rank, event: Problem) -> tuple[Outcome, Failure]:
    if event.outcome == "unsupported":
        return "unsupported", Failure(event.detail, event.phase, is_a_skip=event.is_a_skip)
    detail = f"rank {rank.number}, in {event.phase}: {event.detail}"
    return event.outcome, Failure(
        detail, event.phase, rank.number, stacks={rank.number: event.stack}, output=rank.output
    )


def _died(rank: Rank, end: Exit) -> tuple[Outcome, Failure]:
    status, name = end.status or 0, None
    if rejected := _REJECTED_FLAG.search(end.output):
        return "unsupported", Failure(rejected.group().strip(), rank.phase)
    outcome: Outcome = "error" if status else "silent-exit"
    what = f"exited with status {status}" + ("" if status else " before it had finished")
    if status < 0:
        name = signal.Signals(-status).name if -status in list(signal.Signals) else f"signal {-status}"
        outcome, what = "crash", f"was killed by {name}" + (" (out of memory)" if end.out_of_memory else "")
    shown = {rank.number: rank.stack} if rank.stack else {}
    return outcome, Failure(
        f"rank {rank.number} {what} in {rank.phase}", rank.phase, rank.number, name, shown, output=end.output
    )


def _stopped(blank: Launch, case: Case, index: int, ranks: list[Rank], ending: Ending) -> Launch:
    """A hang, a timeout or a cut: every rank was still there, and has said where it was."""
    unfinished = [rank for rank in ranks if not (rank.finished or rank.waits_for_peers or rank.resting)] or ranks
    rank = unfinished[0]
    shown = {each.number: each.stack for each in ranks if each.stack}
    waits_at = {each.number: stacks.waiting_frame(each.stack) for each in unfinished if each.stack}
    if ending.reason == "hang":
        states = {each.number: f"is stuck inside {each.stuck_inside}" for each in unfinished if each.stuck_inside}
        states |= {each.number: "had finished" for each in ranks if each.finished}
        named = [f"rank {number} {state}" for number, state in states.items()]
        if len(named) > _MOST_NAMED_ALONE:
            named = [
                f"{some} {state.replace('is ', 'are ') if 'ranks' in some else state}"
                for some, state in by_ranks(states)
            ]
        detail = f"{', '.join(named)}, in {rank.phase}"
        if any(each.stuck_inside == ON_AN_ACCELERATOR for each in unfinished):
            detail += f" (if one call may take over {ending.limit_s:g} s, raise --hang-after)"
        if any(each.stuck_inside == "MPI" for each in unfinished):
            detail += f" (if one MPI call may take over {case.workload.hang_after_s:g} s, raise --hang-after)"
    else:
        limit = "cut short" if ending.reason == "cut" else f"timed out after {case.workload.timeout_s:g} s"
        detail = f"{limit}, with rank {rank.number} in {rank.phase}"
    failure = Failure(detail, rank.phase, rank.number, None, shown, waits_at, rank.output)
    if ending.reason == "hang":
        return replace(blank, outcome="hang", failure=failure)
    bounds = _lower_bounds(rank, index, ending.at - rank.phase_began)
    return replace(blank, outcome="timeout", failure=failure, cut_short=ending.reason == "cut", **bounds)


def _lower_bounds(rank: Rank, index: int, elapsed: float) -> dict[str, float]:
    if rank.phase is Phase.TIMED_CALLS:
        return {"first_call_s": rounded(rank.first_calls[index]), "run_s": rounded(elapsed)}
    if not rank.phase.is_first_run:
        return {}
    bounds = {"first_call_s": elapsed - rank.overhead.import_s, "compile_s": rank.overhead.compile_s}
    if rank.stack and not _COMPILING.search(rank.stack):
        bounds["run_s"] = bounds["first_call_s"] - bounds["compile_s"]
    return {name: rounded(seconds) for name, seconds in bounds.items() if seconds > 0}
