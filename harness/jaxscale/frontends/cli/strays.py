"""Catch a value that a space has parted from its option, as in `--ranks 1 2`, before the program gets it instead."""

import re
import shlex
from collections.abc import Callable, Sequence

from jaxscale.axes import AXES, COMMITS
from jaxscale.axes.package import package
from jaxscale.axes.size import size
from jaxscale.axes.variant import variant
from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.common.secrets import note_words
from jaxscale.model.cases import COMPILED_METRICS, METRICS
from jaxscale.model.findings import KINDS

_AXES = {f"--{name}": axis for name, axis in AXES.items() if axis is not COMMITS}
_AXES |= {"--commits": COMMITS, "--vary": variant(""), "--size": size(""), "--package": package("")}
_VALUE_TESTS: dict[str, Callable[[str], object]] = {
    **{option: axis.looks_like_a_value for option, axis in _AXES.items()},
    "--metric": (*METRICS, *COMPILED_METRICS).__contains__,
    "--fail-on": KINDS.__contains__,
    "--env": re.compile(r"[A-Z_][A-Z0-9_]*=").match,
}


def refuse_stray_values(words: Sequence[str]) -> None:
    """`words` is the whole command line. A program's arguments need no `--` before them unless they would mislead."""
    note_words(words)
    ours = words[: words.index("--")] if "--" in words else words
    split = [part for word in ours for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for option, value, stray in zip(split, split[1:], split[2:], strict=False):
        if option in _VALUE_TESTS and _VALUE_TESTS[option](stray):
            typed, meant = shlex.join([option, value, stray]), shlex.join([option, value, option, stray.strip(",")])
            if "=" not in stray:
                meant = shlex.join([option, f"{value.strip(',')},{stray.strip(',')}"])
            if "," in value.strip(",") and not value.endswith(",") and "=" not in stray and option in _AXES:
                warn(f"{typed}: {stray} goes to the program as an argument; to measure it, write {meant}")
            else:
                raise UsageError(f"{typed}: write {meant}, or put -- before the program's own arguments")
