"""The script that a launcher starts once per rank: `python start.py JOB_FOLDER`."""

import importlib.util
import os
import sys


def load_package() -> None:
    """Make jaxscale importable without putting the controller's other packages on the path."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec = importlib.util.spec_from_file_location("jaxscale", os.path.join(package, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules["jaxscale"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["jaxscale"])


if __name__ == "__main__":
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    load_package()
    from jaxscale.worker.rank import run_rank

    run_rank(sys.argv[1])
