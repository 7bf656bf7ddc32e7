"""One asv environment that stands for whichever release is being measured."""

from typing import Any

from asv.environment import Environment

from jaxscale.common.errors import UsageError
from jaxscale.environments import select
from jaxscale.environments.build import release_environment
from jaxscale.environments.extras import resolve_extras
from jaxscale.model import environments

NAME = "jaxscale"  # the same for every release, because `asv compare` joins results on it
PYTHON = "per-release"


class ReleaseEnvironment(Environment):  # type: ignore[misc]
    tool_name = name = NAME

    def __init__(self, conf: Any, python: str, requirements: dict[str, str], tagged_env_vars: dict[Any, str]) -> None:
        if requirements or tagged_env_vars or len(conf.pythons) > 1:
            raise UsageError(
                'asv.conf.json: "matrix" and "pythons" can install another JAX than the one named; '
                'list extra packages under "jaxscale_with"'
            )
        self._requirements = requirements  # the base class reads this before it sets it
        super().__init__(conf, PYTHON, {}, {})
        self._extras = extras_of(conf)
        self.release: str | None = None

    @property
    def installed_commit_hash(self) -> str | None:
        return self.release

    def create(self) -> None:
        """Each release's environment is built when it is first needed."""

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self.of_release(commit_hash)
        self.release = commit_hash

    def of_release(self, version: str) -> environments.Environment:
        return release_environment(select.find(version), resolve_extras(self._extras))


def extras_of(conf: Any) -> list[str]:
    extras = getattr(conf, "jaxscale_with", [])
    if not isinstance(extras, list) or not all(isinstance(extra, str) for extra in extras):
        raise UsageError('asv.conf.json: "jaxscale_with" must be a list of requirements or project folders')
    return extras
