from jaxscale import Cases, Family


class SegmentSum(Family):
    """A sharded segment_sum, and the all-reduce inside it."""

    _prefix = "segment_sum"
    _hang_after = 1.5
    devices = (1, 2, 4, 8)
    cases = (
        Cases(
            "workloads/sharded_segment_sum.py:unsorted",
            params={"size": [2048, 2**21], "partitioning": ["compiler", "shard_map"]},
            scaling="split",
        ),
        Cases("workloads/sharded_segment_sum.py:all_reduce", params={"bytes_each": [2**20]}),
        Cases("workloads/sharded_segment_sum.py:unsynchronised_psum", devices=(2,)),
    )

    def track_bus_bandwidth(self, devices: int) -> object:
        """bytes / time x 2(n-1)/n. More is better; asv's + still marks the worse one."""
        moved = 2**20 * 2 * (devices - 1) / devices
        return self._samples(("all_reduce(bytes_each=1048576)", devices), lambda run_s: moved / run_s / 1e9)

    vars(track_bus_bandwidth).update(
        params=[[2, 4, 8]], param_names=["devices"], unit="GB/s", metric="run", is_rate=True
    )
