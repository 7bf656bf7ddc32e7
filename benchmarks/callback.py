from jaxscale import Cases, Family


class Callback(Family):
    """pure_callback under five nestings of vmap, pmap and shard_map."""

    _prefix = "callback"
    _hang_after = 1.5
    devices = (1, 2, 4, 8)
    scaling = "split"
    cases = (
        Cases(
            "workloads/callback_batching.py:nested",
            params={
                "nesting": ["vmap", "pmap", "vmap(pmap)", "pmap(vmap)", "shard_map"],
                "host": ["square", "scipy"],
                "method": ["sequential", "batched"],
            },
        ),
        Cases("workloads/callback_batching.py:large_rows", devices=(2,), scaling="each"),
    )
