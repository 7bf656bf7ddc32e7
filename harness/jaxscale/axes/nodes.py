"""`--nodes`: over how many nodes of a Slurm allocation the ranks are spread."""

import os
import shutil
from collections.abc import Sequence

from jaxscale.axes.counts import Count
from jaxscale.common.errors import UsageError
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Launch


class Nodes(Count):
    def observed(self, launch: Launch) -> str:
        return str(len({placement.node for placement in launch.context.placements}))

    def check_limit(self, count: int) -> None:
        if count > allocated_nodes():
            raise UsageError(
                f"--nodes {count}: there is only {allocated_nodes()}; ask Slurm for more with salloc or sbatch -N"
            )

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        """One node is the default even in the suite, whose other counts have several."""
        return [] if [case.nodes for case in cases] == [1] else super().published_arguments(cases)


def allocated_nodes() -> int:
    return int(os.environ.get("SLURM_JOB_NUM_NODES", "1")) if shutil.which("srun") else 1


NODES = Nodes("nodes")
