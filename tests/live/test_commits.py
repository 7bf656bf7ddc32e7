"""The axes `--commits` and `--package`, and the gate for a pull request."""

from pathlib import Path

import pytest
from jaxscale.environments.extras import resolve_extras
from jaxscale.environments.git import Repository
from jaxscale.frontends.planning import resolve
from jaxscale.measure.planning import plan_for
from jaxscale.model.cases import Workload
from jaxscale.model.request import Request
from jaxscale.publish.markdown import summary
from jaxscale.targets.subjects import Subject

from simulation import NEWER, OLDER, Machine, release
from support import NEW, command, commit, git, launch_once, measured, refusal, write, write_project

pytestmark = pytest.mark.long

BENCH = "import model\ndef build():\n    return model.step, ()"
MODEL = "import time\ndef step():\n    time.sleep({})\n    return 1.0"


def snapshot():
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("is_a_package", [True, False])
def test_each_side_imports_its_own_commit_and_the_working_trees_benchmark(is_a_package):
    if is_a_package:
        write_project(".", "model", "")
    commit("One", model="VALUE = 'old'", **{"tests/helper": "VALUE = 'old'"})
    write("model.py", "VALUE = 'new'")
    write("tests/helper.py", "VALUE = 'new'")
    write("pytest.ini", "[pytest]\npythonpath = .")
    write(
        "tests/test_a.py",
        "import helper, model\ndef test_a(benchmark):\n    raise ValueError(model.VALUE, helper.VALUE)",
    )
    before = snapshot()
    details = [one.failure.detail for one in launch_once("tests", commits=("HEAD,.",))]
    assert [detail.partition("ValueError: ")[2] for detail in details] == ["('old', 'new')", "('new', 'new')"]
    assert snapshot() == before


def test_a_gate_compares_with_the_merge_base_and_crosses_other_axes():
    base = commit("One", model=MODEL.format(0.002), bench=BENCH)
    git("switch", "-c", "change")
    commit("Slow it down", model=MODEL.format("0.002 * __import__('jax').device_count() ** 2"))
    git("switch", "main")
    commit("Break main", model="1 / 0")
    git("switch", "change")
    result = measured(
        f"jaxscale run bench.py:build --commits main...HEAD --devices 1,2 --jax {NEW} --metric run --markdown gate.md",
        1,
    )
    (finding,) = result["findings"]
    assert (finding["axis"], finding["from"], finding["to"], finding["case"]["devices"]) == ("commit", base, "HEAD", 2)
    text = Path("gate.md").read_text()
    assert ("| regression |" in text, "could have been missed" in text, "Slow it down" in text) == (True, True, True)


def test_bisect_names_the_commit_and_skips_those_that_are_broken():
    write_project(".", "model", MODEL.format(0.002))
    first, project = commit("One", bench=BENCH), Path("pyproject.toml").read_text()
    write("pyproject.toml", "[build-system")
    unbuildable = commit("Two")
    write("pyproject.toml", project)
    unimportable, good = commit("Three", model="import numpy\nnumpy.nothing"), commit("Four", model=MODEL.format(0.002))
    slow = commit("Sleep | longer", model=MODEL.format(0.01))
    result = measured(f"jaxscale bisect bench.py:build --commits {first}..HEAD --jax {NEW} --metric run", 1)
    (step,), advice = result["findings"], result["advice"]
    assert (step["from"], step["to"], step["exact"], step["case"]["commit"]["subject"]) == (
        good,
        slow,
        True,
        "Sleep | longer",
    )
    assert (advice["newest_good"], advice["requirement"]) == (good, None)
    assert [
        "does not build" in advice["skipped"][unbuildable],
        "does not import" in advice["skipped"][unimportable],
    ] == [True] * 2
    assert "does not build" in refusal(f"jaxscale run bench.py:build --commits {first},{unbuildable} --jax {NEW}")
    assert "does not import" in refusal(
        f"jaxscale run bench.py:build --commits {first},{unimportable} --jax {NEW} --budget 4"
    )


def test_a_benchmark_that_is_all_the_project_cannot_pass_a_gate():
    commit("One", app=MODEL.format(0.001) + "\ndef build():\n    return step, ()")
    write("app.py", Path("app.py").read_text().replace("0.001", "0.01"))
    assert "imports nothing from the project" in refusal(f"jaxscale run app.py:build --commits main,. --jax {NEW}")


def test_a_first_commit_that_does_not_import_gives_way_to_the_next():
    first = commit("One", model="import numpy\nnumpy.nothing", bench=BENCH)
    second = commit("Two", model=MODEL.format(0.002))
    commit("Three", model=MODEL.format(0.01), bench=f"{BENCH}  # edited")
    result = measured(f"jaxscale run bench.py:build --commits {first}..HEAD --jax {NEW} --metric run", 1)
    assert [(one["kind"], one["from"]) for one in result["findings"]] == [("regression", second)]


