"""Make a failure fit to print: without known secrets, paths or hosts, and short. Less still is stored."""

import re

from msgspec.structs import replace

from jaxscale.common.privacy import scrub
from jaxscale.common.secrets import hide_secrets, note_variables
from jaxscale.measure.launch.transcript import Transcript
from jaxscale.model.launches import Launch

_LONGEST_DETAIL = 400
_LONGEST_STACK = 3000
_LONGEST_OUTPUT = 1500
_OUR_OWN_LINES = re.compile(r'  File "[^"]*/jaxscale/worker/.*\n(    .*\n)*|\nExtension modules:.*')


def tidied(launch: Launch, transcript: Transcript) -> Launch:
    """Secrets are hidden before any text is shortened, since half of one would no longer be recognised."""
    assert launch.failure
    hosts = {name for hello in transcript.hellos for name in (hello.node, hello.hostname)}
    for problem in (problem for rank in transcript.ranks for problem in rank.problems.values()):
        note_variables(problem.variables.items())

    def tidy(text: str) -> str:
        return scrub(_OUR_OWN_LINES.sub("", text), hosts).strip()

    detail = " ".join(tidy(hide_secrets(launch.failure.detail)[: 10 * _LONGEST_DETAIL]).split())
    failure = replace(
        launch.failure,
        detail=detail if len(detail) <= _LONGEST_DETAIL else detail[: _LONGEST_DETAIL - 3] + "...",
        stacks={rank: _both_ends(tidy(stack)) for rank, stack in launch.failure.stacks.items()},
        waits_at={rank: scrub(frame, hosts) for rank, frame in launch.failure.waits_at.items()},
        output=tidy(hide_secrets(launch.failure.output)[-_LONGEST_OUTPUT:]),
    )
    return replace(launch, failure=failure)


def _both_ends(text: str) -> str:
    half = _LONGEST_STACK // 2
    return text if len(text) <= _LONGEST_STACK else f"{text[:half]}\n  ...\n{text[-half:]}"
