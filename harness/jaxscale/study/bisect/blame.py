"""Swap packages between two neighbouring environments until one is shown to carry the change."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.axes import JAX
from jaxscale.common.errors import Uninstallable
from jaxscale.common.progress import detail
from jaxscale.environments.inventory import extras_for
from jaxscale.judge.pairs import ran
from jaxscale.judge.schedule import cut_beside
from jaxscale.judge.summary import ByCase, is_cut
from jaxscale.judge.swaps import endings, moves_the_step, rounds_for_a_swap
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch
from jaxscale.study.bisect.swaps import Swaps
from jaxscale.study.study import Study


class _Trial(Struct, frozen=True):
    """One side's launches beside those with a package swapped, which may have forced others to move."""

    own: list[Launch]
    swapped: list[Launch]
    moved: list[str]


class Blamer:
    """Adds the package that carries it to any finding of a study that lies between two releases or versions."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._searches: dict[tuple[CaseId, CaseId], _SwapSearch] = {}

    def __call__(self, step: Finding) -> Finding:
        if not step.baseline:
            return step
        before, after = self._study.cases[step.baseline], self._study.cases[step.case]
        if step.axis == "package":
            return _blame_a_version(step, before, after, self._study.known)
        if step.axis != JAX.name or before.environment == after.environment:
            return step
        if (sides := (before.id, after.id)) not in self._searches:
            self._searches[sides] = _SwapSearch(before, after, self._study)
        return self._searches[sides].assign(step)


def _blame_a_version(step: Finding, before: Case, after: Case, known: ByCase) -> Finding:
    """Along `--package`, whatever else differs had to move with it, and so cannot be told from it."""
    old, new = (dict(case.environment.packages) for case in (before, after))
    imported = {name for case in (before, after) for launch in known[case.id] for name in launch.context.packages}
    tied = sorted(name for name in imported - {step.name} if old.get(name) != new.get(name))
    changes = " and ".join(f"{name} {old.get(name)} -> {new.get(name)}" for name in tied)
    note = f"{step.name} {step.to} moves {changes} with it; they cannot be separated" if tied else None
    return replace(step, package=step.name, tied_packages=tuple(tied), package_note=note)


class _SwapSearch:
    """Finds the package behind each step between two releases. The steps share swapped environments and launches."""

    def __init__(self, before: Case, after: Case, study: Study) -> None:
        self._before, self._after, self._study = before, after, study
        sides = study.known[before.id], study.known[after.id]
        seen = [launch for side in sides for launch in side]
        self._is_flaky = any(0 < sum(one.failed for one in side) < len(side) for side in sides)
        was_cut = ran(seen) and any(map(is_cut, sides))
        self._cut = cut_beside(JAX.between(before.id, after.id), ran(seen)) if was_cut else None
        self._known_failures = {launch.outcome for launch in seen if launch.failed}
        imported = {name for launch in seen for name in launch.context.packages}
        extras = extras_for(study.request.extras, study.request.platform)
        self._swaps = Swaps(before.environment, after.environment, imported, extras)
        self._trials: dict[tuple[str, int, bool], _Trial | None] = {}

    def assign(self, step: Finding) -> Finding:
        if step.outcome and self._is_flaky:
            return replace(step, package_note="not sought, since the failure comes only sometimes")
        suspects = self._swaps.suspects()
        if suspects == ["jax"]:
            return self._named(step, "jax", "the only package in use that differs")
        untested = []
        for name in suspects:
            carries, moved = self._carries(name, step)
            if carries:
                return self._narrowed(step, name, moved)
            if carries is None:
                untested.append(name)
        if len(untested) == 1:
            return self._named(
                step, untested[0], "it cannot be swapped alone, and swapping each of the others changes nothing"
            )
        if untested:
            return replace(
                step, package_note=f"{' and '.join(untested)} cannot be separated: none runs when swapped alone"
            )
        return replace(step, package_note=f"swapping {', '.join(suspects)} one at a time did not reproduce it")

    def _narrowed(self, step: Finding, name: str, moved: Sequence[str]) -> Finding:
        """Swapping this package moved the step, but one of those that had to move with it may be the reason."""
        tied = []
        for other in moved:
            carries, also = self._carries(other, step)
            if carries and not also:
                return self._narrowed(step, other, ())
            if carries is not False:
                tied.append(other)
        if tied:
            together = " and ".join(map(self._change, tied))
            reason = f"swapping it together with {together} moves the change; they cannot be separated"
            return replace(self._named(step, name, reason), tied_packages=tuple(tied))
        if moved:
            return self._named(step, name, f"swapping it moves the change; swapping {' or '.join(moved)} does not")
        return self._named(step, name, "swapping it alone moves the change")

    def _named(self, step: Finding, name: str, reason: str) -> Finding:
        note = f"{self._change(name)}: {reason}"
        if name == "jax" and self._swaps.old["python"] != self._swaps.new["python"]:
            note += f"; it cannot be separated from {self._change('python').capitalize()}"
        return replace(step, package=name, package_note=note)

    def _change(self, name: str) -> str:
        return f"{name} {self._swaps.old.get(name)} -> {self._swaps.new.get(name)}"

    def _carries(self, name: str, step: Finding) -> tuple[bool | None, list[str]]:
        """Whether swapping this package makes or undoes the step, None if no swap can tell, and what moved with it."""
        for is_forward in (True, False):
            key = name, rounds_for_a_swap(step), is_forward
            if key not in self._trials:
                self._trials[key] = self._try(*key)
            if trial := self._trials[key]:
                carries = moves_the_step(step, JAX, trial.own, trial.swapped, is_forward=is_forward)
                if carries is not None:
                    return carries, trial.moved
        return None, []

    def _try(self, name: str, rounds: int, is_forward: bool) -> _Trial | None:
        """None if the mixture does not install, or breaks in a way of its own."""
        base, donor = (self._before, self._after) if is_forward else (self._after, self._before)
        try:
            environment = self._swaps.environment(name, base.environment, donor.environment)
        except Uninstallable:
            return None
        detail(f"swapping {name} from {donor.environment.label} into {base.environment.label}")
        swap = replace(base, environment=environment, is_experiment=True)
        launches = self._study.repeat([base, swap], rounds, lambda *_: self._cut, links=[(base.id, swap.id)])
        own, swapped = launches[base.id], launches[swap.id]
        if endings(swapped) - self._known_failures - {"ok"} or swapped[0].outcome == "unsupported":
            return None
        if swapped[0].outcome == "error" and not own[0].failed:  # mismatched packages end in errors of their own
            return None
        return _Trial(own, swapped, self._swaps.moved_with(name, base.environment, environment))
