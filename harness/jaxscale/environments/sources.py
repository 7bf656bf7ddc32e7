"""The packages that a project takes from elsewhere than the index, by `[tool.uv.sources]`.

A wheel names them like any other, and on the public index such a name may be a stranger's.
"""

import tomllib
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jaxscale.common.errors import Uninstallable

Source = Path | str | None  # a folder or wheel, a URL, or None for an index of its own


def settings_of(project: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise Uninstallable(f"it does not build: pyproject.toml: {error}") from None


def sources_of(project: Path) -> dict[str, Source]:
    """By name. A member of a workspace has those of its root too."""
    root = workspace_of(project)
    members = members_of(root)
    found: dict[str, Source] = dict(members)
    for folder in (root, project):
        for name, given in _uv_settings(folder).get("sources", {}).items():
            source = given[0] if isinstance(given, list) else given
            found[canonicalize_name(name)] = members.get(canonicalize_name(name)) or _located(source, folder)
    return found


def workspace_of(project: Path) -> Path:
    """The root of its uv workspace, or else the project itself."""
    return next((one for one in (project, *project.parents) if "workspace" in _uv_settings(one)), project)


def build_options(project: Path) -> list[str]:
    """A copy lacks what the sources point to, so uv reads them only if the build itself needs one."""
    needed = settings_of(project).get("build-system", {}).get("requires", [])
    return [] if sources_of(project).keys() & map(name_in, needed) else ["--no-sources"]


def name_in(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def from_its_own_index(name: str) -> str:
    return (
        f"the project takes {name} from an index of its own, and jaxscale will not ask another for that name; add its "
        "wheel or folder with --with, or give --python"
    )


def _uv_settings(folder: Path) -> dict[str, Any]:
    return dict(settings_of(folder).get("tool", {}).get("uv", {}))


def members_of(root: Path) -> dict[str, Path]:
    patterns = _uv_settings(root).get("workspace", {}).get("members", [])
    folders = [root, *(one for pattern in patterns if pattern != "." for one in root.glob(pattern) if one.is_dir())]
    names = {folder: settings_of(folder).get("project", {}).get("name") for folder in folders}
    return {canonicalize_name(name): folder for folder, name in names.items() if name}


def _located(source: dict[str, Any], folder: Path) -> Source:
    if "path" in source:
        return (folder / str(source["path"])).resolve()
    inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    if "git" in source:
        at = next((f"@{source[kind]}" for kind in ("rev", "tag", "branch") if kind in source), "")
        return f"git+{source['git'].removeprefix('git+')}{at}{inside}"
    return f"{source['url']}{inside}" if "url" in source else None
