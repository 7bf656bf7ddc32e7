"""`--python`: an environment of the user's own, used as it is."""

from collections.abc import Sequence
from pathlib import Path

from jaxscale.axes.environments import EnvironmentAxis
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.launches import Launch


class Python(EnvironmentAxis):
    baseline_comes_first = True

    def observed(self, launch: Launch) -> str:
        context = launch.context
        return f"and PYTHONPATH's jax {context.jax}" if context.has_foreign_jax else self.stored(launch.case)

    def arguments(self, cases: Sequence[Case]) -> list[str]:
        given = (case for case in cases if not case.environment.recipe and not case.environment.is_the_projects)
        return [word for case in given for word in ("--python", self.typed(case))]

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        folders = ["PATH/TO/BASELINE_ENVIRONMENT", "PATH/TO/ENVIRONMENT"][-len(cases) :]
        return [] if cases[-1].recipe else ["--python", ",".join(folders)]

    def track(self, case: CaseId) -> str:
        return "environment"

    def looks_like_a_value(self, word: str) -> bool:
        path = Path(word.strip(",")).expanduser()
        return (path / "bin/python").exists() or (path.name.startswith("python") and path.suffix != ".py")


PYTHON = Python("python")
