"""Stock asv through the plugin, on a suite made by `jaxscale init`."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from jaxscale.environments.machine import hardware
from jaxscale.frontends.asv.comparing import by_preference
from jaxscale.judge.summary import by_case
from jaxscale.store.runs import read_runs

from support import NEW, OLD, ROOT, command, refusal, write

pytestmark = pytest.mark.long

WORKLOAD = f"""
    import os, time, jax
    def build(kind):
        is_old = jax.__version__ == "{OLD}"
        if kind == "crashes" and not is_old:
            os.abort()
        return time.sleep, (0.002 if is_old else 0.02,)
    build.params = {{"kind": ["slows", "crashes"]}}
"""
FAMILY = """
    from jaxscale import Cases, Family
    class App(Family):
        cases = [Cases("workloads/app.py:build")]
"""


def row(table, *words):
    return next(line for line in table.splitlines() if all(word in line for word in words))


@pytest.fixture(scope="module")
def continuous(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    command("jaxscale init", cwd=folder)
    write(folder / "benchmarks/workloads/app.py", WORKLOAD)
    write(folder / "benchmarks/example.py", FAMILY)
    return folder, command(f"asv continuous {OLD} {NEW}", 1, cwd=folder)


@pytest.fixture
def suite(continuous):
    shutil.copytree(continuous[0], ".", dirs_exist_ok=True)


def stored(release):
    return json.loads(next(Path("results").glob(f"*/{release}-jaxscale.json")).read_text())


def test_continuous_prints_its_table_and_the_cause_despite_a_failure(continuous):
    output = continuous[1].stdout
    assert row(output, "track_run", "slows", "|").startswith("| +")
    assert row(output, "track_run", "crashes", "|").startswith("| !")
    assert "SIGABRT" in output


@pytest.mark.parametrize("line", [f"asv compare {OLD} {NEW}", f"asv show {NEW}", f"asv run {NEW} --quick -b slows"])
def test_no_table_has_rows_that_do_not_apply(suite, line):
    output = command(line).stdout
    assert ("slows" in output, "n/a" in output) == (True, False)


def test_compare_shows_the_failure_rate(suite):
    assert row(command(f"asv compare v{OLD} {NEW}").stdout, "failure_rate", "crashes").startswith("| +")


def test_imported_versions_and_a_sample_for_each_launch_are_stored_without_a_host_name(suite):
    results = stored(OLD)
    assert (results["requirements"]["jax"], results["requirements"]["jaxlib"]) == (OLD, OLD)
    cases = sorted(
        {one.case for one in read_runs(Path("results"))[0].launches if one.case.environment == OLD},
        key=str,
        reverse=True,
    )
    samples = results["results"]["example.App.track_run"][results["result_columns"].index("samples")]
    assert [len(launches) for launches in samples] == [
        len(by_case(read_runs(Path("results"))[0].launches)[case]) for case in cases
    ]
    assert f'"{socket.gethostname()}"' not in json.dumps(results)


def test_quick_does_not_overwrite_better_results(suite):
    before = stored(OLD)["results"]["example.App.track_run"][0]
    command(f"asv run {OLD} --quick -b track_run")
    assert stored(OLD)["results"]["example.App.track_run"][0] == before


def test_launches_alone_are_enough_offline(suite, tmp_path):
    for derived in Path("results").glob("**/*.json"):
        derived.unlink()
    offline = {"JAXSCALE_CACHE": str(tmp_path / "empty"), "UV_DEFAULT_INDEX": "http://127.0.0.1:1/simple"}
    assert "track_run" in command(f"asv compare {OLD} {NEW}", env=offline).stdout
    assert "track_run" in command(f"asv show {NEW}", env=offline).stdout
    command("asv publish", env=offline)
    assert list(json.loads(Path(".asv/html/index.json").read_text())["revision_to_hash"].values()) == [OLD, NEW]
    assert 'href="report.html"' in Path(".asv/html/index.html").read_text()
    assert 'href="index.html"' in Path(".asv/html/report.html").read_text()


def test_compare_prefers_this_machine_and_then_the_fullest():
    assert by_preference({"a": 2, "b": 31, hardware().name: 1}) == [hardware().name, "b", "a"]


def copy_to_other_hardware():
    """Gives the file of this machine's launches."""
    (launches,) = Path("results/launches").glob("*/*.jsonl")
    other = launches.read_text().replace('"cpu":"', '"cpu":"Other ').replace('"run":"', '"run":"x')
    write(f"results/launches/other/x{launches.name}", other)
    return launches


