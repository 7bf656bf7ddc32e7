"""Write out the files of a commit or of the working tree, with submodules and LFS content, in a folder of the cache."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from jaxscale.common.errors import Uninstallable
from jaxscale.environments.git import WORKING_TREE, GitError, git, listed_files

_LARGEST_COPY = 10e6  # bytes; data sets and checkpoints are linked instead
_NOT_THE_PROJECTS = re.compile(r"(^|/)(\.jaxscale/|__pycache__/|launches/[^/]+/[^/]+\.jsonl(\.gz)?$)")
_WHOLE = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "index.sparse", "submodule.recurse")
_POINTER = b"version https://git-lfs"
_SUBMODULE = re.compile(r"(?:^|\0)160000 commit (\w+)\t([^\0]+)")


def working_files(root: Path) -> Iterator[str]:
    """Those that git tracks or could, in submodules too."""
    for name in dict.fromkeys(listed_files(root, "--cached", "--others", "--exclude-standard")):
        if _is_a_repository(root / name):
            yield from (os.path.join(name, inner) for inner in working_files(root / name))
        elif not _NOT_THE_PROJECTS.search(name) and (os.path.isfile(root / name) or os.path.islink(root / name)):
            yield name


def export(root: Path, hash: str, tree: Path) -> None:
    try:
        if hash != WORKING_TREE:
            _check_out(root, hash, tree)
            return
        head = git(root, "rev-parse", "HEAD")
        _check_out(root, head, tree, with_submodules=False)  # a sparse working tree lacks some of its files
        for name in git(root, "diff-index", "--name-only", "--diff-filter=DT", "-z", head).split("\0")[:-1]:
            remove(place_in(tree, name))
    except GitError as error:
        raise Uninstallable(f"it cannot be checked out: {error}") from None
    for name in working_files(root):
        copy(root / name, place_in(tree, name))


def place_in(tree: Path, name: str) -> Path:
    """A path that is safe to write to. A commit may have a link to the user's own files where there is now a folder."""
    for folder in reversed(Path(name).parents[:-1]):
        if (tree / folder).is_symlink() or (tree / folder).is_file():
            (tree / folder).unlink()
    return tree / name


def copy(source: Path, target: Path) -> None:
    remove(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() or source.stat().st_size <= _LARGEST_COPY:
        shutil.copy2(source, target, follow_symlinks=False)
    else:
        target.symlink_to(source)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _check_out(root: Path, hash: str, tree: Path, *, with_submodules: bool = True) -> None:
    """The user's repository writes the files, so that its filters apply and a partial clone fetches what it lacks."""
    _borrow_history(root, hash, tree)
    options = [word for name in _WHOLE for word in ("-c", f"{name}=false")]
    if pointers := _never_downloaded(root):
        options += ["-c", f"lfs.fetchexclude={pointers}"]
    places = {"GIT_INDEX_FILE": str(tree / ".git/index"), "GIT_WORK_TREE": str(tree)}
    git(root, *options, "-c", "core.hooksPath=/dev/null", "read-tree", "--reset", "-u", hash, **places)
    for commit, name in _SUBMODULE.findall(git(root, "ls-tree", "-r", "-z", hash)) if with_submodules else ():
        if _is_a_repository(root / name):  # else the user has not checked it out either
            try:
                _check_out(root / name, commit, tree / name)
            except GitError as error:
                raise GitError(f"the submodule {name} at {commit[:12]}, which may need a fetch: {error}") from None


def _never_downloaded(root: Path) -> str:
    """The LFS files that the working tree has only as pointers, as a pattern. A plain run does without them too."""
    names = [name for name in listed_files(root, ":(attr:filter=lfs)") if os.path.isfile(root / name)]
    pointers = [name for name in names if _is_a_pointer(root / name)]
    return "*" if pointers and pointers == names else ",".join(f"/{name}" for name in pointers)


def _is_a_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_POINTER)) == _POINTER


def _borrow_history(root: Path, hash: str, tree: Path) -> None:
    """Make a repository with the user's objects and tags, from which many builds take their version."""
    theirs, own = root / git(root, "rev-parse", "--git-common-dir"), tree / ".git"
    tree.mkdir(parents=True, exist_ok=True)
    git(tree, "init", "--quiet", "--template=", f"--object-format={git(root, 'rev-parse', '--show-object-format')}")
    (own / "objects/info/alternates").write_text(str(theirs / "objects"))
    if (theirs / "shallow").exists():
        shutil.copy(theirs / "shallow", own)
    with contextlib.suppress(GitError):  # there are none
        (own / "packed-refs").write_text(git(root, "show-ref", "--tags") + "\n", errors="surrogateescape")
    git(tree, "-c", "core.hooksPath=/dev/null", "update-ref", "--no-deref", "HEAD", hash)


def _is_a_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git") and not folder.is_symlink()
