"""Profile one rank: a thread samples Python's stacks, and keeps XLA's trace and the memory under watch."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

from jaxscale.worker.channel import Channel
from jaxscale.worker.collector import without_collections
from jaxscale.worker.probes import frames, usage
from jaxscale.worker.probes.compilations import Compilations
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.holdings import Holdings
from jaxscale.worker.probes.recording import Activity, Leak, Recording, Stretch
from jaxscale.worker.probes.tracing import Tracer
from jaxscale.worker.protocol import Profiling

_SAMPLE_EVERY_S = 0.002
_LOOK_EVERY_S = 0.02
_STALL_S = 0.1
# Otherwise the sampler gets its turn mostly when Python lets go of the GIL, and sees only native code.
_SWITCH_INTERVAL_S = 2e-5
_WAITING_MODULES = ("threading.py", "queue.py")
SAMPLED = "sampled"
STARTING_DEVICES = "starting the devices"


class Sectioned:
    """Knows which section of a launch is under way."""

    section = ""
    sampled_sections = 0

    @contextlib.contextmanager
    def inside(self, section: str) -> Iterator[None]:
        self.section = section
        self.sampled_sections += section == SAMPLED
        try:
            yield
        finally:
            self.section = ""


class Profiler(Sectioned):
    """Samples count only in the section that is named SAMPLED."""

    def __init__(self, channel: Channel, orders: Profiling) -> None:
        self._path, self._orders = os.path.join(orders.folder, f"{channel.rank}.profile"), orders
        self.home = Spot(channel.job.path, 1)
        self.leaks: list[Leak] | None = None
        self.outputs: list[Spot | None] = []
        self._activities: dict[Activity, int] = {}
        self._stretches: list[Stretch] = []
        self._compilations, self._holdings = Compilations(), Holdings()
        self._tracer = Tracer(f"{self._path}-traces", orders.dense_windows)
        self._main, self._began, self._jax_began = threading.get_ident(), time.perf_counter(), 0.0
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        self._thread.start()

    def hear(self, event: str, seconds: float, name: str) -> None:
        with contextlib.suppress(Exception):  # arguments can be any objects, and the program must go on
            self._compilations.hear(event, seconds, name, self.section)

    def finish(self) -> None:
        self._ending.set()
        self._thread.join()

    def _watch(self) -> None:
        last, next_look, previous, was_writing = time.perf_counter(), 0.0, -1, False
        while not self._ending.wait(_SAMPLE_EVERY_S) and last - self._began < self._orders.limit_s:
            is_sampled, now = self.section == SAMPLED, time.perf_counter()
            # Before Python 3.12, a collection while another thread's frames are read lets that thread free them.
            with without_collections():
                index = self._activities.setdefault(self._activity(), len(self._activities))
            # Older releases keep the GIL while they write a trace, so the program has stood still.
            if is_sampled and not (was_writing and now - last > _STALL_S):
                goes_on = self._stretches and self._stretches[-1].activity == index and self._stretches[-1].end == last
                self._stretches.append(Stretch(self._stretches.pop().start if goes_on else last, now, index))
            if was_writing:
                self._holdings.pass_over_a_change()
            else:
                self._holdings.see_resident(index, index == previous)
            last, previous = now, index
            if now >= next_look and usage.local_devices():
                self._jax_began = self._jax_began or now
                self._holdings.see_arrays()
                next_look = now + max(_LOOK_EVERY_S, 20 * (time.perf_counter() - now))
            was_writing = bool(self._jax_began and is_sampled and self._keep_tracing(now)) or self._tracer.is_writing
        self._write()

    def _keep_tracing(self, now: float) -> bool:
        """Whether a window had to end."""
        self._tracer.start()
        if is_full := self._tracer.is_full(now):
            self._tracer.stop(self._orders.pause_s)
        return is_full

    def _activity(self) -> Activity:
        """That of the main thread, unless it waits for a callback or for another thread."""
        threads: dict[int, Any] = sys._current_frames()
        main = threads.pop(self._main)
        del threads[threading.get_ident()]
        main_waits = main.f_code.co_filename.endswith(_WAITING_MODULES)
        for frame in (*threads.values(), main):
            if activity := _in_a_callback(frame):
                return activity
        for frame in threads.values() if main_waits else ():
            spot, called = frames.innermost(frame)
            if spot and not frame.f_code.co_filename.endswith(_WAITING_MODULES):
                return Activity(spot, _name_of(called))
        spot, called = frames.innermost(main)
        return Activity(spot, STARTING_DEVICES if _starts_devices(main) else _name_of(called))

    def _write(self) -> None:
        self._tracer.finish()
        activities = list(self._activities)
        leaks, compilations = self.leaks, list(self._compilations.seen)
        if leaks is None:
            leaks = self._holdings.leaks(activities, self._jax_began or self._began, compilations)
        recording = Recording(
            self.home,
            self._ending.is_set(),
            activities,
            self._stretches,
            self._tracer.windows,
            compilations,
            self._holdings.at_peak(activities),
            leaks,
            self.outputs,
            max(self.sampled_sections, 1),
        )
        with open(f"{self._path}.draft", "w") as file:
            json.dump(recording, file)
        os.replace(f"{self._path}.draft", self._path)


def _in_a_callback(innermost: FrameType) -> Activity | None:
    """If compiled code has called Python on this stack: the user's line, or JAX's work around the user's function."""
    frame: FrameType | None = innermost
    has_own = False
    while frame and not (frame.f_code.co_name.endswith("callback_impl") and "/jax/_src/" in frame.f_code.co_filename):
        has_own, frame = has_own or frames.is_own(frame.f_code.co_filename), frame.f_back
    if frame is None:
        return None
    if has_own:
        spot, called = frames.innermost(innermost)
        return Activity(spot, _name_of(called), is_a_callback=True)
    callback = frame.f_locals.get("callback")
    spot = frames.definition_of(getattr(callback, "callback_func", callback))
    return spot and Activity(spot, frame.f_code.co_name.removesuffix("_impl"), is_a_callback=True)


def _starts_devices(frame: FrameType | None) -> bool:
    """The first line that needs a device waits for this, which takes a second on a GPU."""
    while frame and not (frame.f_code.co_name == "backends" and frame.f_code.co_filename.endswith("xla_bridge.py")):
        frame = frame.f_back
    return frame is not None


def _name_of(called: FrameType | None) -> str:
    """Empty for native code, which has no frame."""
    if called is None:
        return ""
    module = str(called.f_globals.get("__name__"))
    if module.startswith(("importlib", "_frozen_importlib")) or module.endswith("probes.hooks"):
        return "import"
    return "" if module.startswith("jaxscale.") else f"{module.partition('.')[0]}.{called.f_code.co_name}"
