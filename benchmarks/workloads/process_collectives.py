"""The collectives across jax.distributed processes. Those must join before they compute, so they share no launch."""

from typing import Any

from joined_processes import global_mesh
from timed_collectives import on_a_mesh


def across_processes(kind: str, size: int) -> Any:
    return on_a_mesh(global_mesh(), kind, size)
