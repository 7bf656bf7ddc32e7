"""An environment under test, and what one that jaxscale built was asked to hold."""

from pathlib import Path

from msgspec import Struct


class Addition(Struct, frozen=True, omit_defaults=True):
    """Something added to a release with `--with`."""

    label: str
    unpublished: str | None = None  # the package's name, if it came from a folder, file or URL


CUDA = Addition("cuda12")  # `--platform gpu` adds it


class Recipe(Struct, frozen=True, omit_defaults=True):
    """A JAX release with the packages of its day, and any additions."""

    jax: str
    additions: tuple[Addition, ...] = ()

    @property
    def name(self) -> str:
        return " ".join((self.jax, *(f"+{addition.label}" for addition in self.additions)))


class Revision(Struct, frozen=True):
    """A value of `--commits`."""

    label: str  # as the user typed it, or else the hash
    hash: str  # or a dot, for the working tree


class Commit(Struct, frozen=True):
    """A state of the user's project, as it is stored."""

    id: str  # a commit's hash, or a dot and a digest of the working tree
    subject: str
    depth: int = 0  # how many commits lead to it, which puts commits in order


class Checkout(Struct, frozen=True):
    """The user's project at one commit, copied to the cache."""

    commit: Commit
    root: Path  # of the user's working tree
    tree: Path  # the commit's files
    site: Path | None  # its wheel, installed alone, if it builds one
    requirements: tuple[str, ...]
    untracked: tuple[str, ...]  # what git does not know in the working tree, and so no commit can lack


class Environment(Struct, frozen=True):
    """An interpreter with JAX. It has a recipe if jaxscale built it, and none if it is the user's own."""

    label: str  # as the user typed it
    python: Path
    jax: str
    fingerprint: str
    bytecode: Path
    packages: tuple[tuple[str, str], ...]
    recipe: Recipe | None = None
    released: str | None = None
    layers: tuple[Path, ...] = ()  # folders of packages that come before the interpreter's own

    @property
    def public_name(self) -> str:
        return self.recipe.name if self.recipe else f"python {self.fingerprint[:6]}"


def source_placeholder(package: str) -> str:
    """Stands for a project's folder or URL. Its bare name would install whatever the index has under that name."""
    return f"PATH/TO/{package}"
