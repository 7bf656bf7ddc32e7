"""Say what one rank can see, for `jaxscale doctor`. It is sent as text, since a node may not see this file."""

import hashlib
import json
import os
import sys
from importlib import metadata

if __name__ == "__main__":
    from mpi4py import MPI

    installed = sorted(f"{found.metadata['Name']}=={found.version}" for found in metadata.distributions())
    seen = {
        "node": os.environ.get("SLURMD_NODENAME") or os.uname().nodename,
        "size": MPI.COMM_WORLD.size,
        "missing": [path for path in sys.argv[1:] if not os.path.exists(path)],
        "environment": hashlib.sha256(repr((sys.version, installed)).encode()).hexdigest(),
    }
    os.write(1, f"\nprobe {json.dumps(seen)}\n".encode())
