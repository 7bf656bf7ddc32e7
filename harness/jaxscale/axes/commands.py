"""The command that measures a finding again: one to paste into this shell, and one that may be published."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from jaxscale.axes import axes_of, axis_of
from jaxscale.axes.axis import Axis
from jaxscale.common.privacy import STAND_IN
from jaxscale.common.public_code import FILL_IN
from jaxscale.common.secrets import hide_secrets, is_secret_name
from jaxscale.model.cases import Case, CaseId, params_label
from jaxscale.model.findings import Finding
from jaxscale.model.request import Request


def with_next_command(finding: Finding, request: Request, cases: Mapping[CaseId, Case]) -> Finding:
    """A problem, with the command that explains it."""
    return (
        replace(finding, command=pasteable_command("explain", finding, request, cases))
        if finding.is_problem
        else finding
    )


def pasteable_command(verb: str, finding: Finding, request: Request, cases: Mapping[CaseId, Case]) -> str:
    """It works as it stands, in the folder and shell of the request. A secret is taken from that shell."""
    case, sides = cases[finding.case], [cases[side] for side in _sides(finding)]
    words = ["jaxscale", verb, *_typed_target(case)]
    for axis in axes_of(case.id):
        words += _asked_along(axis, finding, axis.arguments(sides if axis is axis_of(finding) else [case]))
    words += ["--platform", case.platform] if case.platform != "cpu" or request.platform else []
    words += replace(request, prepare=case.workload.prepare).reprinted()
    words += _compiler_of(case.id)
    variables = [f"--env {_assignment(name, value)}" for name, value in case.setting.env]
    arguments = ["--", *case.workload.argv] if case.workload.argv else []
    return " ".join([*map(_quoted, words), *variables, *map(_quoted, arguments)])


def published_command(verb: str, finding: Finding) -> str:
    """It holds nothing private: a path reads PATH/TO/..., and any other hidden value FILL_IN."""
    case = finding.case
    words = ["jaxscale", verb, *_target(case)]
    for axis in axes_of(case):
        sides = _sides(finding) if axis is axis_of(finding) else [case]
        words += _asked_along(axis, finding, axis.published_arguments(sides))
    for part in case.setting:
        words += part.split() if part.startswith("--mpi ") else ["--launcher" if "{ranks}" in part else "--env", part]
    words += ["--platform", case.platform] if case.platform != "cpu" else []
    if case.is_compile_only:
        words += [*_compiler_of(case), *["--scaling", "split"] * bool(case.split and not case.family)]
    return " ".join(map(_quoted, [*words, *(["--", *case.args] if case.args else [])]))


def _compiler_of(case: CaseId) -> list[str]:
    return ["--compile-for", case.compiled_for] if case.compiled_for else ["--compile-only"] * case.is_compile_only


def _asked_along(axis: Axis, finding: Finding, words: list[str]) -> list[str]:
    """Growth takes every size. Beside another axis, one size is an ordinary variant."""
    if axis.question != "growth":
        return words
    if axis is not axis_of(finding) or not finding.sizes:
        return ["--vary", *words[1:]]
    growth = [] if finding.fair_exponent in (None, 1) else ["--growth", f"{finding.fair_exponent:g}"]
    return ["--size", f"{finding.name}={','.join(finding.sizes)}", *growth]


def _typed_target(case: Case) -> list[str]:
    workload, path = case.workload, case.workload.path
    if workload.family or workload.module:
        return _target(case.id)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    if workload.is_discovered:
        return [f"{shown}::{_target(case.id)[0].partition('::')[2]}"]
    return [f"{shown}:{workload.entry}" if workload.entry else str(shown)]


def _target(case: CaseId) -> list[str]:
    """In the suite and among discovered benchmarks, a case's parameters select it."""
    if "::" in case.workload:
        return [case.workload + params_label(tuple(one for one in case.params if one[0] not in dict(case.variants)))]
    if case.workload.startswith("-m "):
        return case.workload.split()
    return [case.workload + params_label(case.params) if case.family and not case.variants else case.workload]


def _sides(finding: Finding) -> list[CaseId]:
    return [finding.baseline, finding.case] if finding.baseline else [finding.case]


def _assignment(name: str, value: str) -> str:
    if hide_secrets(value) != value or (is_secret_name(name) and not value.isdigit()):
        return f'{name}="${{{name}:?}}"'  # the shell says so if it is not set
    return _quoted(f"{name}={value}")


def _quoted(word: str) -> str:
    word = STAND_IN.sub(FILL_IN, hide_secrets(word))
    if word.isprintable():
        return shlex.quote(word)
    # Only this kind of quote can spell out a control character.
    plain = word.encode(errors="surrogateescape").decode("latin-1").encode("unicode_escape").decode()
    return "$'" + plain.replace("'", "\\'") + "'"
