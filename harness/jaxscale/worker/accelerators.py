"""Give each rank its own accelerators, and read their memory."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

VISIBLE_GPUS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def own_gpus(count: int, of_the_controller: Mapping[str, str], local_rank: int) -> list[int]:
    """This rank's, by their place among those that it sees: the first N of its node, or for the next rank the next."""
    first = 0 if _were_dealt_out(of_the_controller) else local_rank * count
    return list(range(first, first + count))


def choose_gpus(config: Any, chosen: Sequence[int]) -> None:
    """By JAX's own option, so that the variables stay as they are and `jax.distributed.initialize` can choose anew."""
    for make in ("cuda", "rocm"):
        config.update(f"jax_{make}_visible_devices", ",".join(map(str, chosen)))


def _were_dealt_out(of_the_controller: Mapping[str, str]) -> bool:
    """Whether the launcher shows this rank only its own."""
    env = os.environ
    if all(env[name] == of_the_controller.get(name) for name in VISIBLE_GPUS if name in env):
        return False
    seen = max(len(env.get(name, "").split(",")) for name in VISIBLE_GPUS)
    # srun sets the variable on every node, also where it binds nothing.
    return "SLURM_STEP_ID" not in env or seen < int(env.get("SLURM_GPUS_ON_NODE", 0)) or "SLURM_GPUS_PER_TASK" in env


def peak_memory(devices: Sequence[Any]) -> int:
    """Of the fullest device since the process began, or 0 if its allocator keeps no count."""
    return max(int((device.memory_stats() or {}).get("peak_bytes_in_use", 0)) for device in devices)
