"""The controller's own cost as ranks grow: python -m tools.many_ranks, as root. It starts eight test hosts."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jaxscale

from tools.workbench import ROOT


def measure(ranks: int) -> None:
    began, before = time.monotonic(), time.process_time()
    (case,) = jaxscale.run("trivial.py", jax="latest", ranks=[ranks], nodes=[8]).cases
    wall_s, cpu_s = (time.monotonic() - began) / case.launches, (time.process_time() - before) / case.launches
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{ranks} ranks: {case.outcome}; {wall_s:.1f} s a launch; the controller {cpu_s:.2f} s, {peak:.0f} MB")


def on_test_hosts() -> None:
    hosts = ROOT / "tools/hosts.sh"
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        Path(folder, "trivial.py").write_text("from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\n")
        subprocess.run([hosts, "start", folder, "8"], check=True)
        try:
            for ranks in ("8", "16", "32", "64"):
                salloc = [str(hosts), "on", folder, "login", "salloc", "--quiet", "--exclusive", "--nodes=8"]
                command = [*salloc, sys.executable, "-m", "tools.many_ranks", ranks]
                subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
        finally:
            subprocess.run([hosts, "stop", folder], check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        on_test_hosts()
