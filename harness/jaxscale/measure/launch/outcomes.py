"""Turn the ranks' events into one record per case: its times, or how it failed."""

import re
import signal
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from jaxscale.common.privacy import scrub
from jaxscale.measure.launch.transcript import Event, Rank, Transcript
from jaxscale.model.cases import Case
from jaxscale.model.launches import Answer, Context, Failure, Launch, Outcome
from jaxscale.worker.supervision import stacks

_COMPILING = re.compile(r" in (backend_compile\w*|compile_or_get_cached|trace_to_\w+|lower_\w+|_find_and_load)$", re.M)
_REJECTED_FLAG = re.compile(r"Unknown flags? in XLA_FLAGS: .*|Couldn't interpret value .*")
_ABORTED = re.compile(r"application called MPI_Abort\(|MPI_ABORT was invoked on rank")
_KEPT_CHARACTERS = 3000


class Ending(msgspec.Struct, frozen=True):
    reason: Literal["exited", "hang", "timeout", "cut"]
    at: float


def launches_of(
    cases: Sequence[Case], transcript: Transcript, context: Context, ending: Ending | None, launcher_output: str
) -> list[Launch]:
    """The cases that ended. With no `ending` the launch was interrupted, and only finished cases count."""
    launches, ranks = [], transcript.ranks
    for index, case in enumerate(cases):
        began = transcript.case_began.get(index, 0.0)
        ended = transcript.case_began.get(index + 1, ending.at if ending else began)
        blank = Launch(case.id, context, wall_s=_rounded(ended - began))
        results = [rank.by_case["result", index] for rank in ranks if ("result", index) in rank.by_case]
        # A program can still crash or hang while Python shuts down, as it would for its user.
        ended_well = case.workload.entry or (ending and ending.reason == "exited" and not any(r.died for r in ranks))
        # MPICH lets the caller of MPI_Abort run on until the launcher acts, so every rank may even have finished.
        aborted = index == transcript.current_case and _aborting(ranks)
        if len(results) == len(ranks) and ended_well and not aborted:
            launches.append(_timed(blank, results))
        elif ending:
            failed = _scrubbed(_failed(blank, case, index, transcript, ending, launcher_output), transcript)
            launches.append(failed)
            if failed.failure and failed.failure.phase in ("start", "import"):
                return [replace(failed, case=each.id) for each in cases]
            if len(ranks) > 1 or ("problem", index) not in ranks[0].by_case:
                break
    return launches


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _timed(blank: Launch, results: list[Event]) -> Launch:
    def largest(key: str) -> Any:
        return max(result.get(key, 0) for result in results)

    slowest_per_call = map(max, zip(*(result["calls"] for result in results), strict=True))
    times = {key: _rounded(largest(key)) for key in ("first_call_s", "import_s", "compile_s", "recompiles")}
    usage = {key: _rounded(fmean(result[key] for result in results)) for key in ("cpu_s", "pool_cpu_s", "core_wait_s")}
    return replace(
        blank,
        run_s=_rounded(max(median(slowest_per_call), 1e-9)),
        memory=largest("memory"),
        compiles=largest("compiles"),
        answer=msgspec.convert(results[0].get("answer"), Answer | None),
        **times,
        **usage,
    )


def _failed(blank: Launch, case: Case, index: int, transcript: Transcript, ending: Ending, output: str) -> Launch:
    ranks = transcript.ranks
    raised = {rank.number: rank.by_case["problem", index] for rank in ranks if ("problem", index) in rank.by_case}
    dead = [rank for rank in ranks if rank.died and rank.number not in raised and not _went_on(rank, raised)]
    # The others fail in turn when one is lost, so the earliest is the cause. Exits are noticed a little late.
    culprits = [(event["at"], number) for number, event in raised.items()]
    culprits += [(rank.latest["exit"]["at"] - 0.2, rank.number) for rank in dead]
    if not raised and (aborting := _aborting(ranks)):
        rank = aborting[0]
        phase = next((each.phase for each in (rank, *ranks) if not each.finished), "run")
        detail = f"rank {rank.number} called MPI_Abort in {phase}"
        return replace(blank, outcome="crash", failure=Failure(detail, phase, rank.number, output=_outputs([rank])))
    if culprits:
        rank = ranks[min(culprits)[1]]
        outcome, failure = _raised(rank, raised[rank.number]) if rank.number in raised else _died(rank)
        return replace(blank, outcome=outcome, failure=failure)
    if ending.reason == "exited":
        failure = Failure(f"the launcher ended every rank in {ranks[0].phase}", ranks[0].phase, output=output)
        return replace(blank, outcome="crash", failure=failure)
    return _stopped(blank, case, index, ranks, ending)


def _aborting(ranks: list[Rank]) -> list[Rank]:
    return [rank for rank in ranks if _ABORTED.search(_outputs([rank]))]


