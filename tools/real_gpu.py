"""Hold plans, times and memory against plain runs on a real GPU: python -m tools.real_gpu PYTHON GPU

PYTHON is an interpreter whose JAX uses the GPU, and GPU is its name for `--compile-for`. It must be otherwise idle.
"""

import json
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

import jaxscale

from tools.workbench import ROOT

_MODELS = ROOT / "tools/models.py"
_PLAIN_RUN = """
import json, runpy, sys, time, jax
fn, args = runpy.run_path(sys.argv[1])["build"](sys.argv[2])
jax.block_until_ready(args)
compiled = fn.lower(*args).compile()
jax.block_until_ready(compiled(*args))
began = time.perf_counter()
for _ in range(20):
    jax.block_until_ready(compiled(*args))
run_s, plan = (time.perf_counter() - began) / 20, compiled.memory_analysis()
planned = plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes + plan.temp_size_in_bytes
print(json.dumps([planned, jax.devices()[0].memory_stats()["peak_bytes_in_use"], run_s]))
"""


class Truth(NamedTuple):
    planned: int
    peak: int
    run_s: float


def plain_run(python: str, model: str) -> Truth:
    """The second of two. It finds its programs in the cache, so its peak has none of autotuning's buffers."""
    with tempfile.TemporaryDirectory() as cache:
        variables = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        for _ in range(2):
            said = subprocess.check_output([python, "-c", _PLAIN_RUN, _MODELS, model], env=os.environ | variables)
    return Truth(*json.loads(said))


def compare(python: str, gpu: str) -> None:
    """Each ratio is jaxscale's figure over the plain one."""
    for plan in jaxscale.run(f"{_MODELS}:build", python=python, compile_for=gpu).cases:
        model = str(plan.params["model"])
        (run,) = jaxscale.run(f"{_MODELS}:build", python=python, platform="gpu", vary={"model": [model]}).cases
        truth = plain_run(python, model)
        print(
            f"{model}, jax {run.jax}, {run.accelerator}: "
            f"plan {(plan.device_memory or 0) / truth.planned:.3f} of {truth.planned / 1e9:.2f} GB, "
            f"its bound {(plan.most_device_memory or 0) / truth.peak:.3f} and "
            f"memory {(run.memory or 0) / truth.peak:.3f} of {truth.peak / 1e9:.2f} GB, "
            f"time {(run.run_s or 0) / truth.run_s:.3f} of {truth.run_s * 1e3:.2f} ms",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    compare(*sys.argv[1:])
