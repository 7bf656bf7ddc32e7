"""The files of a user's folder, without those that tools keep there."""

import os
from collections.abc import Iterator
from pathlib import Path

Stamp = tuple[int, int]


def own_files(root: Path) -> Iterator[Path]:
    """Every file and folder below `root`, but for hidden folders, environments, and Python's and npm's own."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _belongs_to_a_tool(Path(folder, name))]
        yield from (Path(folder, name) for name in (*subfolders, *names))


def stamp(path: str | Path) -> Stamp | None:
    """Changes whenever the file does, or a folder's list of files. None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns


def _belongs_to_a_tool(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta"))
    is_named_so = folder.name.startswith(".") or folder.name in ("__pycache__", "node_modules")
    return is_environment or is_named_so or folder.suffix == ".egg-info"
