"""Write a folder that someone without jaxscale can reproduce a finding from."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import jinja2

from jaxscale import bind
from jaxscale.axes.counts import describe_case
from jaxscale.common.errors import UsageError
from jaxscale.common.figures import by_ranks, compiled_figure, seconds
from jaxscale.common.privacy import STAND_IN, public_arguments, public_assignment, public_text, scrub
from jaxscale.common.progress import say
from jaxscale.common.public_code import FILL_IN
from jaxscale.environments.existing import unpublished_packages
from jaxscale.judge.summary import summarise
from jaxscale.model.cases import Case, Workload, public_params
from jaxscale.model.environments import source_placeholder
from jaxscale.publish import explanations, wording
from jaxscale.publish.markdown import escaped, fenced
from jaxscale.publish.source import public_source
from jaxscale.store.public import public
from jaxscale.study.explain.difference import hlo_difference
from jaxscale.study.explain.evidence import Evidence, Side
from jaxscale.targets.notebook import is_notebook
from jaxscale.targets.source import local_files
from jaxscale.worker.xla_flags import DEVICE_FLAG

_DRIVER = '''"""Time one workload with nothing but JAX: python reproduce.py FILE NAME PARAMS_AS_JSON"""

import json
import runpy
import sys
import time

build = runpy.run_path(sys.argv[1])[sys.argv[2]]
import jax  # after the workload, which may set flags

fn, args, *check = build(**json.loads(sys.argv[3]))
for call in ("first call", "second call", "third call"):
    if any(isinstance(x, jax.Array) and x.is_deleted() for x in jax.tree_util.tree_leaves(args)):
        args = build(**json.loads(sys.argv[3]))[1]  # the last call donated them
    began = time.perf_counter()
    result = jax.block_until_ready(fn(*args))
    print(f"{call}: {time.perf_counter() - began:.6f} s", flush=True)
if check:
    print("check:", check[0](result))
'''


_COMPILING_DRIVER = '''"""Compile one workload with nothing but JAX: python reproduce.py FILE NAME PARAMS_AS_JSON"""

import json
import runpy
import sys

build = runpy.run_path(sys.argv[1])[sys.argv[2]]
import jax  # after the workload, which may set flags

fn, args, *_ = build(**json.loads(sys.argv[3]))
compiled = (fn if hasattr(fn, "lower") else jax.jit(fn)).lower(*args).compile()
print(compiled.as_text(), compiled.cost_analysis(), compiled.memory_analysis(), sep="\\n")
'''


def check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"--upstream {folder}: it exists and is not an empty folder; name a new one")


def write_report(folder: Path, subjects: Sequence[Evidence], warnings: Sequence[str], newest: str) -> None:
    sides = {side.case.id: side for one in subjects for side in (one.baseline, one.side) if side}
    names = {case: f"side-{number}" for number, case in enumerate(sides, 1)}
    environments = {side.case.environment for side in sides.values()}
    unpublished = {environment: unpublished_packages(environment) for environment in environments}
    summaries = {case: summarise(public(list(side.launches))) for case, side in sides.items()}
    files: dict[str, str] = {}
    commands = {}
    for case, side in sides.items():
        files |= _program_files(side)
        environment = side.case.environment
        commands[case] = STAND_IN.sub(FILL_IN, _commands(names[case], side, unpublished[environment]))
        pins = (
            f"# {name} {version} is not from the index" if name in unpublished[environment] else f"{name}=={version}"
            for name, version in environment.packages
            if name not in ("python", "")
        )
        files[f"{names[case]}/requirements.txt"] = "\n".join(pins) + "\n"
        files |= {f"{names[case]}/hlo/{module.name}.txt": scrub(module.optimised) for module in side.profile.modules}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxscale.publish", "."), trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(text=lambda value: escaped(public_text(str(value))), fenced=fenced, seconds=seconds)
    files["report.md"] = templates.get_template("upstream.md.j2").render(
        findings=public([one.finding for one in subjects if one.finding]),
        sides=[(names[case], side, summaries[case], commands[case]) for case, side in sides.items()],
        difference=next((hlo_difference(one) for one in subjects if one.finding), ""),
        warnings=warnings,
        newest=newest,
        wording=wording,
        explanations=explanations,
        by_ranks=by_ranks,
        compiled_figure=compiled_figure,
        describe_case=describe_case,
    )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    say(f"wrote {folder / 'report.md'}; read the folder before you send it, since it holds your program")


def _program_files(side: Side) -> dict[str, str]:
    path = side.case.workload.path
    root = _root_of(side.case.workload)
    own = (file for file in local_files(path) if file.is_relative_to(root) or file == path)
    files = {str(file.relative_to(root)) if file.is_relative_to(root) else file.name: file for file in own}
    if side.case.workload.module or side.case.workload.is_discovered:
        around = (folder / name for folder in path.parents for name in ("__init__.py", "conftest.py"))
        files |= {str(one.relative_to(root)): one for one in around if one.is_relative_to(root) and one.is_file()}
    texts = {name: public_source(file) for name, file in files.items()}
    if any("jaxscale" in text and "bind_rank" in text for text in texts.values()):
        texts["jaxscale.py"] = Path(bind.__file__).read_text()
    driver = _COMPILING_DRIVER if side.case.workload.is_compile_only else _DRIVER
    return texts | ({"reproduce.py": driver} if side.case.workload.driver == "call" else {})


def _root_of(workload: Workload) -> Path:
    """The folder that the report's stands for."""
    is_in_a_project = (workload.module or workload.is_discovered) and workload.path.is_relative_to(Path.cwd())
    return Path.cwd() if is_in_a_project else workload.path.resolve().parent


