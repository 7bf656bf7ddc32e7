"""The allow-list for records. Results, the page, Markdown and reports for JAX's tracker all pass through `public`."""

import dataclasses
import re
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from jaxscale.common import privacy
from jaxscale.common.public_code import public_code
from jaxscale.model.cases import CaseId, public_params
from jaxscale.model.findings import Cure
from jaxscale.model.launches import Failure, Launch
from jaxscale.model.results import CaseSummary

T = TypeVar("T")

# jaxscale's own workloads say nothing of the user's.
BUILT_IN_FAMILIES = ("atlas", "callback", "collectives", "diffrax", "host_lu", "multihost", "scan", "segment_sum")
# These hold jaxscale's own codes and figures, or names in the program's source. Every other field is filtered.
_HARMLESS_FIELDS = frozenset({
    "answer", "axis", "bursts", "cause", "compiled", "conditions", "context", "doing", "fail_on", "file", "function",
    "kind", "metric", "name", "outcome", "package", "packages", "phase", "state", "workload",
})  # fmt: skip
_NEVER_PUBLIC = {"residue": None, "lowered": None, "warned": ()}  # what the program has said
_RAISED = re.compile(r"rank \d+, in [^:]*: (?:(?!its check)[\w.]+\b:? ?)?")
_HARMLESS_MESSAGE = re.compile(
    r"(?:(?:it does not import|; --with adds a package|\w+ [\w.]* ?does not work on this JAX"
    r"|\w+Error|its check (?:failed|returned False)|skipped(?: by its \w+)?|expected to fail"
    r"|(?:pytest|asv) does not \w+ it here|it timed nothing|it returned NaN, which asv takes for a skip"
    r"|it cannot be compiled (?:without running|for \w+ without such a GPU)"
    r"|\d+ devices were asked for, and this rank has \d+|division by zero"
    r"|Unknown flags? in XLA_FLAGS|No module named '[\w.]+'|name '\w+' is not defined"
    r"|module '[\w.]+' has no attribute '\w+'|cannot import name '\w+' from '[\w.]+')[:, ]*)*"
)
_RAISED_BY_JAX = re.compile(r'File "jax(lib)?/[^\n]*\Z')
# What JAX quotes, and what it passes on from a callback, is the program's.
_WORDS_OF_JAX = re.compile(r"(?:(?!\w*[Cc]allback)(?:[A-Z]?[a-z_]+|[A-Z_]+(?=:)|\d{1,6})\b[ ,.:()-]*)*")
_FRAME = re.compile(
    r'\s*(File ".*", line \S+ in \S+|Traceback \(.*|(Current t|T)hread 0x.*|Fatal Python error.*|\.\.\.)'
)
# jaxscale's sentences quote a build's output, a launcher's and a static argument's values after these words.
_QUOTATION = re.compile(r"(rejected|does not build|cannot be installed(?: beside jax \S+)?): (?!<hidden>).*", re.DOTALL)
_STATIC_VALUES = re.compile(r"(static argument (\w+) changes, as from )(.*?) to (.*?)(?=; |\Z)", re.DOTALL)


def public(record: T) -> T:
    """A record, or a collection of them, with only what is known to be harmless.

    Give launches before the findings that quote them.
    """
    value: Any = record
    if type(value) is str:
        value = _text(value)
    elif isinstance(value, list | tuple):
        value = type(value)(map(public, value))
    elif isinstance(value, dict):
        value = {key: public(inner) for key, inner in value.items()}
    elif isinstance(value, CaseId):
        value = _case(value)
    elif isinstance(value, Struct):
        done: dict[str, Any] = {name: empty for name, empty in _NEVER_PUBLIC.items() if hasattr(value, name)}
        if isinstance(value, Cure) and value.patch:
            done["patch"] = public_code(value.patch)
        if isinstance(value, Launch | CaseSummary) and value.failure:
            case = value.case if isinstance(value, Launch) else value.id
            done["failure"] = _failure(value.failure, value.outcome, case)
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__ if name not in _HARMLESS_FIELDS)
        value = replace(value, **done, **{name: public(inner) for name, inner in fields if inner and name not in done})
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.replace(value, **{name: public(inner) for name, inner in vars(value).items()})
    return cast(T, value)


def _text(text: str) -> str:
    def values(found: re.Match[str]) -> str:
        return found[1] + " to ".join(privacy.public_value(found[2], one.strip("'")) for one in found.group(3, 4))

    return _STATIC_VALUES.sub(values, _QUOTATION.sub(r"\1: <hidden>", privacy.public_text(text)))


def _case(case: CaseId) -> CaseId:
    """A new case has passed already. One that an earlier jaxscale stored has not."""
    if case.family in BUILT_IN_FAMILIES and not case.setting:
        return case
    return replace(
        case,
        params=public_params(case.params),
        args=privacy.public_arguments(case.args),
        setting=tuple(map(privacy.public_setting, case.setting)),
        variants=tuple((name, privacy.public_label(name, value)) for name, value in case.variants),
    )


def _failure(failure: Failure, outcome: str, case: CaseId) -> Failure:
    """Keep how and where it failed. Leave out its output, its lines of source, and the rest of its message."""
    if case.family in BUILT_IN_FAMILIES:
        return replace(failure, output="")
    stacks = {rank: "\n".join(filter(_FRAME.fullmatch, stack.split("\n"))) for rank, stack in failure.stacks.items()}
    detail, raised = failure.detail, _RAISED.match(failure.detail)
    if raised or outcome == "unsupported":
        is_of_jax = bool(raised and re.search("(Xla|Jax)RuntimeError", raised[0]))
        is_of_jax = is_of_jax or any(map(_RAISED_BY_JAX.search, stacks.values()))
        known = (_WORDS_OF_JAX if is_of_jax else _HARMLESS_MESSAGE).match(detail, raised.end() if raised else 0)
        end = known.end() if known else 0
        if detail[end:] and not privacy.STAND_IN.fullmatch(detail[end:]):
            # Messages that differ only in their numbers are one fault.
            detail = privacy.replaced(detail, detail[:end] + privacy.stand_in(re.sub(r"\d+", "", detail[end:])))
    return replace(failure, detail=detail, stacks=stacks, output="")
