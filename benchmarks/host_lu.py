from jaxscale import Cases, Family


class HostLu(Family):
    """A dense solve by SciPy in a host callback on every MPI rank, with default threading and with bound ranks."""

    _prefix = "host_lu"
    ranks = (1, 2, 3, 4)
    cases = (Cases("workloads/host_solves.py:solve"), Cases("workloads/host_solves_bound.py:solve_bound"))
