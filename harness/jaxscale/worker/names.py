"""What the name of a file or folder says about it."""

from __future__ import annotations

import re
from pathlib import Path


def module_name(path: Path) -> str:
    """The name under which a file or folder is imported, with the packages around it."""
    parts = [path.stem]
    for folder in path.parents:
        if not (folder / "__init__.py").is_file():
            break
        parts.insert(0, folder.name)
    return ".".join(parts)


def is_benchmark_folder(name: str) -> bool:
    return any(
        re.fullmatch(r"bench(es|marks?)?|tests?|perf(ormance)?|asv", word) for word in re.split(r"[_.-]", name.lower())
    )
