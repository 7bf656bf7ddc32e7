"""A GPU's trace, in the form that an H100 gave: each operation has a span on the host, and its kernels."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest
from jaxscale.measure.compiled.hlo import Module
from jaxscale.study.profile.operations import operations_in
from jaxscale.study.profile.ranks import RankProfile
from jaxscale.study.profile.spans import events_in
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.recording import Activity, Recording, Stretch, Window

HLO = """ENTRY %main (x: f32[8]) -> f32[8] {
  %x = f32[8]{0} parameter(0)
  %custom-call.1 = f32[8]{0} custom-call(%x), metadata={op_name="jit(f)/dot_general" source_file="a.py" source_line=1}
  ROOT %sine.2 = f32[8]{0} sine(%custom-call.1), metadata={op_name="jit(f)/sin" source_file="a.py" source_line=2}
}
"""
MODULES = [Module("module_1.jit_f", "", HLO)]
GPU, HOST = 1, 701


def host(name, start, end):
    return {"ph": "X", "pid": HOST, "name": name, "ts": start, "dur": end - start}


def kernel(operation, start, end):
    return host("a_kernel", start, end) | {"pid": GPU, "args": {"hlo_module": "jit_f", "hlo_op": operation}}


def write_trace(*events):
    names = {GPU: "/device:GPU:0", HOST: "/host:CPU"}
    processes = [{"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}} for pid, name in names.items()]
    Path("vm.trace.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": [*processes, *events]}).encode()))


def operations_of(*events):
    write_trace(*events)
    parts = [(events_in(Window(0.0, 1.0, ".")), 1.0)]
    return operations_in(parts, MODULES, Spot("a.py", 9))


def micros_by_line(operations):
    lines = Counter()
    for cost in operations.costs:
        lines[cost.spot.line] += cost.amount * 1e6
    return dict(lines)


def test_starting_an_operation_costs_nothing_while_the_gpu_is_busy():
    operations = operations_of(
        host("custom-call.1", 0, 100),
        kernel("custom-call.1", 100, 1100),
        host("sine.2", 100, 700),
        kernel("sine.2", 1100, 1200),
    )
    assert micros_by_line(operations) == pytest.approx({1: 1100, 2: 100})
    assert operations.busy_s == pytest.approx(1200e-6)
    assert not any(cost.is_brief for cost in operations.costs)


def test_a_brief_kernel_is_charged_for_its_start():
    operations = operations_of(
        host("[0] GpuExecutable::ExecuteThunks", 0, 40), host("sine.2", 10, 30), kernel("sine.2", 30, 32)
    )
    assert micros_by_line(operations) == pytest.approx({2: 22})
    assert operations.busy_s == pytest.approx(40e-6)
    assert all(cost.is_brief for cost in operations.costs)


def test_the_profilers_own_time_is_taken_from_the_host_and_not_from_the_kernels():
    write_trace(kernel("sine.2", 0, 900_000))
    waits, windows = Activity(None, ""), [Window(0.0, 2.0, ".")]
    recording = Recording(Spot("a.py", 9), True, [waits], [Stretch(0.0, 2.0, 0)], windows, [], [], [], [], calls=10)
    rank = RankProfile(recording, [], MODULES)
    seconds = {cost.op: cost.amount for cost in rank.scaled_to(rank.running, 0.1)}
    assert seconds == pytest.approx({"sin": 0.09, "dispatch": 0.01})
