from jaxscale import Cases, Family


class Diffrax(Family):
    """One solve per MPI rank, with default threading and with each rank bound to its share of the cores."""

    _prefix = "diffrax"
    ranks = (1, 2, 3, 4)
    cases = (
        Cases("workloads/rank_solves.py:robertson"),
        Cases("workloads/rank_solves.py:stiff"),
        Cases("workloads/rank_solves.py:vlasov"),
        Cases("workloads/rank_solves.py:stiff_placed", devices=(3,), ranks=(1, 3)),
        Cases("workloads/rank_solves_bound.py:robertson_bound"),
        Cases("workloads/rank_solves_bound.py:stiff_bound"),
        Cases("workloads/rank_solves_bound.py:vlasov_bound"),
    )
