"""The target that is a glob over the built-in suite, and the families of any benchmarks folder."""

import importlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType

import jaxscale
from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest
from jaxscale.model.cases import params_label
from jaxscale.targets.family import Family
from jaxscale.targets.subjects import Subject


def built_in_folder() -> Path:
    package = Path(jaxscale.__file__).parent
    return package / "_suite" if (package / "_suite").is_dir() else package.parents[1] / "benchmarks"


def modules_in(folder: Path, only: Sequence[str] | None = None) -> dict[str, ModuleType]:
    """Import a benchmarks folder under a name that cannot clash. Keys are the names that asv uses."""
    root = f"jaxscale_suite_{digest(str(folder.absolute()))}"
    spec = importlib.util.spec_from_file_location(root, folder.absolute() / "__init__.py")
    if not (folder / "__init__.py").is_file() or not spec or not spec.loader:
        raise UsageError(f"{folder} is not a benchmarks folder: it has no __init__.py")
    try:
        if root not in sys.modules:
            sys.modules[root] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[root])
        if only is None:
            only = [
                module.name.partition(".")[2] for module in pkgutil.walk_packages([str(folder.absolute())], f"{root}.")
            ]
        return {name: importlib.import_module(f"{root}.{name}") for name in only}
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(
            f"cannot import {folder}: {type(error).__name__}: {error}; code that needs JAX belongs in a workload file"
        ) from None


def families_in(folder: Path, only: Sequence[str] | None = None) -> dict[str, type[Family]]:
    return {
        f"{module_name}.{name}": member
        for module_name, module in modules_in(folder, only).items()
        for name, member in vars(module).items()
        if inspect.isclass(member)
        and issubclass(member, Family)
        and member.cases
        and member.__module__ == module.__name__
    }


def built_in_subjects(glob: str, argv: tuple[str, ...] = ()) -> list[Subject]:
    families = [one for one in families_in(built_in_folder()).values() if not one.compile_for]  # an option picks those
    subjects = [one for family in families for one in family._subjects.values()]

    def names(subject: Subject) -> tuple[str, ...]:
        workload = subject.workload
        return workload.family or "", workload.name, workload.name + params_label(subject.params)

    chosen = [subject for subject in subjects if any(fnmatchcase(name, glob) for name in names(subject))]
    if not chosen:
        known = ", ".join(dict.fromkeys(f"{subject.workload.family}*" for subject in subjects))
        raise UsageError(f"{glob!r} is not a file, and matches nothing in the suite, which has {known}")
    if argv:
        raise UsageError(f"{argv[0]}: the suite takes no arguments; quote a glob to keep the shell from expanding it")
    return chosen


def is_a_family(target: str) -> bool:
    """A family's name selects it even beside a folder of that name."""
    return target.isidentifier() and (built_in_folder() / f"{target}.py").is_file()
