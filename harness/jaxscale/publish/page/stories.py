"""Put each story into words."""

import itertools
from collections.abc import Callable

from jaxscale.axes import axis_of
from jaxscale.axes.commands import published_command
from jaxscale.axes.counts import describe_case
from jaxscale.common.figures import counted, rounded
from jaxscale.common.progress import one_line
from jaxscale.ledger import stories
from jaxscale.ledger.mending import history_axis
from jaxscale.ledger.table import Table
from jaxscale.model.findings import Diagnosis, Finding
from jaxscale.publish import wording
from jaxscale.publish.explanations import NO_CAUSE, explanation, verdict_on
from jaxscale.publish.page.cells import Cells
from jaxscale.publish.page.records import Details, Explanation, Member, Story

_MOST_SPANS = 4
_MOST_PLACES = 8


def told(story: stories.Story, table: Table, cells: Cells) -> Story:
    lead = story.lead.finding
    return Story(
        id=story.id,
        kind=lead.kind,
        title=lead.outcome.replace("-", " ") if lead.kind == "failure" and lead.outcome else wording.title(lead),
        status=story.status,
        confirmed=story.lead.confirmed,
        track=one_line(axis_of(lead).track(lead.case)),
        when=cells.in_words(_when(story, table)),
        command=_command(story.lead),
        members=[_member(one, cells, is_the_lead=one is story.lead) for one in story.members],
        mended=story.lead.mended and one_line(story.lead.mended),
        gist=_gist(story.explained),
        explanations=[explanation_of(one, cells.in_words) for one in story.explained],
    )


def explanation_of(of: Finding | Diagnosis, in_words: Callable[[str], str] = one_line) -> Explanation:
    places = tuple(one for one in of.where if one.after_s is not None or one.after_bytes is not None)
    sentence = wording.sentence(of) if isinstance(of, Finding) else f"{describe_case(of.case)}: {verdict_on(of)[1]}"
    patches = [(f"{label}: {one_line(text)}", patch) for label, text, patch in explanation(of) if patch]
    return Explanation(in_words(sentence), _details(of), places[:_MOST_PLACES], of.timeline, patches)


def _command(member: stories.Member) -> str:
    is_settled = member.finding.kind != "inconclusive" and member.confirmed
    return published_command("explain" if is_settled else "run", member.finding)


def _member(member: stories.Member, cells: Cells, *, is_the_lead: bool) -> Member:
    finding, case = member.finding, member.finding.case
    return Member(
        cell=cells.index[case],
        row=cells[case].row,
        metric=finding.metric,
        sentence=cells.in_words(wording.sentence(finding)),
        size=finding.ratio and rounded(max(finding.ratio, 1 / finding.ratio), 3),
        mended=member.mended,
        gist=_gist([finding]),
        command=None if is_the_lead else _command(member),
    )


def _details(of: Finding | Diagnosis) -> Details:
    return [(label, one_line(text)) for label, text, _ in explanation(of)]


def _gist(explained: list[Finding]) -> Details:
    first: dict[str, str] = {}
    for label, text in (line for finding in explained for line in _details(finding)):
        if text != NO_CAUSE:
            first.setdefault(label, text)
    if explained and (package := explained[0].package):
        first.setdefault("package", package)
    if "cause" in first:
        first.pop("suspected", None)
    return [(label, first[label]) for label in ("package", "where", "cause", "suspected", "cure") if label in first]


def _when(story: stories.Story, table: Table) -> str:
    """The value at which a step is taken, or the stretches of releases that a fault lasts for."""
    lead = story.lead.finding
    if stories.is_a_step(lead):
        return axis_of(lead).label(lead.case)
    axis = history_axis(lead, table)
    affected = {axis.label(one.finding.case) for one in story.members if history_axis(one.finding, table) is axis}
    track = next(one for one in table.tracks if one.axis is axis and one.name == axis.track(lead.case))
    stretches = [
        list(each) for is_affected, each in itertools.groupby(track.values, affected.__contains__) if is_affected
    ]
    if len(stretches) > _MOST_SPANS:
        return f"{counted(len(affected), f'{axis.noun}s')} from {stretches[0][0]} to {stretches[-1][-1]}"
    return ", ".join(one[0] if len(one) == 1 else f"{one[0]} to {one[-1]}" for one in stretches)
