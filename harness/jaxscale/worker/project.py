"""Import the user's project from one commit, although the benchmark lies in the working tree, beside another."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path

from jaxscale.worker.protocol import Project


class NotAtThisCommit(ModuleNotFoundError):
    pass


class _Finder:
    """It comes before `sys.path`, where a script's folder, pytest and an editable install put the working tree."""

    def __init__(self, project: Project) -> None:
        self._root, self._tree, self._held = Path(project.root), Path(project.tree), Path(project.held)
        self._site = project.site
        self._untracked = [self._root / name for name in project.untracked]
        self._counterpart = functools.cache(self._find_counterpart)
        self.was_used = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        entries = list(sys.path if path is None else path)
        theirs = [entry for entry in entries if self._counterpart(entry) != entry]
        in_the_working_tree = PathFinder.find_spec(name, theirs) if theirs else None
        if (usual := _file_of(in_the_working_tree)) and (
            usual.is_relative_to(self._held) or usual.name == "conftest.py"
        ):
            return in_the_working_tree
        installed = PathFinder.find_spec(name, [self._site]) if self._site and path is None else None
        if _file_of(installed):
            self.was_used = True
            return installed
        if not theirs:
            self.was_used |= bool(self._site) and any(entry.startswith(str(self._site)) for entry in path or ())
            return None
        spec = PathFinder.find_spec(name, [self._counterpart(entry) for entry in entries])
        if (file := _file_of(spec)) and file.is_relative_to(self._tree):
            self.was_used = True
            return spec
        if usual and not file and not any(usual.is_relative_to(one) for one in self._untracked):
            raise NotAtThisCommit(f"{usual.relative_to(self._root)} does not exist at this commit", name=name)
        return spec if file and not usual else None

    def _find_counterpart(self, entry: str) -> str:
        folder = Path(os.path.realpath(entry))
        is_elsewhere = "-packages" in entry or folder.is_relative_to(self._tree.parent)
        if is_elsewhere or not folder.is_relative_to(self._root) or folder.is_relative_to(sys.base_prefix + "/lib"):
            return entry
        return str(self._tree / folder.relative_to(self._root))


class _HeldInAPackage:
    """Finds a benchmark and its conftests in the working tree, although their package comes from the commit."""

    def __init__(self, held: Path) -> None:
        conftests = (folder / "conftest.py" for folder in held.parents if (folder / "conftest.py").is_file())
        self._files = {module_name(one): one / "__init__.py" if one.is_dir() else one for one in (held, *conftests)}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, self._files[name]) if name in self._files and "." in name else None


def hold_the_benchmark(project: Project) -> None:
    """Ahead of every finder so far, such as pytest's."""
    sys.meta_path.insert(0, _HeldInAPackage(Path(project.held)))


def import_from(project: Project) -> None:
    hold_the_benchmark(project)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(project))
    # A child that multiprocessing spawns gets the path, but not the finder.
    beside = Path(os.path.realpath(sys.path[0]))
    if beside.is_relative_to(project.root) and not beside.is_relative_to(project.held):
        sys.path.insert(0, os.path.join(project.tree, beside.relative_to(project.root)))
    if project.site:
        sys.path.insert(0, project.site)


def was_used() -> bool:
    return any(isinstance(finder, _Finder) and finder.was_used for finder in sys.meta_path)


def _file_of(spec: ModuleSpec | None) -> Path | None:
    return Path(os.path.realpath(spec.origin)) if spec and spec.origin else None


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
