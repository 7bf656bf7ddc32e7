"""Run an unmodified program as `__main__`, and split its time into import, compile and run."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import time

from jaxscale.worker import faults
from jaxscale.worker.channel import Channel
from jaxscale.worker.drivers.loading import execute
from jaxscale.worker.probes import usage as evidence
from jaxscale.worker.probes.hooks import Hooks


def run_program(channel: Channel) -> None:
    hooks, usage, began, pid = Hooks(channel), evidence.Usage(), time.perf_counter(), os.getpid()

    def finish() -> None:
        if os.getpid() != pid:
            return
        _wait_for_dispatched_work()
        total, spent, used = time.perf_counter() - began, hooks.stop_counting(), usage.per_call(1)
        try:
            faults.require_platform(channel.job)
        except Exception as error:
            faults.report(channel, error)
            return
        channel.send("ready", own_xla_flags=hooks.own_xla_flags, **evidence.surroundings())
        channel.send(
            "result",
            case=0,
            calls=[total - spent["import_s"] - spent["compile_s"]],
            first_call_s=total - spent["import_s"],
            memory=evidence.heap_peak(),
            compiles=sum(hooks.compiled.values()),
            recompiles=max(hooks.compiled.values(), default=1) - 1,
            **spent,
            **used,
        )
        channel.enter("exit")

    hooks.start_counting()
    channel.enter("run")
    try:
        execute(channel.job["path"], "__main__")
    except BaseException as error:
        if os.getpid() != pid or (isinstance(error, SystemExit) and error.code in (None, 0)):
            raise
        faults.report(channel, error)
        sys.stdout.flush()
        os._exit(1)  # a normal exit would wait in MPI_Finalize for ranks that wait for this one
    finally:
        atexit.register(finish)  # it runs once the program's threads have ended, and before JAX shuts down


def _wait_for_dispatched_work() -> None:
    if evidence.devices():
        for array in sys.modules["jax"].live_arrays():
            with contextlib.suppress(RuntimeError):  # donated, or failed in a way that the program has seen
                array.block_until_ready()
