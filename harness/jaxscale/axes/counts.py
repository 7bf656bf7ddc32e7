"""Read and check counts of devices, ranks and nodes."""

import os
import re
from collections.abc import Sequence

from jaxscale.common.errors import UsageError
from jaxscale.environments import machine


def parse_counts(text: str | None, axis: str) -> tuple[int, ...]:
    if text is None:
        return ()
    words = re.split(r"[\s,]+", text.strip(" ,"))
    if not all(re.fullmatch(r"[-+]?\d{1,18}", word) for word in words):
        raise UsageError(f"--{axis} {text}: write whole numbers with commas between them, as in 1,2,4")
    return tuple(map(int, words))


def check_counts(counts: Sequence[int], axis: str) -> None:
    for count in counts:
        if not isinstance(count, int) or count < 1:
            raise UsageError(f"--{axis} {count}: counts start at 1")
        if axis == "nodes":
            if count > _allocated_nodes():
                raise UsageError(
                    f"--nodes {count}: there is only {_allocated_nodes()}; ask Slurm for more with salloc or sbatch -N"
                )
        elif count > (limit := _limit(axis)):
            raise UsageError(
                f"--{axis} {count} is over the limit of {limit} here; set JAXSCALE_MAX_{axis.upper()} to raise it"
            )


def _allocated_nodes() -> int:
    return int(os.environ.get("SLURM_JOB_NUM_NODES", "1"))


def _limit(axis: str) -> int:
    name = f"JAXSCALE_MAX_{axis.upper()}"
    if name in os.environ:
        if not os.environ[name].isdigit():
            raise UsageError(f"{name}={os.environ[name]}: write a whole number")
        return int(os.environ[name])
    hardware = machine.hardware()
    if axis == "devices":
        return max(128, int(4 * hardware.cores))
    # A rank that has imported JAX takes about half a gigabyte.
    return max(4, min(int(16 * hardware.cores), 2 * hardware.memory_gb)) * _allocated_nodes()
