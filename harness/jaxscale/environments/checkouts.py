"""Copy the user's project at a commit into the cache, and install its wheel there if it builds one."""

import contextlib
import re
import shutil
from pathlib import Path

from jaxscale.common.cache import own_folder
from jaxscale.common.privacy import digest, scrub
from jaxscale.common.progress import detail
from jaxscale.common.trees import stamp
from jaxscale.environments.existing import run_python
from jaxscale.environments.git import WORKING_TREE, GitError, Repository, git
from jaxscale.environments.lock import building
from jaxscale.environments.scratch import scratch_folder
from jaxscale.environments.sites import install, requirements_of
from jaxscale.model.environments import Checkout, Commit, Environment, Revision

_LARGEST_COPY = 10e6  # bytes; data sets and checkpoints are linked instead
_COMPILE = "import compileall, sys; compileall.compile_dir(sys.argv[1], quiet=2)"
_RESULTS = ".jaxscale/"
_LAUNCHES = re.compile(r"(^|/)launches/[^/]+/[^/]+\.jsonl$")


def project_folder(repository: Repository) -> Path:
    """The nearest folder from the current one upwards that describes a package, relative to the repository."""
    here = Path.cwd().resolve().relative_to(repository.root)
    names = ("pyproject.toml", "setup.py")
    found = (one for one in (here, *here.parents) if any((repository.root / one / name).is_file() for name in names))
    return next(found, Path())


def checkout_of(repository: Repository, revision: Revision, environment: Environment) -> Checkout:
    """The wheel is built for the environment's Python. `Uninstallable` says why it cannot be."""
    root, project, python = repository.root, project_folder(repository), dict(environment.packages)["python"]
    if revision.hash == WORKING_TREE:
        commit = Commit(f".{digest([(name, stamp(root / name)) for name in _working_files(repository)])}", "")
    else:
        subject = scrub(git(root, "log", "-1", "--no-show-signature", "--format=%s", revision.hash))
        commit = Commit(revision.hash, subject, int(git(root, "rev-list", "--count", revision.hash)))
    folder = own_folder("checkouts") / digest(commit.id, str(project), python.split(".")[:2], str(root))
    if not folder.is_dir():
        with building(folder), scratch_folder(shared=True) as scratch:
            detail(f"building the project at {revision.label}")
            _export(repository, revision.hash, scratch / "built/tree")
            install(scratch / "built", project, root, environment.python)
            folder.parent.mkdir(parents=True, exist_ok=True)
            if not folder.is_dir():
                (scratch / "built").replace(folder)
    site = folder / "site" if (folder / "site").is_dir() else None
    # The project's own imports count as its run time, so no launch may pay for their bytecode.
    run_python(environment.python, environment.bytecode, _COMPILE, str(folder))
    requirements = tuple(requirements_of(folder, project, environment))
    untracked = tuple(
        name for name in repository.files("--others", "--directory") if name.endswith((".py", ".so", "/"))
    )
    return Checkout(commit, root, folder / "tree", site, requirements, untracked)


def _working_files(repository: Repository) -> list[str]:
    names = repository.files("--cached", "--others", "--exclude-standard")
    ours = (name for name in names if _RESULTS in name or "__pycache__/" in name or _LAUNCHES.search(name))
    return sorted(set(names) - set(ours))


def _export(repository: Repository, hash: str, tree: Path) -> None:
    """Into a repository that borrows the user's objects and tags, from which many builds take their version."""
    root = repository.root
    theirs = root / git(root, "rev-parse", "--git-common-dir")
    tree.mkdir(parents=True)
    git(tree, "init", "--quiet", "--template=")
    (tree / ".git/objects/info/alternates").write_text(str(theirs / "objects"))
    if (theirs / "shallow").exists():
        shutil.copy(theirs / "shallow", tree / ".git")
    with contextlib.suppress(GitError):  # there are none
        (tree / ".git/packed-refs").write_text(git(root, "show-ref", "--tags") + "\n", errors="surrogateescape")
    if hash != WORKING_TREE:
        git(tree, "-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--detach", hash)
        return
    git(tree, "reset", "--quiet", git(root, "rev-parse", "HEAD"))
    for name in _working_files(repository):
        source, target = root / name, tree / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or (source.is_file() and source.stat().st_size <= _LARGEST_COPY):
            shutil.copy2(source, target, follow_symlinks=False)
        elif source.is_file():
            target.symlink_to(source)
