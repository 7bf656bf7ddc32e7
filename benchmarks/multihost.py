from jaxscale import Cases, Family


class Multihost(Family):
    """shard_map across real jax.distributed processes."""

    _prefix = "multihost"
    devices = (1, 2)
    ranks = (1, 2)
    cases = (
        Cases(
            "workloads/multihost_shard_map.py:last_element",
            params={"update": ["at_set", "where"], "mode": ["eager", "jit"]},
        ),
        Cases("workloads/multihost_shard_map.py:psum"),
    )
