"""A result as Markdown, for a CI job's summary or a comment on a pull request."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from jaxscale.axes import axis_of
from jaxscale.axes.counts import describe_case
from jaxscale.common.figures import compiled_figure, counted, number, seconds
from jaxscale.common.progress import is_verbose, one_line, printable_lines
from jaxscale.judge.summary import leading
from jaxscale.model.cases import COMPILED_METRICS, CaseId, Metric
from jaxscale.model.findings import Finding
from jaxscale.model.results import CaseSummary, Result
from jaxscale.model.verdicts import Verdict
from jaxscale.publish import wording
from jaxscale.publish.explanations import Line, explanation, verdict_on
from jaxscale.publish.faults import faults_in
from jaxscale.store.public import public

_MOST_UNFOLDED = 10
_MOST_ROWS = 150
_LONGEST_COMMENT = 65_000  # characters


def escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$@#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(one_line(text).split()))


def fenced(text: str, language: str = "") -> str:
    text = "\n".join(printable_lines(text))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def summary(result: Result) -> str:
    """It fits in a comment on GitHub, with the worst findings and rows if not all do."""
    result, most = public(result), _MOST_ROWS
    while len(text := _summary(result, most)) > _LONGEST_COMMENT and most:
        most //= 2
    return text


def _summary(result: Result, most: int) -> str:
    problems = counted(len(faults_in(result.problems)), "problems")
    lines = [f"## jaxscale: {problems}", "", escaped(wording.conclusion(result, in_full=True)), ""]
    items = [
        _item(wording.title(one.finding), wording.sentence(one.finding), wording.details(one, in_full=is_verbose()))
        for one in faults_in([*result.findings, *result.obstacles])
    ]
    for one in result.diagnoses:
        word, sentence = verdict_on(one)
        items.append(_item(word, f"{describe_case(one.case)}: {sentence}", explanation(one, in_full=is_verbose())))
    items += [f"- **growth**: {escaped(text)}" for text in wording.growths(result)]
    items += [f"- **{state}**: {escaped(text)}" for state, text in wording.open_questions(result)]
    items += [f"- warning: {escaped(warning)}" for warning in result.warnings]
    lines += [*items[:most], *_rest(len(items) - most)]
    lines += _comparisons(result, most) if result.verdicts else _cases(result, most)
    return "\n".join([*lines, "", ""])


def _item(title: str, sentence: str, details: Sequence[Line]) -> str:
    lines = [f"- **{title}**: {escaped(sentence)}"]
    for label, text, patch in details:
        lines.append(f"  - {label}: {escaped(text)}")
        if patch:
            lines.append(textwrap.indent(fenced(patch.rstrip("\n"), "diff"), "    ", lambda _: True))
    return "\n".join(lines)


def _rest(count: int) -> list[str]:
    return ["", f"And {count} more."] if count > 0 else []


def _comparisons(result: Result, most: int) -> list[str]:
    """A row for each comparison's first metric and for any other that changed. A long list of `same` is folded."""
    cases, first = {case.id: case for case in result.cases}, leading(result.verdicts)
    shown = [
        *first,
        *(one for one in result.verdicts if one.state == "changed" and not one.follows_run and one not in first),
    ]
    shown.sort(key=lambda one: (not one.is_worse, wording.TELLING_FIRST.index(one.state), -(one.ratio or 1)))
    same = [one for one in shown if one.state == "same"]

    def table(verdicts: Sequence[Verdict]) -> list[str]:
        rows = [_row(verdict, cases) for verdict in verdicts[:most]]
        more = _rest(len(verdicts) - most)
        return [*_table(("benchmark", "compared", "before", "after", "ratio (99%)", "verdict"), rows), *more]

    if len(same) <= _MOST_UNFOLDED:
        return table(shown)
    folded = ["", f"<details><summary>{len(same)} same</summary>", *table(same), "", "</details>"]
    return table([one for one in shown if one.state != "same"]) + folded


def _row(verdict: Verdict, cases: Mapping[CaseId, CaseSummary]) -> tuple[str, ...]:
    axis, state = axis_of(verdict), verdict.state.replace("-", " ")
    if verdict.state == "changed":
        state = wording.title(Finding.of_verdict(verdict))
    ratio = ""
    if verdict.ratio and verdict.interval:
        ratio = f"{'at least ' * verdict.at_least}{number(verdict.ratio)}x ({'-'.join(map(number, verdict.interval))})"
    return (
        describe_case(verdict.case, leave_out=verdict.name or verdict.axis)
        + ("" if verdict.metric == "run" else f", {verdict.metric.replace('_', ' ')}"),
        f"{verdict.name or verdict.axis} {axis.brief(verdict.from_)} → {axis.brief(verdict.to)}",
        *(_figure(cases.get(side), verdict.metric) for side in (verdict.baseline, verdict.case)),
        ratio,
        state,
    )


def _figure(case: CaseSummary | None, metric: Metric) -> str:
    if case is None or case.failures or case.outcome == "unsupported":
        return case.outcome if case else ""
    if metric in COMPILED_METRICS:
        return compiled_figure(metric, getattr(case, metric))
    if metric == "memory":
        return f"{(case.memory or 0) / 1e6:.0f} MB"
    value = {"run": case.run_s, "first_call": case.first_call_s, "value": case.value}[metric]
    return "" if value is None else f"{value:.4g}" if metric == "value" else seconds(value)


def _cases(result: Result, most: int) -> list[str]:
    metrics = COMPILED_METRICS if any(case.id.is_compile_only for case in result.cases) else ("first_call", "run")
    rows = [
        (
            describe_case(case.id),
            case.jax,
            case.outcome,
            str(case.launches),
            *(_figure(case, metric) for metric in metrics),
        )
        for case in result.cases[:most]
    ]
    headers = ("case", "jax", "outcome", "launches", *(one.replace("_", " ") for one in metrics))
    return [*_table(headers, rows), *_rest(len(result.cases) - most)]


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [f"| {' | '.join(map(escaped, cells))} |" for cells in (headers, *rows)]
    return ["", lines[0], "|" + "---|" * len(headers), *lines[1:]] if rows else []
