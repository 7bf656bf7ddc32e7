"""Why a verdict is what it is, as codes. Each carries the state that it gives a verdict, and its message."""

from enum import StrEnum
from typing import Literal, NamedTuple

State = Literal["same", "changed", "inconclusive", "not-measured"]


class Reason(StrEnum):
    """A code's value is stored and printed as JSON, so it stays. Its message may change."""

    state: State
    message: str

    def __new__(cls, code: str, state: State = "not-measured", message: str = "") -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_, reason.state, reason.message = code, state, message
        return reason

    def __call__(self, **details: object) -> "Why":
        return Why(self, self.message.format(**details))

    # There is nothing to compare.
    NOT_JUDGED = "not-judged", "not-measured", "{metric} is not judged along {axis}"
    NEVER_LAUNCHED = "never-launched", "not-measured", "{value} was never launched"
    DID_NOT_RUN = "did-not-run", "not-measured", "{value} gave no figures: {outcome}"
    NEVER_PAIRED = "never-paired", "not-measured", "the two never ran in the same round"
    NO_PAIR_IN_BUDGET = "no-pair-in-budget", "not-measured", "the budget ran out before both sides had been launched"
    EDITED = "edited", "not-measured", "the workload was edited between the two"
    OTHER_HARDWARE = "other-hardware", "not-measured", "the two ran on different hardware"
    OTHER_TIMING = "other-timing", "not-measured", "the two were timed or counted under different rules"
    OTHER_SETTINGS = "other-settings", "not-measured", "the two inherited different settings from the shell"
    ONE_LEAVES_CHILDREN = (
        "one-leaves-children",
        "not-measured",
        "only {value} leaves a process running, whose end is unknown",
    )
    NO_WORK = "no-work", "not-measured", "it does no work worth timing"

    # The figures may show a change, but cannot show that there is none.
    UNUSED = "unused", "not-measured", "{how}"
    NOT_AS_ASKED = "not-as-asked", "not-measured", "it ran with {axis} {observed}, where {asked} was asked for"
    FOREIGN = (
        "foreign",
        "not-measured",
        "at {value} it used the working tree's {file}, and not that commit's; name such a file by a relative path, "
        "or have --prepare build it",
    )
    REPLACED = (
        "replaced",
        "inconclusive",
        "{file} differs between the commits, and every side ran the working tree's, as a part of the benchmark",
    )
    OWN_OUTPUT = "own-output", "not-measured", "later launches seem to find the first one's output"
    CACHED = "cached", "not-measured", "the first call loads its code from a compilation cache"
    SPINNING = (
        "spinning",
        "inconclusive",
        "the baseline's BLAS threads already spin for want of cores, which would hide a slowdown",
    )
    LEAVES_CHILDREN = "leaves-children", "inconclusive", "both leave a process running, whose work is not counted"
    KEEPS_GROWING = "keeps-growing", "inconclusive", "it grows with every call, and the baseline's does not"

    # An estimator lacks a figure.
    STOPPED = "stopped", "not-measured", "it was stopped before this was known"
    NO_SECOND_CALL = "no-second-call", "not-measured", "no second call had time"
    UNEQUAL_LOOPS = "unequal-loops", "not-measured", "it rises with every call, and the two made different numbers"
    NOT_POSITIVE = "not-positive", "not-measured", "only a positive number has a ratio"
    FEW_SIZES = "few-sizes", "not-measured", "fewer than three sizes gave a figure"
    NO_FIGURE = "no-figure", "not-measured", "XLA gives no such figure for this program"
    NO_LARGE_BUFFER = (
        "no-large-buffer",
        "not-measured",
        "XLA gives no such figure on this release; no single buffer is far beyond its share",
    )

    # An estimator cannot decide.
    NOISE = "noise", "inconclusive", "{pairs} cannot tell"
    NOISE_IN_SIZES = "noise-in-sizes", "inconclusive", "{rounds} cannot tell; larger sizes would show more"
    OUT_OF_TIME = "out-of-time", "inconclusive", "the budget ran out"
    LOWER_BOUND = "lower-bound", "inconclusive", "a launch was stopped, so its time is only a lower bound"
    SEPARATE_RUNS = "separate-runs", "inconclusive", "the two were measured in separate runs"
    ONE_STEP = (
        "one-step",
        "inconclusive",
        "it jumps in the last step only, as when data outgrow a cache; a further size would tell",
    )
    UNCOUNTED = (
        "uncounted",
        "inconclusive",
        "the work of a library's routine, or of a loop of unknown length, is not counted, and those differ",
    )
    UNKNOWN_TRIPS = (
        "unknown-trips",
        "inconclusive",
        "it lies in a loop whose trips are not known, so it is only a lower bound",
    )

    # No run has measured the two together.
    NO_STEP = "no-step", "inconclusive", "no step lies between them, but no run has compared the two"
    OPEN_STEP = "open-step", "inconclusive", "a step between them has no verdict"
    UNEXPLAINED = "unexplained", "inconclusive", "no confirmed step accounts for it"
    UNDONE = "undone", "inconclusive", "their figures do not show the confirmed steps between them"
    ONE_FIGURE = "one-figure", "not-measured", "only one of the two has this figure"

    # What kind of change it is.
    ONE_BUFFER = "one-buffer", "changed", "XLA gives no total on this release, so these are the largest buffers"
    NO_SPEEDUP = "no-speedup", "changed", "splitting the work could have made it {ideal}x faster"


class Why(NamedTuple):
    """A reason, with the details filled in to its message."""

    code: Reason
    message: str
