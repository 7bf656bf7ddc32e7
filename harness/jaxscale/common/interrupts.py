"""Turn Ctrl-C, SIGTERM and SIGHUP into a KeyboardInterrupt that cannot get lost."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

_interrupted = threading.Event()


def _interrupt(*_: object) -> None:
    _interrupted.set()
    raise KeyboardInterrupt


def raise_if_interrupted() -> None:
    """Python drops an exception that a signal raises in a destructor or a fork handler, so loops ask again."""
    if _interrupted.is_set():
        raise KeyboardInterrupt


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
        if _interrupted.is_set():
            if replaced:
                _interrupted.clear()
            raise KeyboardInterrupt
