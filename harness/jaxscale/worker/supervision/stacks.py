"""Read the Python stacks that faulthandler writes."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxscale.worker.probes.frames import is_own


class Frame(NamedTuple):
    file: str
    line: str
    function: str

    @property
    def in_jax(self) -> bool:
        return bool(re.search(r"/jax/(_src|experimental)/|-packages/jaxlib/", self.file))

    @property
    def in_standard_library(self) -> bool:
        return self.file.startswith("<frozen") or bool(
            re.search(r"/lib(64)?/python3\.\d+t?/(?!.*-packages/)", self.file)
        )

    @property
    def in_worker(self) -> bool:
        return "/jaxscale/worker/" in self.file

    def __str__(self) -> str:
        return f'File "{self.file}", line {self.line} in {self.function}'


def parse(dump: str) -> dict[int, list[Frame]]:
    """Each thread's frames, innermost first, by its Python identifier."""
    threads: dict[int, list[Frame]] = {}
    for identifier, body in re.findall(r"hread (0x[0-9a-f]+).*\n((?:  .*\n?)*)", dump):
        frames = [Frame(*found) for found in re.findall(r'File "(.*)", line (\S+) in (.*)', body)]
        if frames:
            threads[int(identifier, 16)] = frames
    return threads


def is_main(frames: list[Frame]) -> bool:
    return frames[-1].in_worker


def waiting_frame(dump: str) -> str:
    innermost = next(iter(parse(dump).values()), [""])[0]
    return str(own_frame(dump) or innermost)


def own_frame(dump: str) -> Frame | None:
    """The innermost frame of the user's own code: in a traceback, else in a callback, else in the main thread."""
    raised = [Frame(*found) for found in re.findall(r'File "(.*)", line (\d+), in (.*)', dump)]
    threads = sorted(
        parse(dump).values(), key=lambda frames: (is_main(frames) or not frames[-1].in_jax, not is_main(frames))
    )
    return next((frame for frames in (raised[::-1], *threads) for frame in frames if is_own(frame.file)), None)
