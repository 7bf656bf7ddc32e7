"""Progress and warnings, on stderr so that stdout holds only the result."""

import sys


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def printable(text: str) -> str:
    """Keep a program's control characters from steering the terminal."""
    return "".join(char if char.isprintable() or char in "\n\t" else repr(char)[1:-1] for char in text)