@pytest.mark.parametrize(
    ("target", "file"),
    [({"module": "benchmarks.run"}, "benchmarks/run"), ({"target": "pkg/model_test.py"}, "pkg/model_test")],
)
def test_a_module_and_a_test_inside_the_package_are_the_working_trees(target, file):
    code = "from pkg import model\ndef test_a(benchmark):\n    raise ValueError(model.VALUE, {!r})\n"
    code += "if __name__ == '__main__':\n    test_a(None)"
    empty = dict.fromkeys(("pkg/__init__", "pkg/conftest", "benchmarks/__init__"), "")
    commit("One", **empty, **{"pkg/model": "VALUE = 'old'", file: code.format("old")})
    write("pkg/model.py", "VALUE = 'new'")
    write(f"{file}.py", code.format("new"))
    launches = launch_once(target.get("target"), module=target.get("module"), commits=("HEAD,.",))
    assert [one.failure.detail.partition("ValueError: ")[2] for one in launches] == ["('old', 'new')", "('new', 'new')"]


def test_ranges_include_their_start_and_follow_first_parents():
    first = commit("One")
    git("switch", "-c", "side")
    commit("Aside")
    git("switch", "main")
    git("merge", "--no-ff", "-m", "Merge", "side")
    select = Repository(Path.cwd()).select
    assert [one.hash for one in select([f"{first}..main"])] == [first, git("rev-parse", "main")]
    assert [one.hash for one in select(["HEAD~1...", "side"])] == [
        first,
        git("rev-parse", "main"),
        ".",
        git("rev-parse", "side"),
    ]


def test_bad_commits_name_their_cause(tmp_path):
    line = f"jaxscale run {write('bench.py', BENCH)}:build --commits"
    assert "not in a git repository" in refusal(f"{line} main,.")
    commit("One"), commit("Two")
    assert "mian: there is no such commit" in refusal(f"{line} mian,.")
    assert "runs backwards" in refusal(f"{line} HEAD..HEAD~1")
    assert "write --commits main,." in refusal(f"{line} main .")
    assert "one range" in refusal(f"{line.replace('run', 'bisect')} HEAD~1..HEAD --jax 0.4.13..0.4.18")
    git("clone", "--depth", "1", tmp_path.as_uri(), "shallow")
    assert "shallow clone" in refusal(f"{line} HEAD~1,HEAD", cwd="shallow")


@pytest.mark.parametrize("interleaves", [True, False])
def test_a_gate_on_100_unchanged_benchmarks_stays_green_19_times_in_20(interleaves):
    workloads = (Workload(f"b{n}.py:build", Path(f"b{n}.py"), "v1", "call", "build") for n in range(100))
    plan = plan_for([Subject(one) for one in workloads], [release(OLDER), release(NEWER)], Request())
    results = [
        Machine(noise=seed, interleaves=interleaves, seconds=0.005, compile_s=0.2).run(plan) for seed in range(20)
    ]
    assert sum(one.status == 0 for one in results) >= 19
    assert len(summary(results[0])) < 65_536


def test_a_packages_version_is_a_thin_layer_and_moves_others_only_where_it_must(new):
    write("app.py", "import diffrax")
    plan = resolve(Request("app.py", jax=NEW, packages=(("optimistix", ("0.0.11", dict(new.packages)["optimistix"])),)))
    older, own = (case.environment for case in plan.cases)
    assert (older.python, older.jax, own) == (new.python, NEW, new)
    assert sorted(path.name for path in older.layers[0].iterdir() if (path / "__init__.py").exists()) == [
        "diffrax",
        "optimistix",
    ]
    assert "had to move diffrax" in plan.warnings[0]


def test_bisecting_a_package_ends_on_its_pin():
    write(
        "app.py",
        MODEL.format("0.002 if six.__version__ < '1.16' else 0.01") + "\nimport six\ndef build():\n    return step, ()",
    )
    done = command(f"jaxscale bisect app.py:build --package Six=1.14..1.16.0 --jax {NEW} --metric run", 1)
    assert "with six 1.16.0: " in done.stdout
    assert "requirement  six<1.16.0" in done.stdout.splitlines()


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("six=1.16.0,1.99", "1.99 is not a release; nearest"),
        ("jax=0.4.13,0.4.18", "--jax"),
        ("six", "write NAME=A,B"),
        ("six=1.15.0,1.16.0", "never imports the installed six"),
    ],
)
def test_bad_versions_name_their_cause(option, words):
    write("app.py", MODEL.format(0.001) + "\ndef build():\n    return step, ()")
    assert words in refusal(f"jaxscale run app.py:build --jax {NEW} --metric run --package {option}")


def test_with_takes_a_projects_extras_and_the_files_that_people_keep():
    write_project("lab", "lab", "")
    path = Path("lab/pyproject.toml")
    path.write_text(path.read_text().replace("[build", 'optional-dependencies = {test = ["six"]}\n[build'))
    write("base.txt", "chex==0.1.90 \\\n    --hash=sha256:00\n")
    write("all.txt", "-r base.txt\n-e ./lab[test]  # ours\n")
    assert [one.requirement.split(" @")[0] for one in resolve_extras(["all.txt"])] == ["chex==0.1.90", "lab[test]"]
    assert "has no extra tests; it has test" in refusal("jaxscale run scan --with lab[tests]")


def test_a_summary_of_many_findings_fits_in_a_comment():
    names = (f"{'folder/' * 20}b{n}.py:build" for n in range(300))
    subjects = [Subject(Workload(name, Path(name), "v1", "call", "build")) for name in names]
    result = Machine(planted={NEWER: 4}).run(plan_for(subjects, [release(OLDER), release(NEWER)], Request()))
    assert len(result.findings) >= 300
    assert 20_000 < len(summary(result)) < 65_536
