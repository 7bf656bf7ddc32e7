"""Give each case the environment that its package versions, its commit and its runner call for."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.environments.git import Repository
from jaxscale.environments.gpu_compiler import with_the_gpu_compiler
from jaxscale.environments.layers import with_its_projects, with_packages
from jaxscale.environments.sources import name_in
from jaxscale.measure.commit_sides import CommitSides
from jaxscale.model.cases import Case, Workload
from jaxscale.model.environments import Environment, Revision
from jaxscale.targets.files import public_path
from jaxscale.targets.needs import imports_of, tools_for

Pins = tuple[tuple[str, str], ...]


class Sides:
    """What cannot be built is left out, and `skipped` has the reason for each such value."""

    def __init__(
        self,
        workloads: Sequence[Workload] = (),
        repository: Repository | None = None,
        revisions: Sequence[Revision] = (),
        *,
        holds_jax: bool = False,
    ) -> None:
        self._workloads, self._repository, self.revisions, self._holds_jax = workloads, repository, revisions, holds_jax
        self.skipped: dict[str, str] = {}
        self.warnings: list[str] = []
        self._commits: dict[Environment, CommitSides] = {}
        self._own_copies: set[tuple[Path, Revision]] = set()
        self._environments: dict[tuple[Environment, Revision | None, Pins], Environment | None] = {}
        self._first: dict[Environment, Environment] = {}

    def complete(self, case: Case) -> Case | None:
        base, revision, checkout = case.environment, case.revision, None
        if revision:
            commits = self._commits_over(base)
            if revision not in commits.checkouts:
                return None
            is_own = (case.workload.path, revision) in self._own_copies
            checkout = commits.as_committed(revision) if is_own else commits.checkouts[revision]
        if (key := (base, revision, case.pins)) not in self._environments:
            held = self._of_a_commit(base, revision) if revision else self._with_tools(with_its_projects(base))
            self._environments[key] = held and self._with_pins(held, case.pins)
        environment = self._environments[key]
        if environment and case.workload.compiled_for:
            try:
                environment = with_the_gpu_compiler(environment)
            except Uninstallable as error:
                self.skipped[revision.label if revision else base.label] = str(error)
                self.warnings.append(str(error))
                return None
        return replace(case, environment=environment, checkout=checkout) if environment else None

    def use_its_own_copy(self, case: Case) -> None:
        """The working tree's file of benchmarks does not load at this case's commit, whose own copy may."""
        path, revision = case.workload.path, case.revision
        if not (revision and self._repository and case.checkout):
            return
        if self._repository.differing(revision.hash, case.checkout.held or [str(path)]):
            self._own_copies.add((path, revision))
            self.warnings.append(
                f"{public_path(path)} does not load at {revision.label}, so that side runs its own copy, if it has one"
            )

    def _commits_over(self, base: Environment) -> CommitSides:
        if base not in self._commits:
            assert self._repository
            imports = imports_of(self._workloads)
            commits = self._commits[base] = CommitSides(
                self._repository, self.revisions, base, self._workloads, imports, holds_jax=self._holds_jax
            )
            self.skipped |= commits.skipped
            self.warnings += commits.check_pythons()
        return self._commits[base]

    def _of_a_commit(self, base: Environment, revision: Revision) -> Environment | None:
        """That of a release first gains what any commit needs, so that nothing moves without a commit's asking."""
        commits, environment = self._commits[base], self._with_tools(base)
        # The last commit has the say.
        needed = {name_in(text): text for one in commits.checkouts.values() for text in one.requirements}
        try:
            environment = with_packages(environment, list(needed.values())) if base.recipe else environment
        except Uninstallable as error:
            raise UsageError(f"what the project needs cannot be installed beside jax {base.jax}: {error}") from None
        try:
            return commits.with_its_pins(environment, revision)
        except Uninstallable as error:
            self.skipped[revision.label] = f"its dependencies cannot be installed: {error}"
            return None

    def _with_tools(self, base: Environment) -> Environment:
        tools = tools_for(self._workloads)
        if "pytest-codspeed" in dict(base.packages):  # it has a `benchmark` fixture of its own
            tools = [one for one in tools if one != "pytest-benchmark"]
        try:
            return with_packages(base, tools)
        except Uninstallable as error:
            raise UsageError(f"{' and '.join(tools)} cannot be added to {base.label}: {error}") from None

    def _with_pins(self, held: Environment, pins: Pins) -> Environment | None:
        if not pins:
            return held
        named, first = " and ".join(f"{name} {version}" for name, version in pins), self._first.get(held)
        try:
            environment = with_packages(
                held, [f"{name}=={version}" for name, version in pins], dict(first.packages) if first else None
            )
        except Uninstallable as error:
            self.skipped[pins[-1][1]] = f"{named} cannot be installed beside jax {held.jax}: {error}"
            return None
        before, after = dict(self._first.setdefault(held, environment).packages), dict(environment.packages)
        before = before if first else dict(held.packages)
        moved = [name for name in after if name not in dict(pins) and before.get(name, after[name]) != after[name]]
        if moved:
            changes = ", ".join(f"{name} from {before[name]} to {after[name]}" for name in moved)
            self.warnings.append(f"{named} had to move {changes}")
        return environment
