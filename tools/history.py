"""Measure the core profile of the suite: python -m tools.history RELEASES, as in 0.4.13..latest or 0.12.1,0.12.2

Each stretch of releases is one `asv run`, and begins where the last one ended, so every release alternates with the
one before it. The machine must be otherwise idle.
"""

import subprocess
import sys
import time

from jaxscale.environments.inventory import build_ahead
from jaxscale.environments.select import select

from tools.workbench import CURRENT, ROOT

# Every family, at the counts where its known findings show.
CORE_PROFILE = [
    r"Callback.track_run.*(=(vmap|pmap|pmap\(vmap\)|shard_map),host=square|large_rows).*, 2\)",
    r"SegmentSum.track_run.*(unsorted.*, 1|unsynchronised_psum.*, 2)\)",
    r"Scan.track_run.*(mode=jit.*, 1|size=1048576,mode=jit,select=False.*, 8)\)",
    r"Multihost.track_run.*(mode=jit|psum).*, 2, 2\)",
    r"Collectives.track_latency.*'2 devices'",
    r"Diffrax.track_run.*('robertson', 1, 2|'stiff', 1, [12])\)",
    r"HostLu.track_run.*'solve', 2\)",
]
# Six releases at two counts are as many sides as can be alive together.
RELEASES_IN_A_STRETCH = 6
LAUNCHES = "4,4,0"


def measure(spec: str) -> None:
    build_ahead(spec, [], "cpu")
    releases, began = [release.version for release in select(spec)], time.monotonic()
    benchmarks = [word for pattern in CORE_PROFILE for word in ("-b", pattern)]
    for first in range(0, max(len(releases) - 1, 1), RELEASES_IN_A_STRETCH - 1):
        stretch = ",".join(releases[first : first + RELEASES_IN_A_STRETCH])
        command = [str(CURRENT / "asv"), "run", stretch, "-a", f"repeat={LAUNCHES}", *benchmarks]
        subprocess.run(command, cwd=ROOT, check=True)
        print(f"measured {stretch}; {(time.monotonic() - began) / 60:.1f} minutes so far", flush=True)


if __name__ == "__main__":
    measure(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
