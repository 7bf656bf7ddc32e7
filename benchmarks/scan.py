from jaxscale import Cases, Family


class Scan(Family):
    """A scan over the rows of a sharded array."""

    _prefix = "scan"
    devices = (1, 2, 4, 8)
    scaling = "split"
    cases = (
        Cases(
            "workloads/sharded_scan.py:row_sums",
            params={"size": [128, 2**20], "mode": ["eager", "jit"], "select": [False, True]},
        ),
    )
