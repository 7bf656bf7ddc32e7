"""What `--jax` and `--python` share: each value is an environment."""

from msgspec.structs import replace

from jaxscale.axes.axis import History
from jaxscale.axes.counts import describe_case
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.environments import Environment
from jaxscale.model.findings import Finding


class EnvironmentAxis(History):
    title = "{}"  # how a sentence names a value

    def apply(self, case: Case, value: Environment) -> Case:
        return replace(case, environment=value)

    def typed(self, case: Case) -> str:
        return case.environment.label

    def stored(self, case: CaseId) -> str:
        return case.environment

    def without(self, case: CaseId) -> CaseId:
        return case.in_environment_of(None)

    def label(self, case: CaseId) -> str:
        return case.environment

    def caption(self, case: CaseId) -> str:
        return case.environment_title

    def at(self, case: CaseId) -> str:
        return f"on {case.environment_title}"

    def phrases(self, finding: Finding) -> tuple[str, str]:
        span = "" if finding.exact else f" (somewhere in {finding.from_}..{finding.to})"
        return f"{describe_case(finding.case)} on {self.title.format(finding.to)}{span}", f"on {finding.from_}"
