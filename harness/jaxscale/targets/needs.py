"""What the files of a target need in the environment under test, as far as their text shows."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from jaxscale.model.cases import Workload
from jaxscale.targets import source
from jaxscale.targets.notebook import is_notebook
from jaxscale.targets.own_code import conftests_of

# A module's name is never offered as a package: on the index, that name may be a stranger's.
PROVIDERS = {
    "pkg_resources": "setuptools<81",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "cv2": "opencv-python",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "absl": "absl-py",
    "haiku": "dm-haiku",
    "tree": "dm-tree",
    "orbax": "orbax-checkpoint",
    **{name: name for name in ("optax", "flax", "chex", "matplotlib", "pandas", "tqdm", "h5py", "numpyro", "pytest")},
}
_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_IN_CODE = {
    "pytest-codspeed": rb"pytest_codspeed|codspeed_benchmark",
    "pytest-xdist": rb"pytest_xdist_|pytest_configure_node|import xdist|from xdist|def \w+\([^)]*\bworker_id\b",
}


def tools_for(workloads: Sequence[Workload]) -> list[str]:
    """The libraries that run them."""
    tools = ["ipython>=8.12"] if any(is_notebook(one.path) for one in workloads) else []
    if not (tests := [one.path for one in workloads if one.driver == "pytest"]):
        return tools
    code = b"\n".join(path.read_bytes() for path in {path for test in tests for path in (test, *conftests_of(test))})
    tools += ["pytest>=7", "pytest-benchmark", *(name for name, sign in _IN_CODE.items() if re.search(sign, code))]
    configuration = _configuration_of(tests[0])
    if re.search(r"^\s*timeout\w*\s*=", configuration, re.MULTILINE):
        tools.append("pytest-timeout")
    if required := re.search(r"^required_plugins\s*=(.*(?:\n[ \t]+\S.*)*)", configuration, re.MULTILINE):
        tools += re.findall(r"(?<![\w.<>=-])[a-z][\w-]+", required[1])
    return list(dict.fromkeys(tools))


def imports_of(workloads: Sequence[Workload]) -> set[str]:
    """The names that their packages would have. They only choose among what a project declares itself."""
    files = {file for one in workloads for file in (*source.local_files(one.path), *conftests_of(one.path))}
    modules = {name for file in files for node in ast.walk(source.parse(file)) for name in source.imported_names(node)}
    runners = {"pytest-benchmark", "pytest-codspeed"} if any(one.driver == "pytest" for one in workloads) else set()
    return {"jax", *runners, *(canonicalize_name(PROVIDERS.get(name, name)) for name in modules)}


def _configuration_of(test: Path) -> str:
    """pytest's section of the nearest file that has one."""
    for path in (folder / name for folder in test.parents for name in _CONFIGURATIONS):
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
        if section := re.search(r"^\[(?:tool[.:])?pytest[\w.]*\]((?s:.*?))(?=^\[|\Z)", text, re.MULTILINE):
            return section[1]
    return ""
