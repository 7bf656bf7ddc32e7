"""`--devices`: how many devices each process has."""

from jaxscale.axes.counts import Count
from jaxscale.environments import machine
from jaxscale.judge.answers import difference
from jaxscale.model.launches import Answer, Launch


class Devices(Count):
    if_unused = "the program never uses a JAX device"

    def observed(self, launch: Launch) -> str | None:
        return str(launch.context.devices_seen) if launch.context.devices_seen else None

    def check_limit(self, count: int) -> None:
        self.refuse_over(count, max(128, int(4 * machine.hardware().cores)))

    def keeps_answer(self, baseline: Answer, other: Answer) -> bool:
        """The same inputs should give the same outputs, unless those grow with the count."""
        same_shapes = [array.shape for array in baseline.outputs] == [array.shape for array in other.outputs]
        return same_shapes and bool(baseline.inputs) and not difference(baseline.inputs, other.inputs, 0)


DEVICES = Devices("devices")
