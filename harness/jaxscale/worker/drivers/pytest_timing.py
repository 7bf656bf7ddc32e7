"""Take over the timing of pytest-benchmark's and pytest-codspeed's fixtures, and leave the rest of them as it is."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxscale.worker.drivers.cases import Cases
from jaxscale.worker.drivers.timed_call import TimedCall
from jaxscale.worker.faults import BadInput


class Timing:
    """The judge says how many calls to make, unless a test can only stand those that its `pedantic` names."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self.keeps_to_its_rounds = False
        self.has_overruled_rounds = False

    def take_over(self, plugins: Any) -> None:
        """Neither plugin has a hook for this, so their methods that do the timing are replaced."""

        def raw(fixture: Any, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            return self._with_stats(fixture, self.call(function_to_benchmark, args, kwargs))

        if plugins.has_plugin("benchmark"):
            theirs = importlib.import_module("pytest_benchmark.fixture").BenchmarkFixture
            theirs._raw = raw
            theirs._raw_pedantic = lambda fixture, *a, **k: self._with_stats(fixture, self._pedantic(*a, **k))
        if plugins.has_plugin("codspeed"):
            theirs = importlib.import_module("pytest_codspeed.plugin").BenchmarkFixture
            theirs.__call__ = lambda _, target, *args, **kwargs: self.call(target, args, kwargs)
            theirs.pedantic = lambda _, *args, **kwargs: self._pedantic(*args, **kwargs)

    def call(self, target: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self._time(_Rounds(target, args, kwargs), calls=None)

    def _pedantic(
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
        # One call without a set-up is how a test times what happens only once, such as compiling.
        is_once = (rounds, warmup_rounds, iterations, setup) == (1, 0, 1, None)
        is_exact = is_once or self.keeps_to_its_rounds
        self.has_overruled_rounds = not is_exact
        calls = (warmup_rounds * iterations, rounds * iterations) if is_exact else None
        return self._time(_Rounds(target, args, kwargs or {}, setup, teardown), calls)

    def _time(self, rounds: _Rounds, calls: tuple[int, int] | None) -> Any:
        """`calls` are those to warm up and those to time."""
        if self._cases.timings:
            raise BadInput("a test uses its benchmark fixture twice, which its own runner refuses too")
        call = TimedCall(rounds.call, rounds.renew(), rounds.renew, consumes=rounds.has_set_up)
        result = self._cases.time(call, only_once=calls is not None)
        if calls and (timings := self._cases.timings):
            times = [timings.first_call_s]
            for _ in range(sum(calls) - 1):
                seconds, result = call.again(call.next_args())
                times.append(seconds)
            self._cases.timings = timings._replace(calls=times[calls[0] :], calls_per_burst=calls[1])
        rounds.tear_down()
        return result

    def _with_stats(self, fixture: Any, result: Any) -> Any:
        """A test may go on to compute a rate from them. The session is not to report or save them."""
        timings = self._cases.timings
        assert timings
        fixture._add_stats = lambda stats: None
        stats = fixture._make_stats(1)
        for seconds in timings.loop or timings.calls or [timings.first_call_s]:
            stats.update(seconds)
        return result


class _Rounds:
    """A target with its arguments, and the `setup` and `teardown` that go around every call."""

    def __init__(
        self,
        target: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
    ) -> None:
        self._given, self._setup, self._teardown = (args, kwargs), setup, teardown
        self._in_use: tuple[Any, Any] | None = None
        self.call = lambda args, kwargs: target(*args, **kwargs)
        self.has_set_up = bool(setup or teardown)

    def renew(self) -> tuple[Any, Any]:
        self.tear_down()
        args, kwargs = (self._setup and self._setup()) or self._given
        self._in_use = tuple(args), dict(kwargs or {})
        return self._in_use

    def tear_down(self) -> None:
        if self._teardown and self._in_use:
            self._teardown(*self._in_use[0], **self._in_use[1])
