"""`--size NAME=1000,2000,4000`: a variant that is judged by how its cost grows."""

import functools
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.axes.variant import Variant
from jaxscale.common.errors import UsageError
from jaxscale.common.figures import number
from jaxscale.judge import thresholds
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Plan, Question, Rung
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Answer, Launch
from jaxscale.model.literals import size_of


class Size(Variant):
    question: Question = "growth"
    option = "--size"

    def __init__(self, parameter: str) -> None:
        super().__init__(parameter, "size")

    def ordered(self, texts: Sequence[str]) -> list[str]:
        """The sizes as typed, each once and the smallest first."""
        sizes = {self._amount(text): text for text in texts}
        if len(sizes) < thresholds.LEAST_SIZES:
            raise UsageError(
                f"--size {self.parameter}={','.join(texts)}: growth takes at least three sizes, as in "
                f"{self.parameter}=1000,2000,4000; to compare two values, use --vary"
            )
        return [sizes[amount] for amount in sorted(sizes)]

    def apply(self, case: Case, value: str) -> Case:
        varied = super().apply(case, value)
        return replace(varied, sizes=(*case.sizes, self._key))

    def compare(self, line: Sequence[Case]) -> Plan:
        """One comparison over all sizes. A further, much smaller one shows how much of the cost is fixed."""
        if len(line) < thresholds.LEAST_SIZES:
            return Plan((), ())
        first, last = line[0], line[-1]
        smallest = self._amount(self.typed(first))
        tiny = smallest / thresholds.SIZE_OF_OVERHEAD
        tiny = max(int(tiny), 1) if isinstance(smallest, int) else tiny
        extra = [replace(self._moved(first, tiny), is_experiment=True)] if tiny < smallest else []
        ladder = tuple(
            Rung(case.id, self.typed(case), self._amount(self.typed(case)), not case.is_experiment)
            for case in (*extra, *line)
        )
        comparison = Comparison(self, first.id, last.id, self.typed(first), self.typed(last), ladder=ladder)
        return Plan(tuple(extra), (comparison,))

    def position(self, case: CaseId) -> float:
        return self._amount(self.stored(case))

    def fair_line(self, first: Launch, other: Launch) -> float:
        return self.position(other.case) / self.position(first.case)

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        return False

    def looks_like_a_value(self, word: str) -> bool:
        return word.strip(",")[:1].isdigit()

    def fairness(self, finding: Finding) -> str:
        if finding.exponent is None or not finding.exponent_interval:
            return ""
        low, high = finding.exponent_interval
        power = f"{self.parameter}^{finding.exponent:.1f}"
        growth = f"at least {power}" if finding.at_least else f"{power} ({low:.1f} to {high:.1f})"
        return f": it grows as {growth}, where {self.parameter}^{number(finding.fair_exponent or 0)} is fair"

    def _moved(self, case: Case, amount: float) -> Case:
        variants = tuple((name, str(amount) if name == self._key else value) for name, value in case.variants)
        params = tuple((name, amount if name == self._key else value) for name, value in case.params)
        return replace(case, variants=variants, params=params)

    def _amount(self, text: str) -> int | float:
        return size_of(self._key, text)


@functools.cache
def size(parameter: str) -> Size:
    return Size(parameter)
