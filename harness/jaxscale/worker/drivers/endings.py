"""The ways in which a program can leave without Python's usual shutdown, or fail without a status."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from jaxscale.worker import faults
from jaxscale.worker.channel import Channel
from jaxscale.worker.protocol import Restart
from jaxscale.worker.supervision.waiting import DUMP_SIGNAL, PING_SIGNAL

_exit = os._exit


def fail(channel: Channel, error: BaseException) -> None:
    """A normal exit would wait in MPI_Finalize for ranks that wait for this one."""
    faults.report(channel, error)
    sys.stdout.flush()
    _exit(1)


def fail_with_any_thread(channel: Channel) -> None:
    """Python only prints a thread's exception, and the work that it left undone would pass for speed."""
    pid, usual = os.getpid(), threading.excepthook

    def hear(raised: Any) -> None:
        usual(raised)
        if os.getpid() == pid and not isinstance(raised.exc_value, SystemExit) and channel.phase.is_timed:
            fail(channel, raised.exc_value)

    threading.excepthook = hear


def finish_before_a_quick_exit(channel: Channel, finish: Callable[[], None]) -> None:
    """`os._exit(0)` is how some programs skip a slow shutdown. One of several ranks would take the others with it."""

    def leave(status: int) -> Any:
        if status == 0 and channel.job.ranks == 1 and channel.phase.is_timed:
            finish()
        _exit(status)

    vars(os)["_exit"] = leave


def follow_a_restart(channel: Channel, spent_s: Callable[[], float]) -> None:
    """A program may start itself again, to set variables that are read only once. The worker then starts again too."""
    pid, execv, execve = os.getpid(), os.execv, os.execve

    def followed(path: Any, words: Any) -> Any:
        if os.getpid() != pid or not os.path.isfile(path):
            return words
        words, job = [os.fsdecode(word) for word in words], channel.job
        own = [job.module] if job.module else [word for word in words[1:] if os.path.exists(word)]
        is_own = own and own[0] in words and (job.module or os.path.samefile(own[0], job.path))
        if not is_own or not os.path.samefile(path, sys.executable):
            name = os.path.basename(os.fsdecode(path))
            fail(channel, faults.BadInput(f"it replaces itself with {name}, which cannot be followed; measure that"))
        for number in (DUMP_SIGNAL, PING_SIGNAL):
            signal.signal(number, signal.SIG_IGN)  # either would kill a process that has no handler yet
        os.set_inheritable(channel.ping, True)
        at = words.index(own[0], 1)
        options = [word for word in words[1:at] if word != "-m"]
        restart = Restart(channel.rank, channel.ping, words[at + 1 :], spent_s())
        start = os.path.join(os.path.dirname(faults.__file__), "start.py")
        return [sys.executable, *options, start, channel.folder, json.dumps(restart)]

    vars(os)["execv"] = lambda path, argv: execv(path, followed(path, argv))
    vars(os)["execve"] = lambda path, argv, env: execve(path, followed(path, argv), env)
