import shlex
import sys
from pathlib import Path

import pytest
from jaxscale.frontends.cli import run_command

from support import NEW, OLD, ROOT, command, measured, refusal, write


@pytest.fixture
def refused(monkeypatch, capsys):
    """Runs a command in this process, which is quicker than starting one, and gives the lines of its refusal."""

    def run(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit) as ended:
            run_command()
        said = capsys.readouterr().err
        assert ended.value.code == 2, said
        assert "Traceback" not in said
        assert said.splitlines()[-1].startswith("jaxscale: ")
        return said.splitlines()

    return run


FILES = {
    "program.py": "print()",
    "sleeps.py": "def build(ms, name='a'):\n return int, ()\nbuild.params = {'ms': [1, 2, 3]}",
    "fine.py": "def build():\n return int, ()",
    "syntax.py": "def build(:",
    "needs.py": "import no_such_module",
    "shape.py": "def build():\n return 3",
    "arity.py": "def build():\n return (lambda: 1), (1, 2)",
    "params.py": "def build(): pass\nbuild.params = {'n': 3}",
    "equal.py": "def build(): pass\nbuild.params = {'n': [1, 1.0]}",
    "scaling.py": "def build(): pass\nbuild.scaling = 'linear'",
}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("scan --jax 0.4.99", "nearest: 0.4.38 and 0.5.0"),
        ("scan --jax 0.4.32", "yanked; nearest: 0.4.31 and 0.4.33"),
        ("scan --jax 0.3.25", "nearest: 0.4.13"),
        ("scan --jax banana", "not a JAX release"),
        ("scan --jax 0.5.0..0.4.31", "backwards"),
        ("scan --devices 0", "counts start at 1"),
        ("scan --devices 1,two", "whole numbers"),
        ("scan --ranks 100000", "JAXSCALE_MAX_RANKS"),
        ("scan --devices 100000", "JAXSCALE_MAX_DEVICES"),
        ("scan --nodes 2", "salloc"),
        ("scan --timeout -1", "positive"),
        ("scan --env NOEQUALS", "KEY=VALUE"),
        ("'nothing*'", "matches nothing"),
        ("missing.py", "no such file"),
        ("params.py:build", "lists"),
        ("equal.py:build", "equal but of other types"),
        ("scaling.py:build", "scaling must be"),
        ("fine.py --python /no/such/python", "no such interpreter"),
        (f"fine.py --python {sys.executable}", "has no JAX"),
        (f"program.py --jax {NEW} --vary n=1,2", "{n} is used nowhere"),
        ("sleeps.py:build --vary 1,2", "write NAME=A,B"),
        ("sleeps.py:build --vary ms=1 2", "write --vary ms=1,2"),
        (f"sleeps.py:build --jax {NEW} --vary 'ms=[1,2],[3]'", "must be a number"),
        ("sleeps.py:build --vary name=float32 float16", "write --vary name=float32,float16"),
        ("sleeps.py:build --metric run memory", "write --metric run,memory"),
        ("sleeps.py:build --fail-on inconclusive not-measured", "write --fail-on inconclusive,not-measured"),
        ("sleeps.py:build --threshold 0.05", "above 1"),
        ("sleeps.py:build --threshold much", "above 1"),
        ("sleeps.py:build --metric speed", "choose from run, first_call, memory"),
        ("sleeps.py:build --budget 0", "positive"),
        ("sleeps.py:build --timeout soon", "positive"),
        (f"sleeps.py:build --jax {NEW} --vary n=1,2", "cannot be called with"),
        (f"fine.py:other --jax {NEW}", "no function other"),
        (f"syntax.py:build --jax {NEW}", "syntax.py, line 1"),
        (f"needs.py --jax {NEW}", "the module no_such_module is not installed"),
        (f"shape.py:build --jax {NEW}", "must return (fn, args)"),
        (f"arity.py:build --jax {NEW}", "does not take its 2 args"),
        (f"fine.py --jax {NEW} --with 'not a requirement'", "neither a requirement"),
        (f"fine.py --jax {NEW} --results fine.py", "not a writable folder"),
        (f"fine.py --jax {NEW} --ranks 2 --launcher mpiexec", "{ranks}"),
        (f"fine.py --jax {NEW} --ranks 2 --launcher 'false {{ranks}}'", "started 0 of 2 ranks"),
        (f"fine.py --jax {NEW} --platform tpu", "needs --python"),
    ],
)
def test_one_line_status_two_and_nothing_stored(arguments, words, refused):
    for name, code in FILES.items():
        write(name, code)
    assert words in refused(f"jaxscale run {arguments}")[-1]
    assert sorted(path.name for path in Path().iterdir()) == sorted(FILES)


