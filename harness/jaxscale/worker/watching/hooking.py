"""Listen in on a function of JAX's, without letting the listener disturb the program."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any


def heard(function: Callable[..., Any], listener: Callable[..., None]) -> Callable[..., Any]:
    """`listener` gets the same arguments first. They can be any objects, so its errors only lose evidence."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            listener(*args, **kwargs)
        return function(*args, **kwargs)

    return functools.wraps(function)(wrapper) if inspect.isfunction(function) else wrapper


def listen(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """A release that lacks the function gives no such evidence."""
    if function := getattr(owner, name, None):
        setattr(owner, name, heard(function, listener))
