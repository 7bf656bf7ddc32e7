"""What the atlas's operations are, and their rewrites, from the suite's own table."""

import functools

import msgspec

from jaxscale.model.cases import CaseId
from jaxscale.publish.page.records import About
from jaxscale.targets.suite import built_in_folder


class Rewrite(msgspec.Struct):
    measured_as: str
    code: str


class Operations(msgspec.Struct):
    operations: dict[str, tuple[str, str]]  # the code, and the axis that is sharded
    rewrites: dict[str, Rewrite]


@functools.cache
def operations() -> Operations:
    return msgspec.toml.decode((built_in_folder() / "atlas.toml").read_bytes(), type=Operations)


def about(case: CaseId) -> About | None:
    """None for a user's own program. A twin under shard_map is told of as its original's rewrite."""
    name, known = case.workload.removeprefix("atlas.").removesuffix("_shard_map"), operations()
    if case.family != "atlas" or name not in known.operations:
        return None
    rewrite = known.rewrites.get(name)
    return About(*known.operations[name], *((f"atlas.{rewrite.measured_as}", rewrite.code.strip()) if rewrite else ()))
