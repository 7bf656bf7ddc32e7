"""Gather the findings that tell of one event: a step at one release, a blow-up or a failure for as long as it lasts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jaxscale.axes import axis_of
from jaxscale.common.privacy import digest
from jaxscale.judge.levels import is_worth_avoiding
from jaxscale.ledger.announcements import Announced, is_explained
from jaxscale.ledger.mending import Mending, gist, history_axis
from jaxscale.ledger.table import Table
from jaxscale.model.findings import Finding

Status = Literal["standing", "mended", "gain", "doubt"]
_ORDER: tuple[Status, ...] = ("standing", "mended", "gain", "doubt")


class Member(NamedTuple):
    finding: Finding
    confirmed: bool
    mended: str | None


class Story(NamedTuple):
    """`members` begin with the one that tells it best."""

    id: str
    members: list[Member]

    @property
    def lead(self) -> Member:
        return self.members[0]

    @property
    def status(self) -> Status:
        kinds: dict[str, Status] = {"improvement": "gain", "inconclusive": "doubt"}
        return kinds.get(self.lead.finding.kind, "mended" if self.lead.mended else "standing")

    @property
    def explained(self) -> list[Finding]:
        """Those that `explain` or `bisect` has looked into, the most telling first."""
        found = [one.finding for one in self.members if is_explained(one.finding)]
        return sorted(found, key=lambda one: (not one.cures, not one.package, not one.where))


def stories_of(announced: Sequence[Announced], table: Table) -> list[Story]:
    """What still stands comes first: it is worse for a reader than any fault that an upgrade avoids."""
    mending, groups = Mending(table, announced), defaultdict(list)
    for one in announced:
        if one.finding.kind != "recovery":  # the failure's story tells of that
            groups[_event(one.finding)].append(Member(one.finding, one.confirmed, mending.note(one.finding)))
    stories = [Story(digest(event), _in_order(members, table)) for event, members in groups.items()]
    return sorted(stories, key=_interest)


def _interest(story: Story) -> tuple[object, ...]:
    """Of the faults that an upgrade avoids, those with a cure or a cause have the most to tell."""
    is_mended, explained = story.status == "mended", story.explained
    has_little_to_tell = (is_mended and not any(one.cures for one in explained), is_mended and not explained)
    return _ORDER.index(story.status), not story.lead.confirmed, has_little_to_tell, story.lead.finding.severity


def is_a_step(finding: Finding) -> bool:
    return axis_of(finding).question == "change" and finding.kind != "failure"


def _event(finding: Finding) -> tuple[object, ...]:
    case, axis = finding.case, axis_of(finding)
    subject = (finding.kind, case.workload, case.setting)
    if is_a_step(finding):
        return (*subject, axis.track(case), axis.label(case))
    if finding.kind != "failure":
        return (*subject, axis.track(case))
    return (*subject, finding.outcome, gist(finding.detail) if finding.outcome == "error" else None)


def _in_order(members: Sequence[Member], table: Table) -> list[Member]:
    """A case that still suffers leads, then the latest, then the worst."""

    def rank(member: Member) -> tuple[object, ...]:
        finding = member.finding
        line = table.line_of(history_axis(finding, table), finding.case)
        still_hurts = not member.mended and (finding.kind == "blowup" or is_worth_avoiding(finding))
        age = 0 if is_a_step(finding) else len(line) - line.index(finding.case)
        return not member.confirmed, not still_hurts, age, finding.severity

    return sorted(members, key=rank)
