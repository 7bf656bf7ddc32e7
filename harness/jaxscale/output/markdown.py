"""A result as Markdown, for a CI job's summary."""

import re

from jaxscale.model.findings import Result
from jaxscale.output import wording


def escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$@#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def summary(result: Result) -> str:
    lines = [f"## jaxscale: {wording.counted(len(result.problems), 'problems')}", ""]
    for finding in result.findings:
        lines.append(f"- **{wording.title(finding)}**: {escaped(wording.sentence(finding))}")
        lines += [f"  - {label}: {escaped(text)}" for label, text in wording.details(finding)]
    lines += [f"- warning: {escaped(warning)}" for warning in result.warnings]
    lines += ["", "| case | jax | outcome | launches | first call | run |", "|---|---|---|---|---|---|"]
    for case in result.cases:
        times = (wording.seconds(value) if value else "" for value in (case.first_call_s, case.run_s))
        cells = (wording.describe_case(case.id), case.jax, case.outcome, str(case.launches), *times)
        lines.append(f"| {' | '.join(map(escaped, cells))} |")
    return "\n".join([*lines, "", ""])
