"""Whether an edit has kept the answer: a call's result, or what a program printed and left in its variables."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from jaxscale.judge import thresholds
from jaxscale.judge.answers import compare_answers, compare_outputs
from jaxscale.model.comparisons import JudgedAxis
from jaxscale.model.launches import Launch, Residue

Kept = Literal["same", "changed", "unknown"]

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf|True|False)(?!\w)")
# A log's header, a warning's line number and a progress bar are no part of the answer.
_NO_ANSWER = re.compile(r"Warning\b|^[IWEF]\d{4} |it/s|s/it|\d%\|")
_A_TIME = re.compile(
    r"\d\d:\d\d[\d:.,]*|[\d.]+(?:e[-+]?\d+)? ?(?:[mnuµμ]?s|secs?|(?:milli)?seconds?|min(?:utes)?|x|\w*/s(?:ec)?)\b"
    r"|(?:time|took|elapsed|duration|speed|throughput|per)\w*[^\d\n]{0,20}[\d.]+(?:e[-+]?\d+)?",
    re.IGNORECASE,
)


def kept_answer(axis: JudgedAxis, before: Sequence[Launch], after: Sequence[Launch]) -> Kept:
    compared = compare_answers(axis, before, after)
    old, new = ([one.residue for one in side if one.residue] for side in (before, after))
    if compared.change or not (old and new):
        return "changed" if compared.change else "same" if compared.is_complete else "unknown"
    parts = [*_printed_parts(old, new), *_variables(old, new)]
    return "changed" if "changed" in parts else "same" if set(parts) == {"same"} else "unknown"


def _variables(before: Sequence[Residue], after: Sequence[Residue]) -> list[Kept]:
    """Those that both have, since an edit may move a loop's own into a function."""
    parts: list[Kept] = []
    for name in set.intersection(*(set(one.variables) for one in (*before, *after))):
        compared = compare_outputs(*([one.variables[name] for one in side] for side in (before, after)))
        parts.append("changed" if compared.change else "same" if compared.is_complete else "unknown")
    return parts


def _printed_parts(before: Sequence[Residue], after: Sequence[Residue]) -> list[Kept]:
    """Only the end of the output is known, so the numbers are matched from there."""
    parts: list[Kept] = []
    for rank in range(len(before[0].output)):
        old, new = ([_numbers_in(one.output[rank])[::-1] for one in side] for side in (before, after))
        is_whole = all(len(one.output[rank]) < thresholds.OUTPUT_THAT_IS_WHOLE for one in (*before, *after))
        if is_whole and len(set(map(len, (*old, *new)))) > 1:
            parts.append("changed" if len(set(map(len, old))) == 1 else "unknown")
            continue
        for numbers in zip(*old, *new, strict=False):
            is_steady = all(_agree(numbers[0], one) for one in numbers[: len(old)])
            is_kept = all(_agree(numbers[0], one) for one in numbers)
            parts.append("same" if is_kept else "changed" if is_steady else "unknown")
    return parts


def _numbers_in(output: str) -> list[str]:
    lines = output.splitlines()[len(output) >= thresholds.OUTPUT_THAT_IS_WHOLE :]
    is_kept = [not _NO_ANSWER.search(line) for line in lines]
    # Python quotes the line of source under a warning.
    kept = (line for at, line in enumerate(lines) if is_kept[at] and not (at and "Warning" in lines[at - 1]))
    return _NUMBER.findall(_A_TIME.sub("", "\n".join(kept)))


def _agree(one: str, other: str) -> bool:
    """Within half of float32's digits, or the last digit that was printed."""
    if one == other or not all(re.search(r"\d[.e]|\.\d", text) for text in (one, other)):
        return one == other
    digits, _, exponent = max(one, other, key=len).partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    least = max(1.5 * last_digit, thresholds.PRINTED_NEAR_ZERO)
    return math.isclose(float(one), float(other), rel_tol=thresholds.PRINTED_ROUNDING, abs_tol=least)
