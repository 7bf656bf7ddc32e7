"""Take the machine and open a run: a new one, or an interrupted one that asked exactly the same."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxscale.common.interrupts import stopping_on_signals
from jaxscale.common.privacy import digest, tuning_variables
from jaxscale.common.progress import clear_status, say
from jaxscale.environments import machine
from jaxscale.environments.lock import exclusive_use
from jaxscale.measure.footprint import Footprint, why_stale
from jaxscale.measure.launching import PROCESSES, Launching
from jaxscale.measure.meter import Meter
from jaxscale.measure.sweep import Sweeper
from jaxscale.model.cases import Case
from jaxscale.store.runs import Recorder, Run, read_runs

_RESUME_WITHIN_S = 7 * 86400


@contextlib.contextmanager
def measuring(
    results: Path | None,
    command: str,
    cases: Sequence[Case],
    *details: object,
    fresh: bool = False,
    budget_s: float | None = None,
    launching: Launching = PROCESSES,
) -> Iterator[Sweeper]:
    """`details` are whatever else decides which launches the run makes."""
    machine.require_linux()
    surroundings = (machine.hardware(), tuning_variables(os.environ), os.environ.get("PYTHONPATH"), os.getcwd())
    key = digest(command, cases, surroundings, details)
    with stopping_on_signals(), exclusive_use():
        run = (_interrupted(results, key) if results and not fresh else None) or Run.new(command)
        recorder, footprint = Recorder(results, run, key), Footprint(cases, results, run.id)
        try:
            yield Sweeper(recorder, footprint, Meter(budget_s), launching)
        except KeyboardInterrupt:
            say("interrupted; finished launches are kept, and the same command resumes from them")
            raise
        finally:
            clear_status()
        footprint.forget()


def _interrupted(results: Path, key: str) -> Run | None:
    runs = read_runs(results, key)
    last = runs[-1] if runs else None
    if not last or last.finished or not last.launches:
        return None
    is_old = time.time() - last.launches[-1].context.started > _RESUME_WITHIN_S
    if reason := "it is over a week old" if is_old else why_stale(last.id):
        say(f"starting afresh, without the launches of an interrupted run: {reason}")
        return None
    say(f"resuming an interrupted run, which has {len(last.launches)} launches; --fresh would start again")
    return last
