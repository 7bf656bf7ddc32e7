"""Give each case the environment that its package versions, its commit and its runner call for."""

from collections.abc import Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jaxscale.common.errors import Uninstallable, UsageError
from jaxscale.environments.checkouts import checkout_of
from jaxscale.environments.git import Repository
from jaxscale.environments.layers import with_packages
from jaxscale.model.cases import Case
from jaxscale.model.environments import Checkout, Environment, Revision

Pins = tuple[tuple[str, str], ...]


class Sides:
    """What cannot be built is left out, and `skipped` has the reason for each such value."""

    def __init__(
        self, repository: Repository | None = None, revisions: Sequence[Revision] = (), tools: Sequence[str] = ()
    ) -> None:
        self._repository, self.revisions, self._tools = repository, revisions, tools
        self.skipped: dict[str, str] = {}
        self.moves: list[str] = []
        self._checkouts: dict[Environment, dict[Revision | None, Checkout]] = {}
        self._environments: dict[tuple[Environment, Pins], Environment | None] = {}
        self._first: dict[Environment, Environment] = {}

    def complete(self, case: Case) -> Case | None:
        checkouts = self._checkouts_in(case.environment)
        if case.revision and case.revision not in checkouts:
            return None
        if (case.environment, case.pins) not in self._environments:
            self._environments[case.environment, case.pins] = self._with_pins(case.environment, case.pins)
        environment = self._environments[case.environment, case.pins]
        return replace(case, environment=environment, checkout=checkouts.get(case.revision)) if environment else None

    def _checkouts_in(self, base: Environment) -> dict[Revision | None, Checkout]:
        if base not in self._checkouts:
            self._checkouts[base] = {}
            for revision in self.revisions:
                assert self._repository
                try:
                    self._checkouts[base][revision] = checkout_of(self._repository, revision, base)
                except Uninstallable as error:
                    self.skipped[revision.label] = str(error)
        return self._checkouts[base]

    def _held_still(self, base: Environment) -> Environment:
        """One of ours gains what the runner and any commit need, and is then the same for every commit."""
        if not base.recipe:
            return base
        needed = {
            canonicalize_name(Requirement(text).name): text  # the last commit has the say
            for checkout in self._checkouts[base].values()
            for text in checkout.requirements
        }
        try:
            return with_packages(with_packages(base, self._tools), list(needed.values()))
        except Uninstallable as error:
            raise UsageError(f"what the project needs cannot be installed beside jax {base.jax}: {error}") from None

    def _with_pins(self, base: Environment, pins: Pins) -> Environment | None:
        held = self._held_still(base)
        if not pins:
            return held
        named, first = " and ".join(f"{name} {version}" for name, version in pins), self._first.get(base)
        try:
            environment = with_packages(
                held, [f"{name}=={version}" for name, version in pins], dict(first.packages) if first else None
            )
        except Uninstallable as error:
            self.skipped[pins[-1][1]] = f"{named} cannot be installed beside jax {base.jax}: {error}"
            return None
        before, after = dict(self._first.setdefault(base, environment).packages), dict(environment.packages)
        before = before if first else dict(held.packages)
        moved = [name for name in after if name not in dict(pins) and before.get(name, after[name]) != after[name]]
        if moved:
            changes = ", ".join(f"{name} from {before[name]} to {after[name]}" for name in moved)
            self.moves.append(f"{named} had to move {changes}")
        return environment
