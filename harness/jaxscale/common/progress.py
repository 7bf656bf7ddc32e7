"""Write to the terminal: the result on stdout, progress and warnings on stderr."""

import os
import sys
from typing import TextIO

from jaxscale.common.secrets import hide_secrets


def show(text: str) -> None:
    _write(sys.stdout, text)


def say(message: str) -> None:
    _write(sys.stderr, one_line(message))


def warn(message: str) -> None:
    say(f"warning: {message}")


def one_line(text: str) -> str:
    """Text that can neither steer a terminal nor break a line: control characters are spelled out."""
    text = hide_secrets(text)
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def printable_lines(text: str) -> list[str]:
    """The same for text that is meant to have several lines, such as a stack."""
    return [one_line(line.expandtabs()) for line in text.replace("\r\n", "\n").split("\n")] if text else []


def _write(stream: TextIO, line: str) -> None:
    try:
        print(line, file=stream, flush=True)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. That changes neither the work nor the exit status.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