def _went_on(rank: Rank, raised: dict[int, Event]) -> bool:
    """A single rank carries on after an exception, so its death belongs to a later case."""
    return rank.case > min((event["case"] for event in raised.values()), default=rank.case)


def _outputs(ranks: list[Rank]) -> str:
    return "".join(rank.latest.get("exit", {}).get("output", "") for rank in ranks)


def _raised(rank: Rank, event: Event) -> tuple[Outcome, Failure]:
    if event["outcome"] == "unsupported":
        return "unsupported", Failure(event["detail"], event["phase"])
    detail = f"rank {rank.number}, in {event['phase']}: {event['detail']}"
    return event["outcome"], Failure(
        detail, event["phase"], rank.number, stacks={rank.number: event["stack"]}, output=_outputs([rank])
    )


def _died(rank: Rank) -> tuple[Outcome, Failure]:
    end = rank.latest["exit"]
    status, name = end["status"], None
    if rejected := _REJECTED_FLAG.search(end["output"]):
        return "unsupported", Failure(rejected.group().strip(), rank.phase)
    outcome: Outcome = "error" if status else "silent-exit"
    what = f"exited with status {status}" + ("" if status else " before it had finished")
    if status < 0:
        name = signal.Signals(-status).name if -status in list(signal.Signals) else f"signal {-status}"
        outcome, what = "crash", f"was killed by {name}" + (" (out of memory)" if end["out_of_memory"] else "")
    shown = {rank.number: rank.stack} if rank.stack else {}
    return outcome, Failure(
        f"rank {rank.number} {what} in {rank.phase}", rank.phase, rank.number, name, shown, output=end["output"]
    )


def _stopped(blank: Launch, case: Case, index: int, ranks: list[Rank], ending: Ending) -> Launch:
    """A hang, a timeout or a cut: every rank was still there, and has said where it was."""
    unfinished = [rank for rank in ranks if not (rank.finished or rank.waits_for_peers)] or ranks
    rank = unfinished[0]
    shown = {each.number: each.stack for each in ranks if each.stack}
    waits_at = {each.number: stacks.waiting_frame(each.stack) for each in unfinished if each.stack}
    if ending.reason == "hang":
        where = (f"rank {each.number} is stuck inside {each.stuck_inside}" for each in unfinished if each.stuck_inside)
        ended = (f"rank {each.number} had finished" for each in ranks if each.finished)
        detail = f"{', '.join([*where, *ended])}, in {rank.phase}"
    else:
        limit = "cut short" if ending.reason == "cut" else f"timed out after {case.workload.timeout_s:g} s"
        detail = f"{limit}, with rank {rank.number} in {rank.phase}"
    failure = Failure(detail, rank.phase, rank.number, None, shown, waits_at, _outputs([rank]))
    if ending.reason == "hang":
        return replace(blank, outcome="hang", failure=failure)
    bounds = _lower_bounds(rank, index, ending.at - rank.phase_began)
    return replace(blank, outcome="timeout", failure=failure, cut_short=ending.reason == "cut", **bounds)


def _lower_bounds(rank: Rank, index: int, elapsed: float) -> dict[str, float]:
    if rank.phase == "timed calls":
        return {"first_call_s": _rounded(rank.by_case["partial", index]["first_call_s"]), "run_s": _rounded(elapsed)}
    if rank.phase not in ("run", "first call"):
        return {}
    overhead = rank.latest.get("overhead", {})
    bounds = {"first_call_s": elapsed - overhead.get("import_s", 0.0), "compile_s": overhead.get("compile_s", 0.0)}
    if rank.stack and not _COMPILING.search(rank.stack):
        bounds["run_s"] = bounds["first_call_s"] - bounds["compile_s"]
    return {name: _rounded(seconds) for name, seconds in bounds.items() if seconds > 0}


def _scrubbed(launch: Launch, transcript: Transcript) -> Launch:
    assert launch.failure
    hosts = {hello[key] for hello in transcript.said("hello") for key in ("node", "hostname")}

    def tidy(text: str) -> str:
        text = re.sub(r'  File "[^"]*/jaxscale/worker/.*\n(    .*\n)*|\nExtension modules:.*', "", text)
        text = scrub(text, hosts).strip()
        half = _KEPT_CHARACTERS // 2
        return text if len(text) <= _KEPT_CHARACTERS else f"{text[:half]}\n  ...\n{text[-half:]}"

    failure = replace(
        launch.failure,
        detail=tidy(launch.failure.detail),
        stacks={rank: tidy(stack) for rank, stack in launch.failure.stacks.items()},
        waits_at={rank: scrub(frame, hosts) for rank, frame in launch.failure.waits_at.items()},
        output=tidy(launch.failure.output[-1500:]),
    )
    return replace(launch, failure=failure)
