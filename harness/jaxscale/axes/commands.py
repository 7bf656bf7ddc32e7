"""The command that measures a finding again: one to paste into this shell, and one that may be published."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from jaxscale.axes import axes_of, axis_of
from jaxscale.common.secrets import hide_secrets, is_secret_name
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.findings import Finding
from jaxscale.model.request import Request

FILL_IN = "FILL_IN"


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
    words = ["jaxscale", verb, _target(case.id) if case.workload.family else _file_target(case)]
    for axis in axes_of(case.id):
        words += axis.arguments(sides if axis is axis_of(finding) else [case])
    words += (word for extra in request.extras for word in ("--with", extra))
    options = {
        "--platform": request.platform if request.platform != "cpu" else None,
        "--mpi": request.mpi,
        "--launcher": request.launcher,
        "--timeout": request.timeout_s and f"{request.timeout_s:g}",
        "--hang-after": request.hang_after_s and f"{request.hang_after_s:g}",
        "--prepare": case.workload.prepare,
        "--threshold": request.threshold and f"{request.threshold:g}",
        "--metric": ",".join(request.metrics),
    }
    words += (word for option, value in options.items() if value for word in (option, value))
    variables = [f"--env {_assignment(name, value)}" for name, value in case.setting.env]
    arguments = ["--", *case.workload.argv] if case.workload.argv else []
    return " ".join([*map(_quoted, words), *variables, *map(_quoted, arguments)])


def published_command(verb: str, finding: Finding) -> str:
    """It holds nothing private: a path reads PATH/TO/..., and any other hidden value FILL_IN."""
    case = finding.case
    words = ["jaxscale", verb, _target(case)]
    for axis in axes_of(case):
        words += axis.published_arguments(_sides(finding) if axis is axis_of(finding) else [case])
    for part in case.setting:
        words += part.split() if part.startswith("--mpi ") else ["--launcher" if "{ranks}" in part else "--env", part]
    words += ["--platform", case.platform] if case.platform != "cpu" else []
    return " ".join(map(_quoted, [*words, *(["--", *case.args] if case.args else [])]))


def _file_target(case: Case) -> str:
    path, entry = case.workload.path, case.workload.entry
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{shown}:{entry}" if entry else str(shown)


def _target(case: CaseId) -> str:
    """In the suite a case's label selects it, unless `--vary` has changed its parameters."""
    return case.label if case.family and not case.variants else case.workload


def _sides(finding: Finding) -> list[CaseId]:
    return [finding.baseline, finding.case] if finding.baseline else [finding.case]


def _assignment(name: str, value: str) -> str:
    if hide_secrets(value) != value or (is_secret_name(name) and not value.isdigit()):
        return f'{name}="${{{name}:?}}"'  # the shell says so if it is not set
    return _quoted(f"{name}={value}")


def _quoted(word: str) -> str:
    word = re.sub(r"<hidden( \w{4})?>", FILL_IN, hide_secrets(word))
    if word.isprintable():
        return shlex.quote(word)
    # Only this kind of quote can spell out a control character.
    plain = word.encode(errors="surrogateescape").decode("latin-1").encode("unicode_escape").decode()
    return "$'" + plain.replace("'", "\\'") + "'"
