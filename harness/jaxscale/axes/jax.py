"""`--jax`: a JAX release, in an environment that jaxscale builds."""

import re
from collections.abc import Sequence

from packaging.version import Version

from jaxscale.axes.environments import EnvironmentAxis
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.environments import CUDA, source_placeholder
from jaxscale.model.launches import Launch


class Jax(EnvironmentAxis):
    title = "jax {}"

    def stored(self, case: CaseId) -> str:
        return case.recipe.jax if case.recipe else case.environment

    def observed(self, launch: Launch) -> str:
        return launch.context.jax if launch.case.recipe else self.stored(launch.case)

    def arguments(self, cases: Sequence[Case]) -> list[str]:
        return ["--jax", ",".join(map(self.typed, cases))] if cases[-1].environment.recipe else []

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        if not (recipe := cases[-1].recipe):
            return []
        words = ["--jax", ",".join(map(self.stored, cases))]
        for addition in (one for one in recipe.additions if one != CUDA):
            words += ["--with", source_placeholder(addition.unpublished) if addition.unpublished else addition.label]
        return words

    def track(self, case: CaseId) -> str:
        return "JAX release" + case.environment.removeprefix(self.stored(case))

    def position(self, case: CaseId) -> Version:
        return Version(self.stored(case))

    def notes(self, case: CaseId) -> str:
        return f"https://github.com/jax-ml/jax/releases/tag/jax-v{self.stored(case)}"

    def looks_like_a_value(self, word: str) -> bool:
        return bool(re.fullmatch(r"([,.]*((jax\W*)?v?\d+(\.\d+){1,3}|latest|newest))+[,.]*|,|\.\.", word))


JAX = Jax("jax")
