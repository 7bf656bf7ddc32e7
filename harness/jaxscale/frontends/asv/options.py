"""Honour each of asv's options, or say why it does not apply."""

import math
import os
import re
from typing import Any

from asv.commands import make_argparser
from msgspec import Struct

from jaxscale.common.errors import UsageError
from jaxscale.common.progress import warn
from jaxscale.environments.existing import find_interpreter
from jaxscale.frontends.asv.environment import NAME, extras_of
from jaxscale.judge.schedule import Effort

_MOST_LAUNCHES = 99
_IGNORED_OPTIONS = {
    "append_samples": "every run is stored whole, and launches of separate runs are never pooled",
    "launch_method": "every launch is a fresh process",
    "set_commit_hash": "results are filed under the environment that they ran in",
    "durations": "the time goes into launches, which the benchmarks of a class share",
}


class Settings(Struct, frozen=True):
    """What asv's options ask of a measurement."""

    effort: Effort | None  # None unless an option sets it
    timeout_s: float | None
    threshold: float | None
    extras: tuple[str, ...]


def settings_from(conf: Any, args: Any) -> Settings:
    """Also binds this process, and so every rank, to the CPUs of `--cpu-affinity`."""
    if getattr(args, "profile", False):
        raise UsageError("--profile would time the harness; `jaxscale explain` says where a case's time goes")
    for name, reason in _IGNORED_OPTIONS.items():
        if getattr(args, name, None):
            warn(f"--{name.replace('_', '-')} is ignored: {reason}")
    if args.machine:
        warn("--machine is ignored: results are filed under their hardware")
    attributes = dict(getattr(args, "attribute", None) or {})
    args.attribute, args.parallel = None, 1  # or asv would repeat the whole measurement for each of its rounds
    if cpus := attributes.pop("cpu_affinity", None):
        if not set(cpus) <= os.sched_getaffinity(0):
            raise UsageError(f"--cpu-affinity: this shell may use only CPUs {sorted(os.sched_getaffinity(0))}")
        os.sched_setaffinity(0, cpus)
    effort = _effort(attributes.pop("repeat", None), attributes.pop("rounds", None), getattr(args, "quick", False))
    timeout_s = attributes.pop("timeout", None)
    if timeout_s is not None and not timeout_s > 0:
        raise UsageError(f"-a timeout={timeout_s:g}: give a positive number of seconds")
    for name in attributes:
        warn(f"-a {name} is ignored: jaxscale decides that itself; repeat, rounds, timeout and cpu_affinity apply")
    return Settings(effort, timeout_s, threshold_from(args), tuple(extras_of(conf)))


def _effort(repeat: int | tuple[int, int, float] | None, rounds: int | None, quick: bool) -> Effort | None:
    """As in asv, the number of samples is `repeat` times `rounds`. Here each sample is a launch."""
    if quick:
        return Effort(most=1)
    if repeat is None and rounds is None:
        return None
    least, most = repeat[:2] if isinstance(repeat, tuple) else (1 if repeat is None else repeat, None)
    rounds = 1 if rounds is None else rounds
    if not (rounds >= 1 and 1 <= least <= (least if most is None else most) <= _MOST_LAUNCHES / rounds):
        raise UsageError(
            "-a repeat=N, -a repeat=LEAST,MOST,0, -a rounds=N: give the launches for each case, "
            f"from 1 to {_MOST_LAUNCHES} in all"
        )
    if isinstance(repeat, tuple) and repeat[2]:
        warn("the seconds in -a repeat are ignored: a launch is never dropped for the time that it takes")
    return Effort(least * rounds, most * rounds if most else max(least * rounds, Effort().most))


def threshold_from(args: Any) -> float | None:
    """`--factor`, if it was given: asv's default for it is not the judge's."""
    if not hasattr(args, "factor"):
        return None
    if not args.use_stats:
        warn("--no-stats is ignored: every mark is the judge's verdict")
    parser, commands = make_argparser()
    for name in ("compare", "continuous"):
        commands.choices[name].set_defaults(factor=None)
    factor: float | None = parser.parse_args().factor
    if factor is not None and not 1 < factor < math.inf:
        raise UsageError(f"--factor {factor:g}: give a ratio above 1")
    return factor


def own_interpreters(args: Any) -> list[str]:
    """The interpreters that `--python` or `-E` names, to be used as they are. They are rewritten in asv's terms."""
    pythons = []
    for spec in args.env_spec:
        kind, _, python = spec.partition(":")
        if kind == "existing" or (not kind and not re.fullmatch(r"[\d.]*", python)):
            pythons.append(python or "same")
        elif spec != NAME:
            raise UsageError(
                f"--python, -E {spec}: each release brings its own Python; to measure in an environment of yours, "
                "give the path of its interpreter"
            )
    pythons = [python if python == "same" else str(find_interpreter(python)) for python in pythons]
    args.env_spec = [f"existing:{python}" for python in pythons]
    return pythons
