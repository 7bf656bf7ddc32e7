"""What a target names: workloads, each with its parameters and the counts at which it runs by default."""

from msgspec import Struct

from jaxscale.model.cases import Params, Workload


class Subject(Struct, frozen=True):
    workload: Workload
    params: Params = ()
    devices: tuple[int, ...] = (1,)
    ranks: tuple[int, ...] = (1,)
