"""A result as Markdown, for a CI job's summary."""

import re

from jaxscale.axes.counts import describe_case
from jaxscale.common.figures import counted, seconds
from jaxscale.common.progress import is_verbose, one_line, printable_lines
from jaxscale.model.results import Result
from jaxscale.output import wording


def escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$@#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(one_line(text).split()))


def fenced(text: str) -> str:
    text = "\n".join(printable_lines(text))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def summary(result: Result) -> str:
    lines = [f"## jaxscale: {counted(len(result.problems), 'problems')}", "", escaped(wording.conclusion(result)), ""]
    for finding in (*wording.in_reading_order(result.findings), *result.obstacles):
        lines.append(f"- **{wording.title(finding)}**: {escaped(wording.sentence(finding))}")
        lines += [
            f"  - {label}: {escaped(text)}" for label, text in wording.details(finding, lists_rejected=is_verbose())
        ]
    lines += [f"- **{state}**: {escaped(text)}" for state, text in wording.open_questions(result)]
    lines += [f"- warning: {escaped(warning)}" for warning in result.warnings]
    lines += ["", "| case | jax | outcome | launches | first call | run |", "|---|---|---|---|---|---|"]
    for case in result.cases:
        times = (seconds(value) if value else "" for value in (case.first_call_s, case.run_s))
        cells = (describe_case(case.id), case.jax, case.outcome, str(case.launches), *times)
        lines.append(f"| {' | '.join(map(escaped, cells))} |")
    return "\n".join([*lines, "", ""])
