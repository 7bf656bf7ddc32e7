"""Show each rank only its own accelerators: the first N of its node for the first rank, the next N for the second."""

from __future__ import annotations

import os

from jaxscale.bind import local_rank_and_count

_TPU_BOUNDS = {1: "1,1,1", 2: "1,2,1", 4: "2,2,1", 8: "2,4,1"}


def visible_devices(platform: str, count: int) -> dict[str, str]:
    if platform == "cpu":
        return {}
    first = local_rank_and_count()[0] * count

    def mine(name: str) -> dict[str, str]:
        granted = os.environ[name].split(",") if name in os.environ else [str(n) for n in range(first + count)]
        return {name: ",".join(granted[first : first + count])}

    if platform == "gpu":
        return mine("ROCR_VISIBLE_DEVICES" if "rocm" in os.environ.get("JAX_PLATFORMS", "") else "CUDA_VISIBLE_DEVICES")
    bounds = {"TPU_CHIPS_PER_PROCESS_BOUNDS": _TPU_BOUNDS.get(count, f"1,{count},1"), "TPU_PROCESS_BOUNDS": "1,1,1"}
    return {**mine("TPU_VISIBLE_CHIPS"), **bounds}
