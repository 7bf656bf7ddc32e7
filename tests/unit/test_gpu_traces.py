"""A GPU's trace, in the form that an H100 gave: each operation has a span on the host, and its kernels."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest
from jaxscale.measure.compiled.hlo import Module
from jaxscale.study.profile.operations import operations_in
from jaxscale.study.profile.spans import events_in
from jaxscale.worker.probes.frames import Spot
from jaxscale.worker.probes.recording import Window

HLO = """ENTRY %main (x: f32[8]) -> f32[8] {
  %x = f32[8]{0} parameter(0)
  %custom-call.1 = f32[8]{0} custom-call(%x), metadata={op_name="jit(f)/dot_general" source_file="a.py" source_line=1}
  ROOT %sine.2 = f32[8]{0} sine(%custom-call.1), metadata={op_name="jit(f)/sin" source_file="a.py" source_line=2}
}
"""
GPU, HOST = 1, 701


def host(name, start, end):
    return {"ph": "X", "pid": HOST, "name": name, "ts": start, "dur": end - start}


def kernel(operation, start, end):
    return host("a_kernel", start, end) | {"pid": GPU, "args": {"hlo_module": "jit_f", "hlo_op": operation}}


def operations_of(*events):
    names = {GPU: "/device:GPU:0", HOST: "/host:CPU"}
    processes = [{"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}} for pid, name in names.items()]
    Path("vm.trace.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": [*processes, *events]}).encode()))
    parts = [(events_in(Window(0.0, 1.0, ".")), 1.0)]
    return operations_in(parts, [Module("module_1.jit_f", "", HLO)], Spot("a.py", 9))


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
