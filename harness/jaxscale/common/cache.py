"""jaxscale's cache, which may lie in a folder that the user keeps other things in."""

import os
from pathlib import Path

import platformdirs

_MARK = ".made-by-jaxscale"


def cache_folder() -> Path:
    return Path(os.environ.get("JAXSCALE_CACHE") or platformdirs.user_cache_dir("jaxscale")).expanduser().absolute()


def own_folder(name: str) -> Path:
    """A place in the part of the cache that holds nothing but what jaxscale can make again."""
    return cache_folder() / "jaxscale-made" / name


def private_folder() -> Path:
    """The folder for what only this user may read. Git ignores it, even if the cache is inside a project."""
    folder = cache_folder() / f"jaxscale-private-{os.getuid()}"
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def mark_as_ours(folder: Path) -> None:
    """Note that jaxscale has just made this folder, and so may delete it."""
    (folder / _MARK).touch()


def is_marked(folder: Path) -> bool:
    return os.path.isfile(folder / _MARK) and not folder.is_symlink()
