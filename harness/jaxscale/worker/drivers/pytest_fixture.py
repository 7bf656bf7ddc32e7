"""What a test gets as its `benchmark` fixture: the interface of pytest-benchmark and pytest-codspeed."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

from jaxscale.worker.drivers.cases import Cases
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.faults import BadInput


class Fixtures:
    def __init__(self, cases: Cases) -> None:
        self._cases = cases

    @pytest.fixture
    def benchmark(self, request: Any) -> Benchmark:
        return Benchmark(self._cases, request.node.name)

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: Benchmark) -> Benchmark:
        return benchmark


class Benchmark:
    enabled, disabled = True, False

    def __init__(self, cases: Cases, name: str) -> None:
        self._cases = cases
        self.name = self.fullname = name
        self.group: str | None = None
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.pedantic(target, args, kwargs)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """`setup` and `teardown` go around every call. How many calls there are is the judge's to say."""
        if self._cases.timings:
            raise BadInput(f"{self.name} uses its benchmark fixture twice, which pytest-benchmark refuses too")
        in_use: list[tuple[Any, Any]] = []

        def tear_down() -> None:
            if teardown and in_use:
                teardown(*in_use[0][0], **in_use[0][1])

        def renew() -> tuple[Any, Any]:
            tear_down()
            made = setup() if setup else None
            in_use[:] = [(tuple(made[0]), dict(made[1] or {})) if made else (tuple(args), dict(kwargs or {}))]
            return in_use[0]

        call = TimedCall(lambda args, kwargs: target(*args, **kwargs), renew(), renew, consumes=bool(setup or teardown))
        result = self._cases.time(call)
        tear_down()
        assert self._cases.timings
        timings = self._cases.timings
        self.stats = Stats(timings.loop or timings.calls or [timings.first_call_s])
        return result


class Stats(dict[str, Any]):
    """For tests that go on to compute a rate: `stats["mean"]` and `stats.stats.mean` both work."""

    def __init__(self, times: list[float]) -> None:
        mean = statistics.fmean(times)
        super().__init__(min=min(times), max=max(times), mean=mean, median=statistics.median(times), ops=1 / mean)
        self.update(stddev=statistics.pstdev(times), rounds=len(times), iterations=1, total=sum(times), data=times)
        vars(self).update(self, stats=self)
