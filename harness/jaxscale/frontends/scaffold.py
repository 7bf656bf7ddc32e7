"""The files that make a folder an asv suite for a user's own workloads."""

import json
from pathlib import Path

from jaxscale.common.errors import UsageError
from jaxscale.store.folders import ASV_CONFIGS, OWN_CONFIG

_RESULTS_BESIDE = "jaxscale-results"
_CONFIG: dict[str, object] = {
    "version": 1,
    "project": "jax",
    "project_url": "https://github.com/jax-ml/jax",
    "plugins": [".jaxscale.asv_plugin"],
    "repo": "jax-releases",
    "dvcs": "jaxscale",
    "branches": ["latest"],
    "environment_type": "jaxscale",
    # asv builds commit ranges from a plain github.com address, and those do not exist for releases.
    "show_commit_url": "https://www.github.com/jax-ml/jax/releases/tag/jax-v",
    "hash_length": 16,
    "benchmark_dir": "benchmarks",
    "results_dir": "results",
    "env_dir": ".asv/env",
    "html_dir": ".asv/html",
    "jaxscale_with": [],
}
_FAMILY = '''from jaxscale import Cases, Family


class Example(Family):
    """Add a line to `cases` for each workload: FILE.py:NAME, or FILE.py for a whole program."""

    devices = (1, 2)
    cases = (Cases("workloads/row_norms.py:build"),)
'''
_WORKLOAD = '''import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def build(rows):
    """Return the call to time, its arguments, and a check of its answer."""
    data = np.random.default_rng(0).random((rows, 256), dtype=np.float32)
    split = NamedSharding(Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows"))

    def check(result):
        np.testing.assert_allclose(result, np.linalg.norm(data, axis=1), rtol=1e-4)

    return jax.jit(lambda x: jnp.linalg.norm(x, axis=1)), (jax.device_put(data, split),), check


build.params = {"rows": [1024, 16384]}
build.scaling = "split"  # more devices share the same total
'''
_IGNORED = (
    "# asv's files are derived from the launches on demand.\n/benchmarks.json\n/*/machine.json\n/*/*-jaxscale.json\n"
)


def create_suite(folder: Path) -> list[Path]:
    """Write the suite, or nothing if that would replace a file. Returns the new files' relative paths."""
    theirs = next((folder / name for name in ASV_CONFIGS if (folder / name).is_file()), None)
    if theirs and b"jaxscale" not in theirs.read_bytes():
        needed = {OWN_CONFIG: json.dumps(_beside(theirs), indent=4) + "\n"}
        optional = {f"{_RESULTS_BESIDE}/.gitignore": _IGNORED, ".asv/.gitignore": "*\n"}
    else:
        needed = {
            theirs.name if theirs else ASV_CONFIGS[0]: json.dumps(_CONFIG, indent=4) + "\n",
            "benchmarks/example.py": _FAMILY,
            "benchmarks/workloads/row_norms.py": _WORKLOAD,
        }
        optional = {"benchmarks/__init__.py": "", "results/.gitignore": _IGNORED, ".asv/.gitignore": "*\n"}
    for name in needed:
        if (folder / name).exists():
            raise UsageError(f"{name} exists already, so nothing was written; move it away or use another folder")
    files = {name: text for name, text in (needed | optional).items() if not (folder / name).exists()}
    for parent in {parent for name in files for parent in Path(name).parents}:
        if (folder / parent).is_file():
            raise UsageError(f"{parent} is a file where a folder is needed, so nothing was written")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return [Path(name) for name in files]


def _beside(theirs: Path) -> dict[str, object]:
    """A configuration for the same benchmarks, with results of its own, that installs the project in each release."""
    from asv import util  # slow to import

    try:
        settings = util.load_json(str(theirs), js_comments=True)
        benchmarks = str(settings.get("benchmark_dir", "benchmarks"))
    except (util.UserError, ValueError, AttributeError) as error:
        raise UsageError(f"{theirs.name} exists already, and cannot be read, so nothing was written: {error}") from None
    if not (theirs.parent / benchmarks).is_dir():
        raise UsageError(f"{theirs.name} exists already, but its folder {benchmarks} does not, so nothing was written")
    places = (Path(str(settings.get("repo", ".")), str(settings.get("repo_subdir", ""))), Path(), Path(".."))
    projects = [str(one) for one in places if (one / "pyproject.toml").is_file() or (one / "setup.py").is_file()]
    folders = {"results_dir": _RESULTS_BESIDE, "env_dir": ".asv/jaxscale-env", "html_dir": ".asv/jaxscale-html"}
    return _CONFIG | folders | {"benchmark_dir": benchmarks, "jaxscale_with": projects[:1]}
