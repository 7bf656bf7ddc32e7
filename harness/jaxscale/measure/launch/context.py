"""Record where and with what a launch ran."""

import os
from collections import defaultdict

from msgspec.structs import replace

from jaxscale.common.privacy import tuning_variables
from jaxscale.environments import machine
from jaxscale.measure.launch.transcript import Event, Transcript
from jaxscale.model.cases import Case
from jaxscale.model.launches import Context, Placement


def context_of(case: Case, transcript: Transcript, started: int, round_number: int) -> Context:
    ranks = [rank for rank in transcript.ranks if "hello" in rank.latest]
    hellos = [rank.latest["hello"] for rank in ranks]
    nodes, hosts = (list(dict.fromkeys(hello[key] for hello in hellos)) for key in ("node", "host"))
    ready = (transcript.said("ready") or [{}])[0]
    hardware = machine.hardware()
    host_cores: tuple[float, ...] = (hardware.cores,)
    if case.launcher.kind == "srun" or any(hello["hostname"] != os.uname().nodename for hello in hellos):
        host_cores = tuple(_granted([hello for hello in hellos if hello["host"] == host]) for host in hosts)
        first = hellos[0]
        hardware = replace(hardware, cpu=first["cpu"], cores=_granted([first]), memory_gb=first["memory_gb"])
    if ready.get("platform", "cpu") != "cpu":
        hardware = replace(hardware, accelerator=ready["device_kind"])
    placements = []
    for rank, hello in zip(ranks, hellos, strict=True):
        seen = rank.latest.get("ready", hello)
        placements.append(
            Placement(
                _spans(seen["cpus"]), seen.get("threads", 0), nodes.index(hello["node"]), hosts.index(hello["host"])
            )
        )
    return Context(
        started=started,
        round=round_number,
        hardware=hardware,
        jax=ready.get("packages", {}).get("jax") or case.environment.jax,
        fingerprint=case.environment.fingerprint,
        released=case.environment.released,
        packages=ready.get("packages", {}),
        ambient=tuning_variables(os.environ),
        placements=tuple(placements),
        host_cores=host_cores,
        quota=hellos[0]["quota"],
        devices_seen=ready.get("devices"),
        own_xla_flags=ready.get("own_xla_flags", False),
        other_load=_other_load(transcript),
    )


def _granted(hellos: list[Event]) -> float:
    """The cores that the job has on one host."""
    return float(min(hellos[0]["host_cores"], sum({hello["node"]: hello["node_cores"] for hello in hellos}.values())))


def _other_load(transcript: Transcript) -> float:
    if not transcript.all_said("exit"):
        return 0.0
    by_host = defaultdict(list)
    for rank in transcript.ranks:
        by_host[rank.latest["hello"]["host"]].append(rank.latest["exit"])
    loads = [
        (max(end["host_busy_s"] for end in ends) - sum(end["cpu_s"] for end in ends)) / max(ends[0]["wall_s"], 0.5)
        for ends in by_host.values()
    ]
    return round(float(max(0.0, *loads)), 1)


def _spans(cpus: list[int]) -> str:
    starts = [cpu for cpu in cpus if cpu - 1 not in cpus]
    ends = [cpu for cpu in cpus if cpu + 1 not in cpus]
    return ",".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
