"""`--commits`: the user's project at a commit, or as it is in the working tree."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from jaxscale.axes.axis import History
from jaxscale.axes.counts import describe_case
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.environments import Revision
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch


class Commits(History):
    noun = "commit"
    skips_broken_values = True
    baseline_comes_first = True  # branches part
    changes_the_code = True
    if_unused = "the benchmark imports nothing from the project, and reads none of its files"

    def apply(self, case: Case, value: Revision) -> Case:
        return replace(case, revision=value)

    def typed(self, case: Case) -> str:
        return case.revision.label if case.revision else ""

    def stored(self, case: CaseId) -> str:
        return "" if not case.commit else "." if case.commit.id.startswith(".") else case.commit.id

    def without(self, case: CaseId) -> CaseId:
        return replace(case, commit=None)

    def label(self, case: CaseId) -> str:
        return "working tree" if self.stored(case) == "." else super().label(case)

    def caption(self, case: CaseId) -> str:
        return f"{self.label(case)} {case.commit.subject if case.commit else ''}".strip()

    def position(self, case: CaseId) -> tuple[bool, int]:
        return self.stored(case) == ".", case.commit.depth if case.commit else 0

    def brief(self, value: str) -> str:
        return value[:8] if re.fullmatch(r"[0-9a-f]{40,}", value) else value

    def arguments(self, cases: Sequence[Case]) -> list[str]:
        return self.published_arguments([case.id for case in cases])  # a branch moves on, and a hash does not

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        return ["--commits", ",".join(self.stored(case)[:12] for case in cases)] if cases[-1].commit else []

    def looks_like_a_value(self, word: str) -> bool:
        return bool(re.fullmatch(r",?(\.\.?|main|master|HEAD[~^\d]*|[0-9a-f]{7,40}|origin/\S+),?|,", word))

    def observed(self, launch: Launch) -> str | None:
        return self.stored(launch.case) if launch.context.uses_project else None

    def notes(self, case: CaseId) -> str | None:
        return f"git show {case.commit.id[:12]}" if case.commit and self.stored(case) != "." else None

    def phrases(self, finding: Finding) -> tuple[str, str]:
        commit, start, end = finding.case.commit, self.brief(finding.from_), self.brief(finding.to)
        place = "in the working tree" if end == "." else f'at {end} "{commit.subject if commit else ""}"'
        span = "" if finding.exact else f" (somewhere in {start}..{end})"
        subject = f"{describe_case(finding.case, leave_out='commit')} {place}{span}"
        return subject, "in the working tree" if start == "." else f"at {start}"


COMMITS = Commits("commit")