@pytest.mark.parametrize("target", ["app.py", "app.py:build"])
def test_an_accelerator_never_falls_back_to_the_cpu(target, new):
    write(
        "app.py",
        "import jax\ndef build():\n return jax.numpy.ones, (3,)\nif __name__ == '__main__':\n jax.numpy.ones(3)",
    )
    assert "--platform gpu" in refusal(f"jaxscale run {target} --python {new.python} --platform gpu")


def test_init_replaces_nothing():
    write("asv.conf.json", "mine")
    assert "exists already" in refusal("jaxscale init")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("asv.conf.json", "mine")]


def test_help_imports_nothing_heavy():
    imported = command("python -X importtime -m jaxscale --help").stderr
    assert "typer" in imported
    assert not [name for name in ("scipy", "asv", "numpy", "requests", "jinja2") if f" {name}\n" in imported]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text.replace(",", "", 1), "line 3"),
        (lambda text: "", "it is empty"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "without quotes"),
        (lambda text: text.replace('"results"', "5"), "results_dir"),
        (lambda text: f"[{text}]", "No version"),
    ],
)
@pytest.mark.parametrize("line", ["jaxscale run scan", "jaxscale report"])
def test_a_damaged_asv_configuration(line, damage, words, refused):
    write("asv.conf.json", damage((ROOT / "asv.conf.json").read_text()))
    message = refused(line)[-1]
    assert "asv.conf.json" in message
    assert words in message


@pytest.mark.parametrize(
    ("params", "options", "words"),
    [
        ("{name: list(range(100)) for name in 'abc'}", "", "1,000,000 cases, over the limit of 1,000"),
        ("{'a': list(range(10**10))}", "", "the limit is 1,000"),
        ("{'a': ['x' * 20_000]}", "", "10,000 characters"),
        ("{'a': range(1000)}", "--devices 1,2,3,4 --ranks 1,2,3", "12,000 cases, over the limit of 10,000"),
        ("{'a': range(1000)}", "--jax 0.4.13..latest", "over the limit of 10,000"),
        ("{}  #" + "x" * 17_000_000, "", "limit of 16 MB"),
    ],
    ids=range(6),
)
def test_input_past_a_limit_is_refused_before_anything_is_built(params, options, words, refused):
    write("app.py", f"def build(**_): pass\nbuild.params = {params}")
    (said,) = refused(f"jaxscale run app.py:build {options}")
    assert words in said


def test_report_needs_a_folder_of_results(refused):
    assert "no such folder" in refused("jaxscale report --results missing")[-1]
    write("results/launches/machine/run.jsonl", "")
    assert "no launches/ folder" in refused("jaxscale report --results results/launches")[-1]
    assert not list(Path().rglob("*.html"))


def test_a_repeated_option_adds_values():
    write("app.py", "import time\ntime.sleep(0.02)")
    cases = measured(f"jaxscale run app.py --jax {NEW} --jax {OLD} --ranks 1 --ranks=2", None)["cases"]
    assert [(one["ranks"], one["jax"]) for one in cases] == [(1, NEW), (1, OLD), (2, NEW), (2, OLD)]


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (f"app.py --jax {OLD} {NEW}", f"--jax {OLD},{NEW}"),
        (f"--jax {OLD}, v{NEW} app.py", f"--jax {OLD},v{NEW}"),
        ("app.py --ranks 1 2", "--ranks 1,2"),
        ("app.py --devices=1 2 4", "--devices 1,2"),
        (f"app.py --python {sys.prefix} {sys.executable}", f"--python {sys.prefix},{sys.executable}"),
        ("app.py --env A=1 B=2", "--env A=1 --env B=2"),
    ],
)
def test_a_value_after_a_space_does_not_go_to_the_program(arguments, meant):
    write("app.py", "")
    assert f"write {meant}" in refusal(f"jaxscale run {arguments}")
