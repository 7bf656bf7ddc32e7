"""Write to the terminal: the result on stdout, progress and warnings on stderr."""

import os
import sys
import time
from dataclasses import dataclass, field
from typing import TextIO

from jaxscale.common.secrets import hide_secrets

_REDRAW_EVERY_S = 0.25
_LINE_EVERY_S = 20.0
_BAR_WIDTH = 10
_ERASE_LINE = "\r\x1b[K"


@dataclass
class _Screen:
    is_verbose: bool = False
    shows_a_bar: bool = False
    said: set[str] = field(default_factory=set)
    last_written: float = field(default_factory=time.monotonic)


_screen = _Screen()


def set_verbose(is_verbose: bool) -> None:
    _screen.is_verbose = is_verbose


def is_verbose() -> bool:
    return _screen.is_verbose


def show(text: str) -> None:
    clear_status()
    _write(sys.stdout, f"{text}\n")


def say(message: str) -> None:
    clear_status()
    _write(sys.stderr, f"{one_line(message)}\n")


def say_once(message: str) -> None:
    """For a step that one command may take again and again."""
    if message not in _screen.said:
        _screen.said.add(message)
        say(message)


def warn(message: str) -> None:
    say(f"warning: {message}")


def detail(message: str) -> None:
    if _screen.is_verbose:
        say(message)


def status(share: float, tally: str, activity: str) -> None:
    """On a terminal, one live line with a bar. Elsewhere, a line now and then."""
    quiet_s = time.monotonic() - _screen.last_written
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        if quiet_s >= _LINE_EVERY_S:
            say(f"{tally}; {activity}")
    elif quiet_s >= _REDRAW_EVERY_S or not _screen.shows_a_bar:
        line = f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {tally}; {one_line(activity)}"
        _write(sys.stderr, _ERASE_LINE + line[: (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1])
        _screen.shows_a_bar = True


def clear_status() -> None:
    if _screen.shows_a_bar:
        _screen.shows_a_bar = False
        _write(sys.stderr, _ERASE_LINE)


def one_line(text: str) -> str:
    """Text that can neither steer a terminal nor break a line: control characters are spelled out."""
    text = hide_secrets(text)
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def printable_lines(text: str) -> list[str]:
    """The same for text that is meant to have several lines, such as a stack."""
    return [one_line(line.expandtabs()) for line in text.replace("\r\n", "\n").split("\n")] if text else []


def _write(stream: TextIO, text: str) -> None:
    _screen.last_written = time.monotonic()
    try:
        print(text, end="", file=stream, flush=True)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. That changes neither the work nor the exit status.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
