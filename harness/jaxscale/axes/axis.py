"""What every axis knows: its values, how a value changes a case, what is fair between two, and how it is spelled."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import AxisName, Comparison, Plan, Question
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Answer, Context, Launch


class Change:
    """An axis as the judge sees it, along which the two sides should cost the same and give the same answer."""

    question: Question = "change"
    is_a_history = False
    skips_broken_values = False
    changes_the_code = False
    if_unused = ""

    def __init__(self, name: AxisName, parameter: str | None = None) -> None:
        self.name, self.parameter = name, parameter

    def fair_ratio(self, comparison: Comparison, baseline: Context, other: Context) -> float:
        return 1.0

    def fair_memory_ratio(self, comparison: Comparison) -> float:
        return 1.0

    def ideal_ratio(self, comparison: Comparison, busy_cores: float, other: Context) -> float | None:
        return None

    def stored(self, case: CaseId) -> str:
        return ""

    def observed(self, launch: Launch) -> str | None:
        return self.stored(launch.case)

    def shared_ratio(self, comparison: Comparison, busy_cores: float, other: Context) -> float:
        return 0.0

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        return True


class Axis(Change, ABC):
    """An axis that users can name."""

    baseline_comes_first = False  # its values have no order of their own that could overrule a run's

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
        return Comparison(self, baseline, other, self.stored(baseline), self.stored(other), other.metrics)

    def compare(self, line: Sequence[Case]) -> Plan:
        """The comparisons between cases that differ only along this axis, and any further cases that those need."""
        first, comparisons = line[0], []
        for case in line[1:]:
            comparisons.append(Comparison(self, first.id, case.id, self.typed(first), self.typed(case)))
            if self.is_backwards(first.id, case.id):
                comparisons.append(Comparison(self, case.id, first.id, self.typed(case), self.typed(first)))
        return Plan((), tuple(comparisons))

    def brief(self, value: str) -> str:
        """A value as a table or a sentence shows it."""
        return value

    @abstractmethod
    def without(self, case: CaseId) -> CaseId:
        """The same case at no value, which all the cases of one line along this axis share."""

    def track(self, case: CaseId) -> str:
        """The name under which the results page lays out the values that this case can be compared with."""
        return self.parameter or self.name

    def label(self, case: CaseId) -> str:
        """The case's value, as the page heads a column with it."""
        return self.brief(self.stored(case))

    def caption(self, case: CaseId) -> str:
        """The same where there is more room."""
        return self.label(case)

    def at(self, case: CaseId) -> str:
        """The case's value as the end of a sentence."""
        return f"at {self.label(case)}"

    def position(self, case: CaseId) -> Any:
        """Sorts the values of one track. Equal ones stay in the order in which they were measured."""
        return 0

    def fair_line(self, first: Launch, other: Launch) -> float | None:
        """The time to draw as fair, over that of the first value, where that is not simply the same."""
        return None


class History(Axis):
    """An axis whose values follow each other in time, so that `bisect` can search it."""

    is_a_history = True
    noun = "release"  # what one value is called

    def notes(self, case: CaseId) -> str | None:
        """Where to read what is new at this case's value."""
        return None
