"""`--vary NAME=A,B`: a workload's parameter, or {NAME} in its arguments or in the value of an `--env`."""

import functools
import re
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.axes.axis import Axis
from jaxscale.axes.counts import describe_case
from jaxscale.common.secrets import hide_secrets
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import AxisName
from jaxscale.model.findings import Finding
from jaxscale.model.literals import literal


class Variant(Axis):
    """Its values are text, as typed. A parameter gets the Python literal that the text is, if it is one."""

    option = "--vary"
    changes_the_code = True

    def __init__(self, parameter: str, name: AxisName = "variant") -> None:
        super().__init__(name, parameter)
        self._key = parameter

    def is_filled_in(self, case: Case) -> bool:
        return any(f"{{{self._key}}}" in text for text in (*case.workload.argv, *dict(case.setting.env).values()))

    def applies_to(self, case: Case) -> bool:
        """A function may take any keyword, while a benchmark has only the parameters that it lists."""
        return self.is_filled_in(case) or self._key in dict(case.params) or case.workload.driver == "call"

    def apply(self, case: Case, value: str) -> Case:
        varied = replace(case, variants=(*case.variants, (self._key, value)))
        if self.is_filled_in(case) and self._key not in dict(case.params):
            return varied
        return replace(varied, params=tuple((dict(case.params) | {self._key: literal(value)}).items()))

    def typed(self, case: Case) -> str:
        return hide_secrets(dict(case.variants)[self._key])

    def stored(self, case: CaseId) -> str:
        return dict(case.variants)[self._key]

    def without(self, case: CaseId) -> CaseId:
        params = tuple(one for one in case.params if one[0] != self._key)
        return replace(case, params=params, variants=tuple(one for one in case.variants if one[0] != self._key))

    def track(self, case: CaseId) -> str:
        return f"{self.name} {self.parameter}"

    def position(self, case: CaseId) -> float:
        value = dict(case.params).get(self._key)
        return value if isinstance(value, int | float) else 0

    def arguments(self, cases: Sequence[Case]) -> list[str]:
        return [self.option, f"{self.parameter}={','.join(dict(case.variants)[self._key] for case in cases)}"]

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        return [self.option, f"{self.parameter}={','.join(map(self.stored, cases))}"]

    def looks_like_a_value(self, word: str) -> bool:
        is_a_target = re.search(r"\.py(:|$)|\*|^[a-z_]+\.[a-z_]+", word)
        return not is_a_target and not re.match(r"--?[a-zA-Z]|--$", word)

    def phrases(self, finding: Finding) -> tuple[str, str]:
        return (
            f"{describe_case(finding.case)} on {finding.case.environment_title}",
            f"with {self.parameter}={finding.from_}",
        )


@functools.cache
def variant(parameter: str) -> Variant:
    return Variant(parameter)
