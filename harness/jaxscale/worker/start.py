"""The script that a launcher starts once per rank: `python start.py JOB_FOLDER`."""

import importlib.util
import os
import sys


def write_bytecode_whole() -> None:
    """Python can keep bytecode that a full disk has cut short, and every later import of it fails."""

    def write(path: str, data: bytes, mode: int = 0o666) -> None:
        draft = f"{path}.{os.uname().nodename}.{os.getpid()}.{id(data)}"
        try:
            with open(draft, "wb") as file:
                file.write(data)
            os.replace(draft, path)
        except OSError:
            os.unlink(draft)
            raise

    vars(importlib.import_module("importlib._bootstrap_external"))["_write_atomic"] = write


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
    if not os.path.isdir(sys.argv[1]):
        sys.exit(f"jaxscale: host {os.uname().nodename} cannot see {sys.argv[1]}")
    write_bytecode_whole()
    load_package()
    from jaxscale.worker.settings import restart_with_them

    if len(sys.argv) == 2:
        restart_with_them(sys.argv[1])
    from jaxscale.worker.rank import resume_rank, run_rank

    if len(sys.argv) == 2:
        run_rank(sys.argv[1])
    else:
        resume_rank(sys.argv[1], sys.argv[2])
