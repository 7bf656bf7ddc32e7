"""What every axis knows: its values, how a value changes a case, what is fair between two, and how it is spelled."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import AxisName, Comparison, Question
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Answer, Context


class Change:
    """An axis as the judge sees it, along which the two sides should cost the same and give the same answer."""

    question: Question = "change"
    is_a_history = False

    def __init__(self, name: AxisName, parameter: str | None = None) -> None:
        self.name, self.parameter = name, parameter

    def fair_ratio(self, comparison: Comparison, baseline: Context, other: Context) -> float:
        return 1.0

    def shared_ratio(self, comparison: Comparison, busy_cores: float, other: Context) -> float:
        return 0.0

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        return True


class Axis(Change, ABC):
    """An axis that users can name."""

    @abstractmethod
    def apply(self, case: Case, value: Any) -> Case:
        """The case at this value."""

    @abstractmethod
    def typed(self, case: Case) -> str:
        """The case's value as the user gave it."""

    @abstractmethod
    def stored(self, case: CaseId) -> str:
        """The case's value as it may be published."""

    @abstractmethod
    def arguments(self, cases: Sequence[Case]) -> list[str]:
        """The words of a command line that select these cases' values, if they need any."""

    @abstractmethod
    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        """The same for stored cases, with a stand-in for whatever is private."""

    @abstractmethod
    def looks_like_a_value(self, word: str) -> bool:
        """Whether a stray word on the command line was probably meant for this axis."""

    @abstractmethod
    def phrases(self, finding: Finding) -> tuple[str, str]:
        """A finding's case and its baseline in words, as in "app.py on jax 0.7.1" and "on 0.7.0"."""

    def fairness(self, finding: Finding) -> str:
        """The end of a finding's sentence, which says what would have been fair."""
        return ""

    def is_backwards(self, baseline: CaseId, other: CaseId) -> bool:
        """Whether a fault of the baseline would show only if the two were compared the other way round too."""
        return False

    def between(self, baseline: CaseId, other: CaseId) -> Comparison:
        return Comparison(self, baseline, other, self.stored(baseline), self.stored(other))