def test_results_of_other_hardware_merge_by_copying(suite):
    copy_to_other_hardware()
    assert "results from other" not in command(f"asv compare {OLD} {NEW}").stderr
    command("asv publish")
    assert len(json.loads(Path(".asv/html/index.json").read_text())["machines"]) == 2


def test_compare_takes_the_cases_that_this_machine_lacks_from_another(suite):
    launches = copy_to_other_hardware()
    launches.write_text(launches.read_text().replace("crashes", "undeclared"))
    done = command(f"asv compare {OLD} {NEW}")
    assert (" and other" in done.stderr, "crashes" in done.stdout) == (True, True)


def test_releases_do_not_match_by_prefix(suite):
    (launches,) = Path("results/launches").glob("*/*.jsonl")
    launches.write_text(launches.read_text().replace(NEW, "0.9.0.1"))
    assert "no machine has results" in refusal(f"asv compare {OLD} 0.9.0")
    assert "track_run" not in command("asv show 0.9.0").stdout
    launches.write_text(launches.read_text().replace(OLD, "0.9.0"))
    assert row(command("asv compare 0.9.0 0.9.0.1").stdout, "track_run", "slows").startswith("| +")


def test_editing_a_helper_changes_the_version(suite):
    write("benchmarks/workloads/helper.py", "SIZE = 1")
    write("benchmarks/workloads/app.py", WORKLOAD + "    import helper\n")
    versions = set()
    for size in (1, 2):
        write("benchmarks/workloads/helper.py", f"SIZE = {size}")
        command("asv run -b just-discover")
        versions.add(json.loads(Path("results/benchmarks.json").read_text())["example.App.track_run"]["version"])
    assert len(versions) == 2


def test_releases_in_a_list_alternate(suite):
    progress = command("asv run 0.4.30,0.4.31,0.4.33 -b track_run.*slows -a repeat=2 -v").stderr
    assert re.findall(r"round [12]: .*jax 0\.4\.(\d+)", progress) == ["30", "31", "33", "33", "31", "30"]


def test_find_includes_the_first_release_of_its_range(suite):
    write("benchmarks/workloads/app.py", WORKLOAD.replace(OLD, "0.4.30"))
    assert "Greatest regression found: 0.4.31" in command("asv find 0.4.30..0.4.33 'track_run.*slows'").stdout


def test_a_pattern_that_selects_nothing_is_named_beside_one_that_does(suite):
    done = command(f"asv run {NEW} --quick --dry-run -b 'track_run.*slows' -b nothing")
    assert done.stderr.count("matches no benchmark") == 1
    assert "-b nothing matches" in done.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("asv run 0.4.32", "yanked"),
        ("asv run -b nothing", "matches no benchmark"),
        ("asv run --python=same --quick", "has no JAX"),
        ("asv rm everything", "derived"),
    ],
)
def test_bad_input_changes_no_result(suite, line, words):
    before = {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}
    assert words in refusal(line)
    assert {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()} == before


def test_what_would_measure_another_jax_is_refused(suite):
    config = json.loads(Path("asv.conf.json").read_text())
    write("asv.conf.json", json.dumps(config | {"matrix": {"req": {"jax": ["0.4.31"]}}}))
    assert "matrix" in refusal("asv run")
    write("benchmarks/example.py", FAMILY.rstrip(" ") + "\n    def time_it(): pass")
    assert "ordinary asv benchmark" in refusal("asv check")


