"""Turn Ctrl-C, SIGTERM and SIGHUP into a KeyboardInterrupt that cannot get lost."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class _Interruption:
    """Plain flags, because a signal handler that takes a lock can wait for itself."""

    has_come: bool = False
    is_held: bool = False


_interruption = _Interruption()


def _interrupt(*_: object) -> None:
    is_repeated, _interruption.has_come = _interruption.has_come, True
    if is_repeated or not _interruption.is_held:
        raise KeyboardInterrupt


def raise_if_interrupted() -> None:
    """Python drops an exception that a signal raises in a destructor or a fork handler, so loops ask again."""
    if _interruption.has_come:
        raise KeyboardInterrupt


@contextlib.contextmanager
def holding_interruptions() -> Iterator[None]:
    """A first signal waits for `raise_if_interrupted` or the block's end. A second one acts at once.

    Raised at any point, it could drop a finished launch, or leave Popen's lock taken for good.
    """
    try:
        _interruption.is_held = True
        yield
    finally:
        _interruption.is_held = False
    raise_if_interrupted()


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Signals that are ignored, or that the caller handles, are left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    defaults = (signal.SIG_DFL, signal.default_int_handler)
    replaced = {number: signal.signal(number, _interrupt) for number in numbers if signal.getsignal(number) in defaults}
    report_dropped = sys.unraisablehook
    sys.unraisablehook = lambda dropped: None if dropped.exc_type is KeyboardInterrupt else report_dropped(dropped)
    try:
        yield
    finally:
        sys.unraisablehook = report_dropped
        for number, handler in replaced.items():
            signal.signal(number, handler)
        if _interruption.has_come:
            if replaced:
                _interruption.has_come = False
            raise KeyboardInterrupt
