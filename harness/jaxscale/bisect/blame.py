"""Swap packages between two neighbouring environments until one is shown to carry the change."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.errors import Uninstallable
from jaxscale.judge import rule
from jaxscale.judge.answers import changed_answer
from jaxscale.judge.cases import ByCase
from jaxscale.model.cases import Case, Comparison, Environment
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Cut
from jaxscale.progress import say
from jaxscale.releases import select
from jaxscale.releases.build import TOOLS, swapped_environment
from jaxscale.releases.extras import Extra
from jaxscale.sweep import Stages

_CANDIDATES = ("jax", "scipy", "numpy", "diffrax", "equinox")
_MOST_OF_THE_STEP = 0.6  # on a log scale


class Blame:
    """For the steps between two releases, which share their swapped environments and launches."""

    def __init__(
        self, before: Case, after: Case, imported: set[str], extras: Sequence[Extra], stages: Stages, cut: Cut | None
    ) -> None:
        self._before, self._after, self._extras, self._stages = before, after, extras, stages
        self._cut = cut
        self._old, self._new = dict(before.environment.packages), dict(after.environment.packages)
        # A package that the program never loads cannot carry its change.
        self._used = [name for name in _CANDIDATES if name in imported or not imported] + [
            extra.name for extra in extras
        ]
        self._launched: dict[tuple[str, int], tuple[Case, Case, ByCase] | None] = {}

    def assign(self, step: Finding) -> Finding:
        differing = [name for name in dict.fromkeys(self._used) if self._old.get(name) != self._new.get(name)]
        if differing == ["jax"]:
            return self._named(step, "jax", "the only package in use that differs")
        untested = []
        for name in differing:
            carries = self._carries(name, step)
            if carries:
                return self._named(step, name, "swapping it alone moves the change")
            if carries is None:
                untested.append(name)
        if len(untested) == 1:
            return self._named(
                step, untested[0], "it cannot be swapped alone, and swapping each of the others changes nothing"
            )
        if untested:
            return replace(
                step, package_note=f"{' and '.join(untested)} cannot be separated: their requirements tie them together"
            )
        return replace(step, package_note=f"swapping {', '.join(differing)} one at a time did not reproduce it")

    def _named(self, step: Finding, name: str, reason: str) -> Finding:
        note = f"{name} {self._old.get(name)} -> {self._new.get(name)}: {reason}"
        if name == "jax" and self._old["python"] != self._new["python"]:
            note += f"; it cannot be separated from Python {self._old['python']} -> {self._new['python']}"
        return replace(step, package=name, package_note=note)

    def _carries(self, name: str, step: Finding) -> bool | None:
        """Whether swapping this package alone makes or undoes the step; None if it cannot be swapped."""
        rounds = _rounds_for(step)
        if (name, rounds) not in self._launched:
            self._launched[name, rounds] = self._launch_swap(name, rounds)
        if (launched := self._launched[name, rounds]) is None:
            return None
        base, swap, launches = launched
        own, swapped = launches[base.id], launches[swap.id]
        if step.kind in ("failure", "recovery"):
            return all(one.failed for one in swapped) != all(one.failed for one in own)
        if step.metric is None or not step.ratio:
            return bool(changed_answer(Comparison("jax", base.id, swap.id, "", ""), own, swapped))
        values = [(one.value(step.metric), other.value(step.metric)) for one, other in zip(own, swapped, strict=False)]
        direction = 1 if base.environment == self._before.environment else -1
        logs = [direction * math.log(new / old) for old, new in values if old and new]
        if not logs:
            return None
        return math.log(rule.estimate(logs)[0]) / math.log(step.ratio) >= _MOST_OF_THE_STEP

    def _launch_swap(self, name: str, rounds: int) -> tuple[Case, Case, ByCase] | None:
        for base, donor in ((self._before, self._after), (self._after, self._before)):
            try:
                environment = self._swapped(name, base.environment, donor.environment)
            except Uninstallable:
                continue
            say(f"swapping {name} from {donor.environment.label} into {base.environment.label}")
            swap = replace(base, environment=environment, copy=1)  # a copy stays out of the history
            launches = self._stages.repeat([base, swap], rounds, lambda *_: self._cut)
            if launches[swap.id][0].outcome not in ("error", "unsupported") or launches[base.id][0].failed:
                return base, swap, launches
        return None

    def _swapped(self, name: str, base: Environment, donor: Environment) -> Environment:
        given = dict(donor.packages)
        versions = dict(base.packages) | {
            one: given[one] for one in (("jax", "jaxlib") if name == "jax" else (name,)) if one in given
        }
        local = {extra.name: extra.requirement for extra in self._extras if " @ " in extra.requirement}
        names = dict.fromkeys(("jax", "jaxlib", "numpy", "scipy", *self._used, *TOOLS))
        pins = [local.get(one) or f"{one}=={versions[one]}" for one in names if one in versions]
        newest = select.find(self._after.environment.jax)
        return swapped_environment(
            select.find(versions["jax"]), newest, pins, f"{name}=={versions.get(name)} in {base.label}"
        )


def _rounds_for(step: Finding) -> int:
    """Three are enough for a step that is large, or that stands far out of its own noise."""
    if not step.ratio or not step.interval:
        return 3
    size, width = abs(math.log(step.ratio)), math.log(step.interval[1] / step.interval[0])
    return 3 if size >= min(math.log(2.5), 2 * width) else 8