def test_check_finds_a_missing_function(suite):
    write("benchmarks/example.py", FAMILY.replace(":build", ":biuld"))
    assert "no function biuld" in refusal("asv check")


def test_the_built_in_suite_checks():
    assert "No problems found" in command("asv check", cwd=ROOT).stdout


def test_find_is_not_misled_by_a_release_without_a_result(suite):
    write(
        "benchmarks/workloads/app.py",
        """
        import time, jax
        def build():
            if jax.__version__ == "0.4.26":
                raise NotImplementedError
            assert jax.__version__ != "0.4.30"
            return time.sleep, (0.03 if jax.__version__ == "0.4.33" else 0.003,)
        """,
    )
    found = command("asv find 0.4.25,0.4.26,0.4.30,0.4.31,0.4.33 track_run").stdout
    assert found.splitlines()[-1] == "Greatest regression found: 0.4.33 (since 0.4.31)"


def sleeping(old_s, new_s, family=FAMILY):
    code = f"import time, jax\ndef build():\n return time.sleep, ({old_s} if jax.__version__ == '{OLD}' else {new_s},)"
    write("benchmarks/workloads/app.py", code)
    write("benchmarks/example.py", family)


@pytest.mark.parametrize(("new_s", "options", "status"), [(0.0565, "", 0), (0.064, "", 1), (0.064, "--factor 1.5", 0)])
def test_continuous_and_compare_use_the_judges_threshold(suite, new_s, options, status):
    sleeping(0.05, new_s)
    measuring = command(f"asv continuous {OLD} {NEW} -b track_run --no-only-changed {options}", status)
    for table in (measuring.stdout, command(f"asv compare {OLD} {NEW} {options}").stdout):
        assert row(table, "track_run", "|").startswith("| +" if status else "|  ")


def test_a_better_rate_is_no_regression(suite):
    rate = "        def track_rate(self, case): return self._samples((case,), lambda run_s: 1 / run_s)\n"
    sleeping(0.02, 0.002, f"{FAMILY}{rate}        vars(track_rate).update(metric='run', is_rate=True)\n")
    output = command(f"asv continuous {OLD} {NEW} -b track_rate -a repeat=1").stdout
    assert (row(output, "track_rate", "|")[:3], "PERFORMANCE INCREASED" in output) == ("| -", True)


def test_options_are_honoured_or_said_to_be_ignored(suite, old):
    sleeping(0.001, 600)
    cpu = min(os.sched_getaffinity(0))
    done = command(f"asv run --python={old.python} --cpu-affinity {cpu} -a rounds=2 -a repeat=2 -a number=5")
    launches = read_runs(Path("results"))[-1].launches
    assert [(one.context.jax, one.context.placements[0].cpus) for one in launches] == [(OLD, str(cpu))] * 4
    assert "-a number is ignored" in done.stderr
    assert "from 1 to 99" in refusal("asv run -a repeat=5,3,0")
    assert "timed out after 3 s" in command(f"asv run {NEW} --quick -a timeout=3").stdout
    assert "its own Python" in refusal("asv run --python=3.12")


def test_compare_does_not_mark_across_settings_of_the_shell(suite):
    sleeping(0.02, 0.002)
    shutil.rmtree("results")
    command(f"asv run {OLD} -b track_run -a repeat=3")
    command(f"asv run {NEW} -b track_run -a repeat=3", env={"OPENBLAS_NUM_THREADS": "1"})
    table = command(f"asv compare {OLD} {NEW}").stdout
    assert (row(table, "track_run", "|")[:3], "different settings" in table) == ("| x", True)


def test_gh_pages_has_our_page(suite):
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    subprocess.run(["git", "init", "-q"], check=True)
    command("asv gh-pages --no-push", env=identity)
    assert "Can I upgrade?" in subprocess.check_output(["git", "show", "gh-pages:report.html"], text=True)
