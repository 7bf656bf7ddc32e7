"""The same solves, with each rank bound to its share of the cores before anything starts a thread pool."""

import jaxscale

jaxscale.bind_rank()

from rank_solves import robertson as robertson_bound  # noqa: E402
from rank_solves import stiff as stiff_bound  # noqa: E402
from rank_solves import vlasov as vlasov_bound  # noqa: E402

__all__ = ["robertson_bound", "stiff_bound", "vlasov_bound"]
