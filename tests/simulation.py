"""A simulated machine behind the real scheduler: it answers each launch from a model, with recorded noise."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from jaxscale.axes import JAX, RANKS
from jaxscale.axes.grid import cross
from jaxscale.measure.launch.party import PartyReport
from jaxscale.measure.sweep import Sweeper
from jaxscale.model.cases import Case, Workload
from jaxscale.model.environments import Environment, Recipe
from jaxscale.model.launches import Failure
from jaxscale.model.request import Request
from jaxscale.store.runs import Recorder, Run
from jaxscale.study.study import Study
from jaxscale.worker.phases import Phase
from msgspec.structs import replace

from support import HARDWARE, NOISE, record

OLDER, NEWER = "0.5.0", "0.6.0"


def release(version):
    return Environment(version, Path(version), version, "f", Path(), (), Recipe(version))


def plan_of(ranks=(1,), releases=(OLDER,), workload=None, params=()):
    start = Case(workload or Workload("app.py:build", Path("app.py"), "v1", "call", "build"), release(OLDER), params)
    return cross(start, {RANKS: ranks, JAX: [release(one) for one in releases]}, lambda case: case)


@dataclass
class Machine:
    """Each rank needs `busy_cores` for `seconds`, and they share the cores. `planted` multiplies some cases' times."""

    cores: int = 2
    busy_cores: float = 1
    seconds: float = 0.1
    compile_s: float = 0.0
    planted: dict = field(default_factory=dict)  # by ranks or by release
    noise: int | None = None  # a seed that chooses a stretch of the recorded launches
    obeys_cuts: bool = True
    interleaves: bool = False
    cost: object = None  # a function of a case, which multiplies its time
    alter: object = None  # a function of a launch, which gives the launch to record in its place

    def __post_init__(self):
        self._stretches = {}
        self.spent_s = 0.0
        self.launched = Counter()

    def _noise(self, case):
        """Each workload replays a stretch of its own, so that many of them do not meet the same few launches again."""
        if case.workload not in self._stretches:
            seed = (self.noise or 0) + 61 * len(self._stretches)
            times = [1.0] if self.noise is None else NOISE[seed % len(NOISE)]
            start = seed + seed // 60 * 7 * bool(self._stretches)
            factors = itertools.cycle([one / median(times) for one in times])
            self._stretches[case.workload] = itertools.islice(factors, start % len(times), None)
        return next(self._stretches[case.workload])

    def fair_seconds(self, ranks):
        return self.seconds * max(1, ranks * min(self.busy_cores, self.cores) / self.cores)

    def launch(self, cases, keep, orders):
        keep([self._record(*cases, orders, self._noise(cases[0]), [])])

    def launch_together(self, groups, keep, orders, known_to_fit):
        """The machine's drift falls on all sides alike, and a tenth of it, in the log, is each side's own."""
        drift, ended = self._noise(groups[0][0]), []
        for (case,) in groups:
            launch = self._record(case, orders, drift * self._noise(case) ** 0.1, ended)
            bursts = (launch.run_s,) if launch.outcome == "ok" else ()
            ended.append(replace(launch, bursts=bursts, context=replace(launch.context, party=1)))
        for launch in ended:
            keep([launch])
        return PartyReport(None, [])

    def why_not_interleaved(self, case):
        return None if self.interleaves else "it is told so"

    def _record(self, case, orders, factor, beside):
        case = case.id
        cut = orders.cut(case, beside) if self.obeys_cuts else None
        run_s = self.fair_seconds(case.ranks) * self.planted.get(case.ranks, 1) * factor
        run_s *= self.planted.get(case.environment, 1) * (self.cost(case) if self.cost else 1)
        first_s, cpu_s = self.compile_s + run_s, run_s * min(self.busy_cores, self.cores / case.ranks)
        fields = {"first_call_s": first_s, "cpu_s": cpu_s, "wall_s": 1 + first_s + run_s, "memory": 10**8}
        stopped = {"outcome": "timeout", "cut_short": True}
        if cut and first_s > cut.first_call_s:
            run_s, first_s = cut.first_call_s - self.compile_s, cut.first_call_s
            fields = {
                "first_call_s": first_s,
                "wall_s": 1 + first_s,
                "failure": Failure("", Phase.FIRST_CALL),
                **stopped,
            }
        elif cut and run_s > cut.run_s:
            run_s, failure = cut.run_s, Failure("", Phase.TIMED_CALLS)
            fields = {"first_call_s": first_s, "wall_s": 1 + first_s + run_s, "failure": failure, **stopped}
        self.spent_s += fields["wall_s"]
        hardware = replace(HARDWARE, cores=float(self.cores))
        launch = record(case, orders.round, run_s, hardware=hardware, compile_s=self.compile_s, **fields)
        self.launched[case] += 1
        return self.alter(launch) if self.alter else launch

    def study(self, plan, results=None, **request):
        return Study(Sweeper(Recorder(results, Run.new("run"), "key"), machine=self), plan, Request(**request))

    def run(self, plan, results=None, **request):
        return self.study(plan, results, **request).carry_out(Study.ask_all)


def failing(launch, outcome):
    return record(launch.case, launch.context.round, outcome=outcome)


def verdict_on(result, metric="run"):
    (verdict,) = (one for one in result.verdicts if one.metric == metric)
    return verdict
