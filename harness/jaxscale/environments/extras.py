"""What `--with` adds to a release's environment: requirements, a file of them, or a local project."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import digest, scrub
from jaxscale.common.progress import warn
from jaxscale.environments.pythons import python_for_project
from jaxscale.environments.sources import Source, from_its_own_index, name_in, sources_of
from jaxscale.environments.wheels import contents_digest, extras_of, requirements_of, wheel_of
from jaxscale.model.environments import Addition

_LOOKS_LIKE_A_FILE = re.compile(r"[^@]*\.(txt|in|lock|toml|cfg|ya?ml|py|whl|zip|tar\.gz)", re.IGNORECASE)
_CHOSEN_WITH_JAX = ("jax", "jaxlib")


class Extra(Struct, frozen=True):
    """One package to add."""

    name: str
    requirement: str
    addition: Addition
    sourced: tuple[tuple[str, Source], ...] = ()  # what a local project needs from elsewhere than the index
    compiled_from: Path | None = None  # the folder of a project whose wheel fits only one Python

    def requirement_for(self, python: Path) -> str:
        if not self.compiled_from:
            return self.requirement
        return f"{self.requirement.partition(' @ ')[0]} @ {wheel_of(self.compiled_from, python).as_uri()}"


def resolve_extras(texts: Iterable[str]) -> list[Extra]:
    extras = []
    for text in texts:
        path = Path(text).expanduser()
        if path.suffix in (".txt", ".in") and path.is_file():
            extras += _from_file(path)
        elif (extra := _from_text(text, f"--with {text}")).name in _CHOSEN_WITH_JAX:
            raise UsageError(f"--with {text}: choose JAX itself with --jax")
        else:
            extras.append(extra)
    for extra in extras:  # it grows by each sibling, whose own siblings then follow
        for name, source in extra.sourced:
            if name not in (*_CHOSEN_WITH_JAX, *(one.name for one in extras)):
                if source is None:
                    raise UsageError(from_its_own_index(name))
                extras.append(_from_text(str(source) if isinstance(source, Path) else f"{name} @ {source}", extra.name))
    return extras


def _from_file(path: Path, including: tuple[Path, ...] = ()) -> list[Extra]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise UsageError(f"--with {path}: it is not UTF-8 text; save it as that") from None
    except FileNotFoundError:
        raise UsageError(f"--with {including[-1]}: it includes {path}, and there is no such file") from None
    extras = []
    for number, line in enumerate(lines, 1):
        # A lock file continues each line with its hashes, which an environment of other versions has no use for.
        text = re.sub(r"(^|\s)#.*|--hash[= ]\S+|\\\s*$|^\s*(-e|--editable)[ =]", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", text):
            if (other := (path.parent / included[1]).resolve()) not in including:
                extras += _from_file(other, (*including, path.resolve()))
        elif text.startswith("-"):
            raise UsageError(f"{path}, line {number}: of pip's options, only -r and -e are read here")
        elif text:
            extras.append(_from_text(text, f"{path}, line {number}"))
    if pinned := [extra.requirement for extra in extras if extra.name in _CHOSEN_WITH_JAX]:
        warn(f"{path}: leaving out {' and '.join(pinned)}, since --jax chooses the release")
    return [extra for extra in extras if extra.name not in _CHOSEN_WITH_JAX]


def _from_text(text: str, where: str) -> Extra:
    place, wanted = text, list[str]()
    if not Path(text).exists() and (found := re.fullmatch(r"(.+)\[([\w\s,.-]+)\]", text)):
        place, wanted = found[1], sorted(canonicalize_name(one) for one in found[2].replace(",", " ").split())
    path, sources, folder = Path(place).expanduser(), {}, None
    if (path / "pyproject.toml").is_file() or (path / "setup.py").is_file():
        folder = path.resolve()
        path, sources = wheel_of(folder, python_for_project(folder)), sources_of(folder)
    if path.is_file() and path.suffix == ".whl":
        name, chosen = canonicalize_name(path.name.split("-")[0]), f"[{','.join(wanted)}]" if wanted else ""
        addition = Addition(f"{name}{chosen}@{contents_digest(path)[:6]}", unpublished=name)
        if unknown := [one for one in wanted if one not in extras_of(path)]:
            raise UsageError(
                f"{where}: {name} has no extra {unknown[0]}; it has {', '.join(extras_of(path)) or 'none'}"
            )
        needed = [name_in(text) for text in requirements_of(path) if _applies(text, wanted)]
        sourced = tuple((one, sources[one]) for one in needed if one in sources)
        compiled_from = None if path.stem.endswith("-none-any") else folder
        return Extra(name, f"{name}{chosen} @ {path.absolute().as_uri()}", addition, sourced, compiled_from)
    # These are valid package names too, and whoever owns that name on the index would get to run code here.
    if _LOOKS_LIKE_A_FILE.fullmatch(text):
        problem = "only a wheel or a requirements .txt can be added" if path.exists() else "no such file"
        raise UsageError(f"{where}: {problem}; for a project, give its folder")
    if path.is_dir():
        raise UsageError(
            f"{where}: that folder has no pyproject.toml or setup.py; for a package from the index, write '{text}>=0'"
        )
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise UsageError(
            f"{where}: neither a requirement such as optax>=0.2 nor a folder with a pyproject.toml or setup.py"
        ) from None
    name = canonicalize_name(requirement.name)
    addition = Addition(f"{name}@{digest(text)[:6]}", name) if requirement.url else Addition(scrub(str(requirement)))
    return Extra(name, str(requirement), addition)


def _applies(requirement: str, extras: list[str]) -> bool:
    """On any Python, since each release has its own."""
    needs = re.findall(r"""extra\s*==\s*["']([^"']+)""", requirement)
    return not needs or any(canonicalize_name(name) in extras for name in needs)
