import re
from pathlib import Path

from jaxscale import Cases, Family

_FILES = sorted(Path(__file__).with_name("workloads").glob("atlas_*.py"))


class Atlas(Family):
    """Common operations, each sharded as a user would, and compiled for more devices than a machine has."""

    _prefix = "atlas"
    _rehearsal = (("rows", 64), ("real", True))
    compile_only = True
    devices = (1, 8, 256)
    scaling = "split"
    cases = tuple(
        Cases(f"workloads/{file.name}:{name}")
        for file in _FILES
        for name in re.findall(r"^@primitive\ndef (\w+)", file.read_text(encoding="utf-8"), re.MULTILINE)
    )


class AtlasForH100(Atlas):
    """The same under XLA's GPU compiler, on the releases that can run it without a GPU."""

    compile_for = "h100"
