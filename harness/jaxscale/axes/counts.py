"""What devices, ranks and nodes share: each is a count, judged against its fair share of the cores."""

import math
import os
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.axes.axis import Axis
from jaxscale.common.errors import UsageError
from jaxscale.common.figures import counted, number
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.comparisons import Comparison, Question
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Answer, Context, Launch


class Count(Axis):
    question: Question = "scaling"

    @abstractmethod
    def check_limit(self, count: int) -> None:
        """Refuse a count that this machine cannot have."""

    def refuse_over(self, count: int, usual_limit: int) -> None:
        variable = f"JAXSCALE_MAX_{self.name.upper()}"
        limit = os.environ.get(variable, str(usual_limit))
        if not limit.isdigit():
            raise UsageError(f"{variable}={limit}: write a whole number")
        if count > int(limit):
            raise UsageError(f"--{self.name} {count} is over the limit of {limit} here; set {variable} to raise it")

    def of(self, case: Case | CaseId) -> int:
        return int(getattr(case, self.name))

    def apply(self, case: Case, value: int) -> Case:
        return replace(case, **{self.name: value})

    def typed(self, case: Case) -> str:
        return self.stored(case.id)

    def stored(self, case: CaseId) -> str:
        return str(self.of(case))

    def without(self, case: CaseId) -> CaseId:
        return replace(case, **{self.name: 1})

    def position(self, case: CaseId) -> int:
        return self.of(case)

    def fair_line(self, first: Launch, other: Launch) -> float:
        return self.fair_ratio(self.between(first.case, other.case), first.context, other.context)

    def arguments(self, cases: Sequence[Case]) -> list[str]:
        return self.published_arguments([case.id for case in cases])

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        is_default = len(cases) == 1 and self.of(cases[0]) == 1 and not cases[0].family
        return [] if is_default else [f"--{self.name}", ",".join(map(self.stored, cases))]

    def looks_like_a_value(self, word: str) -> bool:
        return bool(re.fullmatch(r"[\d,]+", word))

    def fair_ratio(self, comparison: Comparison, baseline: Context, other: Context) -> float:
        """Workers that each do the whole job share the cores; a fixed total split further should take no longer."""
        if self.name in comparison.other.split:
            return max(1.0, self.of(comparison.baseline) / self.of(comparison.other))
        before = max(1.0, workers_per_core(comparison.baseline, baseline))
        return max(1.0, workers_per_core(comparison.other, other) / before)

    def ideal_ratio(self, comparison: Comparison, busy_cores: float, other: Context) -> float | None:
        """Forced CPU devices share their process's threads, so only real devices and free cores can win time."""
        baseline, case = comparison.sides
        if self.name not in case.split or self.of(case) <= self.of(baseline):
            return None
        if case.platform != "cpu":
            return self.of(baseline) / self.of(case)
        free_cores = sum(other.host_cores) - other.other_load
        return max(baseline.ranks / case.ranks, baseline.ranks * max(busy_cores, 1.0) / max(free_cores, 1.0))

    def fair_memory_ratio(self, comparison: Comparison) -> float:
        """A rank holds the data of all its devices, and of no other rank."""
        before, after = (1 if "devices" in side.split else side.devices for side in comparison.sides)
        is_split_less = self.name in comparison.other.split and self.of(comparison.baseline) > self.of(comparison.other)
        return self.of(comparison.baseline) / self.of(comparison.other) if is_split_less else max(1.0, after / before)

    def shared_ratio(self, comparison: Comparison, busy_cores: float, other: Context) -> float:
        if self.name in comparison.other.split:
            return 0.0
        return busy_cores / _workers_per_rank(comparison.baseline) * workers_per_core(comparison.other, other)

    def is_backwards(self, baseline: CaseId, other: CaseId) -> bool:
        return self.of(baseline) > self.of(other)

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        return False  # one rank's answer is another part of the whole

    def phrases(self, finding: Finding) -> tuple[str, str]:
        where = [counted(int(finding.to), self.name), *counts_of(finding.case, leave_out=self.name)]
        subject = f"{label_of(finding.case)} at {' and '.join(where)} on {finding.case.environment_title}"
        # Beside another count or a failure's rank, a bare number would not say what it counts.
        is_plain = len(where) == 1 and finding.kind != "failure"
        return subject, f"at {finding.from_ if is_plain else counted(int(finding.from_), self.name)}"

    def fairness(self, finding: Finding) -> str:
        fair = (finding.ratio or 1) / (finding.excess or 1)
        if finding.case.is_compile_only:
            return f", which is {number(finding.excess or 1)}x its share"
        if finding.kind == "no-speedup":
            return ""
        if finding.metric == "memory":
            return f", where {number(fair)}x would be fair"
        if self.name in finding.case.split and math.isclose(fair, 1, rel_tol=0.01):
            return ", where a fixed total should take no longer"
        return f", where {counted(finding.cores or 0, 'cores')} explain {number(fair)}x"


def workers_per_core(case: CaseId, context: Context) -> float:
    """On the most crowded host. A context from another launch stands in with all ranks on its first host."""
    hosts = Counter(placement.host for placement in context.placements)
    if hosts.total() != case.ranks:
        hosts = Counter({0: case.ranks})
    cores = context.host_cores
    return max(ranks * _workers_per_rank(case) / cores[min(host, len(cores) - 1)] for host, ranks in hosts.items())


def _workers_per_rank(case: CaseId) -> int:
    return case.devices if case.platform == "cpu" and "devices" not in case.split else 1


def counts_of(case: CaseId, leave_out: str = "") -> list[str]:
    counts = {"devices": case.devices, "ranks": case.ranks, "nodes": case.nodes}
    return [counted(count, name) for name, count in counts.items() if count != 1 and name != leave_out]


def describe_case(case: CaseId, leave_out: str = "") -> str:
    where = counts_of(case, leave_out)
    label = label_of(case, leave_out)
    return f"{label} at {' and '.join(where)}" if where else label


def label_of(case: CaseId, leave_out: str = "") -> str:
    sources = [words for name, words in case.sources.items() if name != leave_out]
    return f"{case.label} with {' and '.join(sources)}" if sources else case.label
