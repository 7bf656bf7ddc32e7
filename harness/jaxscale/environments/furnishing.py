"""Add to a commit's files what a plain run would find beside them: the benchmark, untracked data, and built files."""

import ast
import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxscale.environments.export import copy, place_in, remove
from jaxscale.environments.git import listed_files

_OF_TOOLS = re.compile(r"(^|/)(\.jaxscale|__pycache__|\.\w+_cache|\.benchmarks|\.coverage|[^/]*\.egg-info)(/|$)")


def hold(root: Path, tree: Path, held: Sequence[str], working: Sequence[str]) -> list[str]:
    """Put the working tree's copy of these files and folders in, and name the files in which that changes something."""
    names = [name for name in working if is_among(name, held)]
    names += [name for name in held if name not in names and (root / name).is_file()]  # git may ignore it
    replaced = [name for name in names if (tree / name).is_file() and _disagree(tree / name, root / name)]
    for name in held:
        remove(place_in(tree, name))
    for name in names:
        copy(root / name, place_in(tree, name))
    return replaced


def is_among(name: str, places: Sequence[str]) -> bool:
    return any(name == place or name.startswith(f"{place}/") for place in places)


def untracked_in(root: Path) -> list[str]:
    """Files and folders that no commit has. A new module of a package is a part of the change, and so left out."""
    ignored = listed_files(root, "--others", "--directory", "--ignored", "--exclude-standard")
    names = listed_files(root, "--others", "--directory")

    def is_new_code(name: str) -> bool:
        is_code = name.endswith(".py") or os.path.exists(root / name / "__init__.py")
        return is_code and name not in ignored and (root / name).with_name("__init__.py").exists()

    return [name.rstrip("/") for name in names if not _OF_TOOLS.search(name) and not is_new_code(name)]


def lend(root: Path, tree: Path, name: str) -> None:
    """Link what the commit lacks. A binary is copied, since a build may write it anew."""
    source, target = root / name, tree / name
    is_blocked = any((tree / one).is_symlink() or (tree / one).is_file() for one in Path(name).parents)
    if not is_blocked and os.path.isdir(source) and target.is_dir():
        for inner in source.iterdir():
            lend(root, tree, f"{name}/{inner.name}")
    elif not is_blocked and not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_a_binary(source):
            shutil.copy2(source, target)
        else:
            target.symlink_to(source)


def is_a_binary(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def install_in_place(site: Path, tree: Path, names: Sequence[str]) -> Iterator[Path]:
    """Give each package of `site` its built files in `tree`, as an editable install does, and yield where it lies."""
    for entry in sorted(site.iterdir()):
        first = f"{entry.name}/__init__.py" if entry.is_dir() else entry.name
        if not first.endswith(".py") or not (site / first).is_file():
            continue
        found = sorted((name for name in names if f"/{name}".endswith(f"/{first}")), key=len)
        if own := next((name for name in found if are_alike(tree / name, site / first)), None):
            folder = tree / own.removesuffix(first)
            for built in entry.rglob("*"):
                if built.is_file() and not os.path.lexists(place := folder / built.relative_to(site)):
                    copy(built, place)
            yield folder


def are_alike(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and (one.samefile(other) or filecmp.cmp(one, other, shallow=False))


def _disagree(old: Path, new: Path) -> bool:
    """A file of Python that only gains or loses definitions leaves the others as they were."""
    if are_alike(old, new):
        return False
    try:
        before, after = (dict(_definitions(ast.parse(one.read_bytes()).body)) for one in (old, new))
    except (SyntaxError, ValueError):
        return True
    return old.suffix != ".py" or any(after.get(name, code) != code for name, code in before.items())


def _definitions(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each with its code. The statements that define nothing count as one."""
    others = []
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name, ast.dump(node)
        elif isinstance(node, ast.Assign):
            yield prefix + ast.unparse(node.targets[0]), ast.dump(node)
        elif not isinstance(node, ast.Import | ast.ImportFrom) and not ast.unparse(node).startswith(("'", '"')):
            others.append(ast.dump(node))
    yield prefix, "".join(others)
