"""Findings and cases in plain words, the same in the terminal, in Markdown and on the page."""

import math
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence

from jaxscale.model.cases import COUNT_AXES, Case, CaseId
from jaxscale.model.findings import Cure, Diagnosis, Finding
from jaxscale.model.launches import Launch

TITLES = {"blowup": "blow-up", "changed-answer": "changed answer"}


def seconds(value: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if value >= size:
            return f"{number(value / size)} {unit}"
    return f"{number(value * 1e6)} us"


def number(value: float) -> str:
    return (
        f"{value:.0f}"
        if value >= 9.95
        else f"{value:.1f}"
        if value >= 1.95
        else f"{value:.3g}"
        if value >= 1
        else f"{value:.2g}"
    )


def counted(count: float, noun: str) -> str:
    return f"{count:g} {noun.removesuffix('s') if count == 1 else noun}"


def counts_of(case: CaseId, leave_out: str = "") -> list[str]:
    return [counted(getattr(case, axis), axis) for axis in COUNT_AXES if getattr(case, axis) != 1 and axis != leave_out]


def environment_name(name: str) -> str:
    return f"jax {name}" if name[:1].isdigit() else name


def describe_case(case: CaseId, leave_out: str = "") -> str:
    where = counts_of(case, leave_out)
    return f"{case.label} at {' and '.join(where)}" if where else case.label


def describe_launch(first: Case, ended: Sequence[Launch]) -> str:
    subject = first.id.label if len(ended) == 1 else f"{len(ended)} cases of {first.workload.path.name}"
    where = [
        environment_name(" ".join((first.environment.label, *first.environment.extras))),
        *counts_of(first.id),
        *first.id.setting,
    ]
    outcomes = Counter("cut short" if launch.cut_short else launch.outcome for launch in ended)
    if len(ended) > 1:
        return f"{subject}, {', '.join(where)}: {', '.join(f'{count} {name}' for name, count in outcomes.items())}"
    run_s = ended[0].run_s
    return f"{subject}, {', '.join(where)}: {seconds(run_s) if run_s and 'ok' in outcomes else next(iter(outcomes))}"


def title(finding: Finding) -> str:
    return TITLES.get(finding.kind, finding.kind)


def sentence(finding: Finding) -> str:
    along_count = finding.axis in COUNT_AXES
    if along_count:
        where = [counted(int(finding.to), finding.axis), *counts_of(finding.case, finding.axis)]
        subject = f"{finding.case.label} at {' and '.join(where)} on {environment_name(finding.case.environment)}"
        # Beside another count or a failure's rank, a bare number would not say what it counts.
        is_plain = len(where) == 1 and finding.kind != "failure"
        baseline = f"at {finding.from_ if is_plain else counted(int(finding.from_), finding.axis)}"
    else:
        place = environment_name(finding.to) + (
            "" if finding.exact else f" (somewhere in {finding.from_}..{finding.to})"
        )
        subject, baseline = f"{describe_case(finding.case)} on {place}", f"on {finding.from_}"
    if finding.kind == "failure":
        fine = f"; fine {baseline}" if finding.baseline else ""
        return f"{subject}: {finding.outcome} in {finding.detail}{fine}"
    if finding.kind == "recovery":
        return f"{subject}: runs again, after {finding.outcome} {baseline} in {finding.detail}"
    if finding.kind == "changed-answer":
        return f"{subject}: the answer is not the one {baseline}: {finding.detail}"
    text = f"{subject}: {_change(finding, baseline)}"
    if along_count and finding.ratio and finding.excess:
        fair = finding.ratio / finding.excess
        if finding.axis in finding.case.split and math.isclose(fair, 1, rel_tol=0.01):
            text += ", where a fixed total should take no longer"
        else:
            text += f", where {counted(finding.cores or 0, 'cores')} explain {number(fair)}x"
    return f"{text}; {counted(finding.pairs, 'pairs')} cannot tell" if finding.kind == "inconclusive" else text


def brief(finding: Finding) -> str:
    if finding.metric and finding.kind != "inconclusive":
        return _change(finding, f"on {finding.from_}")
    return title(finding)


def _change(finding: Finding, baseline: str) -> str:
    assert finding.ratio and finding.interval
    worse = finding.ratio >= 1
    ratio, (low, high) = finding.ratio, finding.interval
    if not worse:
        ratio, low, high = 1 / ratio, 1 / high, 1 / low
    words = ("more memory", "less memory") if finding.metric == "memory" else ("slower", "faster")
    opening = ("first call " if finding.metric == "first_call" else "") + ("at least " if finding.at_least else "")
    return f"{opening}{number(ratio)}x {words[not worse]} than {baseline} ({number(low)}-{number(high)}x)"


def explanation(of: Finding | Diagnosis) -> list[tuple[str, str]]:
    lines = [("cause" if cause.confirmed else "suspected", f"{cause.evidence} [{cause.name}]") for cause in of.causes]
    if of.ruled_out and not of.causes:
        lines.append(("cause", f"none fits; ruled out: {', '.join(of.ruled_out)}"))
    lines += [("cure", describe_cure(cure)) for cure in of.cures]
    if of.tried:
        lines.append(("no cure", "; ".join(f"{cure.setting} ({cure.note})" for cure in of.tried)))
    return lines


def details(finding: Finding) -> list[tuple[str, str]]:
    """The labelled lines under a finding's sentence."""
    lines = [("package", finding.package_note)] if finding.package_note else []
    return lines + explanation(finding) + ([("notes", finding.notes)] if finding.notes else [])


def describe_cure(cure: Cure) -> str:
    timed = f"{seconds(cure.before_s)} -> {seconds(cure.after_s)}" if cure.before_s and cure.after_s else None
    baseline = f"on the baseline: {number(cure.baseline_ratio)}x" if cure.baseline_ratio else None
    if cure.baseline_interval:
        baseline = f"{baseline} ({'-'.join(map(number, cure.baseline_interval))}x)"
    return f"{cure.setting}   rerun: {'; '.join(part for part in (timed, cure.note, baseline) if part)}"


def source_placeholder(package: str) -> str:
    """Stands for a project's folder or URL. Its bare name would install whatever the index has under that name."""
    return f"PATH/TO/{package}"


def command_for(finding: Finding, verb: str = "run", sources: Mapping[str, str] | None = None) -> str:
    """The command that measures this finding again. `sources` gives the folders of local projects, by name."""
    case, baseline = finding.case, finding.baseline or finding.case
    sides = [baseline, case] if finding.baseline else [case]

    def values(of: Sequence[object], axes: Sequence[str]) -> str:
        return ",".join(map(str, of if finding.axis in axes else of[-1:]))

    words = ["jaxscale", verb, case.label if case.family else case.workload]
    release, *extras = case.environment.split(" +")
    if release[:1].isdigit():
        words += ["--jax", values([side.environment.split()[0] for side in sides], ["jax"])]
        for extra in extras:
            name, is_local, _ = extra.partition("@")
            words += ["--with", (sources or {}).get(name, source_placeholder(name)) if is_local else extra]
    elif finding.axis == "python":
        words += ["--python", values([finding.from_, finding.to][-len(sides) :], ["python"])]
    for axis in COUNT_AXES:
        if finding.axis == axis or getattr(case, axis) != 1 or (case.family and axis != "nodes"):
            words += [f"--{axis}", values([getattr(side, axis) for side in sides], [axis])]
    for part in case.setting:
        words += part.split() if part.startswith("--mpi ") else ["--launcher" if "{ranks}" in part else "--env", part]
    words += ["--platform", case.platform] if case.platform != "cpu" else []
    return shlex.join([*words, *(["--", *case.args] if case.args else [])])
