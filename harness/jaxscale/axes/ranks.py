"""`--ranks`: how many MPI ranks there are in all."""

from jaxscale.axes.counts import Count
from jaxscale.axes.nodes import allocated_nodes
from jaxscale.environments import machine
from jaxscale.model.launches import Launch


class Ranks(Count):
    def observed(self, launch: Launch) -> str:
        return str(len(launch.context.placements))

    def check_limit(self, count: int) -> None:
        hardware = machine.hardware()
        # A rank that has imported JAX takes about half a gigabyte.
        self.refuse_over(count, max(4, min(int(16 * hardware.cores), 2 * hardware.memory_gb)) * allocated_nodes())


RANKS = Ranks("ranks")
