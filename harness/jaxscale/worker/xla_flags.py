"""Add a job's flags to XLA_FLAGS without losing any of the user's."""

from __future__ import annotations

import os
from collections.abc import Sequence

from jaxscale.worker.limits import read_text

DEVICE_FLAG = "--xla_force_host_platform_device_count"


def flags_in(value: str) -> str:
    """The flags that a value of XLA_FLAGS stands for: XLA takes one that starts with no dash for a file of them."""
    return read_text(value) if _names_a_file(value) and os.path.isfile(value) else value


def merged(ours: Sequence[str], value: str) -> str:
    """`ours` and the user's flags, of which the user's win."""
    if _names_a_file(value) and not os.path.isfile(value):
        return value  # XLA refuses it by name, as it would without us
    theirs = flags_in(value)
    named = {flag.partition("=")[0] for flag in theirs.split()}
    # Ours go first, because XLA drops everything after a word that is not a flag.
    return " ".join([*(flag for flag in ours if flag.partition("=")[0] not in named), theirs])


def _names_a_file(value: str) -> bool:
    return bool(value.strip()) and not value.lstrip().startswith("-")
