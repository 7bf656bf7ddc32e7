"""Hold one answer of `jaxscale run --json` against the truth."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tools.yardstick.truth import Truth

APART, MILD = "plain runs disagree", "planted change too small in a plain run"
FOUND, CLEAR, OPEN = "change found", "rightly clear", "inconclusive or refused"
MISSED, FALSE_ALARM = "false all-clear", "false alarm"
RATIO_WITHIN = 1.15
_FAULTS = {"run": "time", "first_call": "time", "memory": "memory"}


class Score(NamedTuple):
    seed: int
    outcome: str
    ratio: float | None = None
    plain_ratio: float | None = None

    @property
    def is_ratio_off(self) -> bool:
        return bool(self.ratio and self.plain_ratio and abs(self.ratio / self.plain_ratio - 1) > RATIO_WITHIN - 1)


def score(truth: Truth, answer: dict[str, Any]) -> Score:
    """A refusal has no verdicts. Of a whole program, a plain run times compiling and running together."""
    program = truth.program
    if not truth.agrees:
        return Score(program.seed, APART)
    metric = "first_call" if program.is_whole else "run"
    verdict: dict[str, Any] = next((one for one in answer.get("verdicts", ()) if one["metric"] == metric), {})
    return Score(program.seed, _outcome(truth, answer), verdict.get("ratio"), truth.ratio(verdict.get("calls")))


def _outcome(truth: Truth, answer: dict[str, Any]) -> str:
    claims = [one for one in answer.get("findings", ()) if one["kind"] not in ("inconclusive", "not-measured")]
    named = {_FAULTS.get(one["metric"]) for one in claims if one["kind"] in ("regression", "blowup")}
    named |= {"answer" for one in claims if one["kind"] == "changed-answer"}
    if truth.program.change and not truth.faults:
        return MILD
    if truth.faults and truth.faults <= named:
        return FOUND
    if claims and (not truth.faults or any(one["kind"] == "failure" for one in claims)):
        return FALSE_ALARM
    undecided = [one for one in answer.get("verdicts", ()) if one["state"] not in ("same", "changed")]
    undecided = [one for one in undecided if not one["follows_run"]]
    # A doubt about one metric does not excuse an all-clear on another.
    in_doubt = {_FAULTS.get(one["metric"]) for one in undecided}
    if answer.get("status", 2) == 2 or (truth.faults - named <= in_doubt and in_doubt):
        return OPEN
    return MISSED if truth.faults else CLEAR


def table(scores: Sequence[Score]) -> str:
    counts = Counter(one.outcome for one in scores)
    rows = [(name, str(counts[name])) for name in (FOUND, CLEAR, MISSED, FALSE_ALARM, OPEN, APART, MILD)]
    ratios = [one for one in scores if one.ratio]
    rows.append(("ratios over 15% from the plain one", f"{sum(one.is_ratio_off for one in ratios)} of {len(ratios)}"))
    return "\n".join(f"| {name} | {value} |" for name, value in [("programs", str(len(scores))), *rows])
