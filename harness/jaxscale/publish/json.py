"""Print a result as one JSON object. Warnings and the conclusion go to stderr."""

import msgspec

from jaxscale.common import progress
from jaxscale.model.results import Result
from jaxscale.publish import wording


def show(result: Result) -> None:
    progress.show(msgspec.json.encode(msgspec.structs.asdict(result) | {"status": result.status}).decode())
    for warning in result.warnings:
        progress.warn(warning)
    progress.say(wording.conclusion(result))
    for obstacle in result.obstacles:
        progress.say(f"jaxscale: {obstacle.detail}")
