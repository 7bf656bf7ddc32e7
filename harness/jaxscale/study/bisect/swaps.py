"""Which packages could carry a step between two environments, and an environment with one of them swapped."""

from collections.abc import Collection, Sequence

from packaging.version import Version

from jaxscale.environments import select
from jaxscale.environments.build import TOOLS, swapped_environment
from jaxscale.environments.cuda import is_part_of_cuda
from jaxscale.environments.extras import Extra
from jaxscale.model.environments import Environment

_LIKELIEST = ("jax", "scipy", "numpy", "diffrax", "equinox")
_GOES_WITH_JAX = ("jaxlib", "python")


class Swaps:
    def __init__(
        self, before: Environment, after: Environment, imported: Collection[str], extras: Sequence[Extra]
    ) -> None:
        self.old, self.new, self._day = dict(before.packages), dict(after.packages), select.find(after.jax)
        self._local = {extra.name: extra.requirement for extra in extras if " @ " in extra.requirement}
        likeliest = [name for name in _LIKELIEST if name in imported or not imported]
        self._direct = list(dict.fromkeys([*likeliest, *(extra.name for extra in extras)]))
        # A package that the program never loads cannot carry its change.
        everything = self.old.keys() | self.new.keys()
        self._cuda = set(filter(is_part_of_cuda, everything))  # these go with JAX too
        self._unused = everything - {*imported, *self._direct, *TOOLS, *self._cuda} if imported else set()

    def suspects(self) -> list[str]:
        """The packages that differ, likeliest first. One that only one side has comes with the one that needs it."""
        others = sorted(
            (self.old.keys() & self.new.keys()) - {*self._direct, *self._unused, *_GOES_WITH_JAX, *self._cuda}
        )
        return [name for name in (*self._direct, *others) if self.old.get(name) != self.new.get(name)]

    def environment(self, name: str, base: Environment, donor: Environment) -> Environment:
        """`base` with the donor's version of one package. An indirect dependency moves only if it has to."""
        own, given = dict(base.packages), dict(donor.packages)
        swapped = ("jax", "jaxlib", *self._cuda) if name == "jax" else (name,)
        versions = own | {one: given[one] for one in swapped if one in given}
        fixed = {"jax", "jaxlib", "numpy", "scipy", name, *self._direct, *self._cuda}
        requirements = []
        for one in sorted(versions.keys() - {"python"} - (self._unused - fixed)):
            low, high = sorted(Version(version) for version in (versions[one], given.get(one, versions[one])))
            allowed = f"=={versions[one]}" if one in fixed else f">={low.public},<={high.public}"
            requirements.append(self._local.get(one) or one + allowed)
        label = f"{name}=={versions.get(name)} in {base.label}"
        return swapped_environment(select.find(versions["jax"]), self._day, requirements, given | versions, label)

    def moved_with(self, name: str, base: Environment, swapped: Environment) -> list[str]:
        own, now = dict(base.packages), dict(swapped.packages)
        return [one for one in self.suspects() if one != name and own.get(one) != now.get(one)]