def _program(case: Case) -> list[str]:
    """Python's arguments. pytest-benchmark, asv and Jupyter are for the reader to install."""
    workload, file = case.workload, case.workload.name.partition("::")[0]
    if workload.driver == "call":
        return ["reproduce.py", workload.path.name, str(workload.entry), json.dumps(dict(public_params(case.params)))]
    if workload.driver == "pytest":
        return ["-m", "pytest", f"{file}::{workload.entry}"]
    if workload.driver == "asv":
        return ["-m", "asv", "run", "--python=same", "--bench", str(workload.entry)]
    if workload.module:
        return ["-m", workload.module]
    return ["-m", "IPython", workload.path.name] if is_notebook(workload.path) else [workload.path.name]


def _commands(name: str, side: Side, unpublished: Sequence[str]) -> str:
    case, workload = side.case, side.case.workload
    python = ".".join(dict(case.environment.packages)["python"].split(".")[:2])
    variables = {"JAX_PLATFORMS": "cpu"} if case.platform == "cpu" else {}
    variables |= side.context.ambient | {
        key: public_assignment(key, case.filled_in(value)).partition("=")[2] for key, value in case.setting.env
    }
    if case.platform == "cpu" and case.devices > 1:
        variables["XLA_FLAGS"] = f"{DEVICE_FLAG}={case.devices} {variables.get('XLA_FLAGS', '')}".strip()
    launcher = [
        f"{name}/env/bin/mpiexec" if "mpich" in dict(case.environment.packages) else "mpiexec",
        "-n",
        str(case.ranks),
    ]
    program = [*_program(case), *public_arguments([case.filled_in(word) for word in workload.argv])]
    command = shlex.join([*(launcher if case.ranks > 1 else []), f"{name}/env/bin/python", *program])
    return "\n".join(
        (
            f"python{python} -m venv {name}/env",
            f"{name}/env/bin/pip install --no-deps -r {name}/requirements.txt",
            *(f"{name}/env/bin/pip install --no-deps {source_placeholder(one)}" for one in unpublished),
            " ".join([*(f"{key}={shlex.quote(value)}" for key, value in variables.items()), command]),
        )
    )
