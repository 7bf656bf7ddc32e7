"""A workload with its parameters and the counts at which it runs by default."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from jaxscale.common.errors import UsageError
from jaxscale.model.cases import Params, Workload
from jaxscale.targets import source


class Subject(Struct, frozen=True):
    workload: Workload
    params: Params = ()
    devices: tuple[int, ...] = (1,)
    ranks: tuple[int, ...] = (1,)


def split_target(target: str, folder: Path) -> tuple[Path, str | None]:
    file, _, entry = target.rpartition(":")
    if not file or (folder / Path(target).expanduser()).is_file():
        file, entry = target, ""
    path = (folder / Path(file.rstrip(":")).expanduser()).absolute()
    if not path.is_file():
        raise UsageError(f"{file}: {'a folder, not a Python file' if path.is_dir() else 'no such file'}")
    entry = entry.removesuffix("()")
    if file != target and not entry.isidentifier():
        raise UsageError(f"{target}: write the name of a function after the colon")
    return path, entry or None


def file_subjects(
    target: str, folder: Path, argv: tuple[str, ...] = (), params: Any = None, scaling: Any = None
) -> list[Subject]:
    """One subject for each parameter set. What is not given here is taken from the file's own declarations."""
    path, entry = split_target(target, folder)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else Path(path.name)
    name = f"{shown}:{entry}" if entry else str(shown)
    if entry:
        params = source.declared(path, entry, "params") if params is None else params
        scaling = scaling or source.declared(path, entry, "scaling")
    elif params:
        raise UsageError(f"{name}: a whole program takes arguments, not params")
    workload = Workload(name, path, source.version_of(path, argv), entry, argv, source.split_axes(scaling, name))
    return [Subject(workload, values) for values in source.parameter_sets(params, name)]
