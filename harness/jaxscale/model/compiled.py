"""The compiler's plan for each device. Field names are stored, and are the JSON that `--json` prints, so they stay."""

from typing import Literal

from msgspec import Struct

Sharding = Literal["splits", "splits with traffic", "replicated"]


class Collective(Struct, frozen=True):
    """The exchanges of one kind and size that one line asks for. `bytes` is what a device holds after each."""

    kind: str
    bytes: int
    times: int | None  # over all trips of the loops around it, or None if those are not known
    file: str | None
    line: int | None


class Share(Struct, frozen=True, array_like=True):
    """What would fall to one device if every operation were split as finely as the user has split its inputs."""

    work: int  # roughly, in flops
    arguments_and_outputs: int
    values: int  # the bytes of everything that is computed, which says how the temporaries should shrink


class MemoryParts(Struct, frozen=True):
    """They add up to a device's memory."""

    arguments: int
    outputs: int  # without those that take a donated argument's place
    temporaries: int


class Buffer(Struct, frozen=True):
    """An array on one device, or a library's call that makes one. Its sizes are in the order of its layout."""

    what: str  # the operation, an argument's path, or the library's routine
    array: str
    bytes: int
    file: str | None
    line: int | None


class Whole(Struct, frozen=True):
    """Large arrays from one line that stay whole, or in fewer pieces than the work around them."""

    what: str  # the largest one's path among the arguments, or else its shape
    count: int
    bytes: int  # on each device
    excess: int  # the part of those that splitting would free
    file: str | None
    line: int | None


class Unplanned(Struct, frozen=True):
    """The most that a real GPU is expected to take beyond its plan."""

    bytes: int
    mostly_for: str


class Compiled(Struct, frozen=True, omit_defaults=True):
    """What one device would compute, hold and exchange in one call. A figure that XLA does not give is None."""

    flops: float | None = None
    device_memory: int | None = None
    temporaries: int = 0  # the part of that memory that is neither argument nor output
    scratch: int = 0  # the part of those that a library's routine asks for, whatever the size of its arrays
    largest_buffer: int = 0  # noted only where XLA gives no memory, of which it is a lower bound
    collectives: tuple[Collective, ...] = ()
    trips: tuple[int | None, ...] = ()  # of each loop
    custom_calls: int = 0  # whose work they do not count at all
    uncounted: float = 0  # what stands for that work: the elements that they make, and one trip's flops of open loops
    whole_bytes: int = 0  # of the arguments and outputs, over all devices
    share: Share | None = None  # None if the program is for a single device
    counts_trips: bool = False  # older results count a loop's flops once, and a 16-bit collective as 32 on the CPU
    digest: str = ""  # of its instructions
    memory_parts: MemoryParts | None = None
    unplanned: Unplanned | None = None
    limit: int | None = None
    limit_source: str = ""  # in words
    buffers: tuple[Buffer, ...] = ()  # the largest
    library_calls: tuple[Buffer, ...] = ()
    whole: tuple[Whole, ...] = ()

    @property
    def most_memory(self) -> int | None:
        return self.device_memory and self.device_memory + (self.unplanned.bytes if self.unplanned else 0)

    @property
    def waste(self) -> int:
        return sum(one.excess for one in self.whole)

    @property
    def traffic(self) -> int:
        return sum(one.bytes * (1 if one.times is None else one.times) for one in self.collectives)

    @property
    def traffic_is_a_bound(self) -> bool:
        return any(one.times is None for one in self.collectives)
