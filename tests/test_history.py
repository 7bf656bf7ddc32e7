"""What the page makes of stored runs: its verdicts, before any browser draws them."""

import itertools
import re
import shutil

import pytest
from jaxscale.axes import AXES, JAX, RANKS
from jaxscale.output.page.data import page_data
from jaxscale.store.runs import read_runs
from msgspec.structs import replace

from support import RESULTS, ROOT, case_id, record, store, timed

X, A, B, C = (case_id(release) for release in ("0.4.0", "0.5.0", "0.6.0", "0.7.0"))
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def machine():
    return page_data(read_runs(RESULTS)).machines[0]


def answer(before=A, after=B):
    return machine().upgrades[before.environment][after.environment].answer


def findings():
    return [(one.kind, one.on, one.confirmed, one.mended) for one in machine().findings]


@pytest.mark.parametrize(("factor", "words"), [(1, "Yes"), (0.5, "Yes"), (1.25, "With care"), (1.4, "With care")])
def test_a_clean_step_from_asv_run(factor, words):
    store(timed(A, 0.01) + timed(B, 0.01 * factor), command="asv")
    assert answer().startswith(words)


@pytest.mark.parametrize("together", [True, False])
def test_a_slower_first_call_between_releases_that_are_not_neighbours(together):
    series = [timed(case, 0.01, first_call_s=seconds) for case, seconds in ((A, 1), (B, 1), (C, 10))]
    for launches in [list(itertools.chain(*series))] if together else series:
        store(launches, command="asv")
    expected = "With care: the first call got slower in 1 case" if together else "Check first: 1 case did worse"
    assert answer(A, C).startswith(expected)


def test_small_steps_that_add_up_are_no_yes():
    store(timed(A, 0.0100) + timed(B, 0.0114) + timed(C, 0.0130), command="asv")
    assert [answer(*pair).split(",")[0][:9] for pair in ((A, B), (B, C), (A, C))] == ["Yes", "Yes", "With care"]


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ([timed(A, 0.01), timed(replace(B, version="v2"), 0.01)], "the workload was edited"),
        ([timed(A, 0.01), timed(B, 0.01)], "separate runs"),
        ([timed(A, 0.01, launches=1) + timed(B, 0.01, launches=1)], "1 pair cannot tell"),
        ([[record(case, n, outcome="hang") for case in (A, B) for n in range(2)]], "gave no time: hang"),
    ],
)
def test_without_a_verdict_the_answer_is_not_yes(runs, reason):
    for launches in runs:
        store(launches, command="asv")
    assert answer().startswith("Not known")
    assert reason in answer()


def test_a_setting_in_the_shell_is_not_credited_to_a_release():
    three = {case: replace(case, ranks=3) for case in (A, B)}
    store(timed(A, 0.1) + timed(three[A], 2), [RANKS.between(A, three[A])])
    for case in (A, B):
        cured = timed(case, 0.1, ambient=ONE_THREAD) + timed(three[case], 0.15, ambient=ONE_THREAD)
        store(cured, [RANKS.between(case, three[case])])
    assert findings() == [("blowup", "0.5.0", True, None)]
    assert [one.answer for one in machine().ranks["0.5.0"]] == ["Blows up from 3 ranks", "No blow-up up to 3 ranks"]
    assert machine().ranks["0.6.0"][0].workloads[0][0] == "app.py:build OPENBLAS_NUM_THREADS=1"


def test_a_run_that_never_compares_two_releases_leaves_their_regression():
    store(timed(A, 0.010) + timed(B, 0.013), [JAX.between(A, B)])
    later = timed(X, 0.0115, launches=4) + timed(A, 0.010, launches=4) + timed(B, 0.013, launches=4)
    store(later, [JAX.between(X, A), JAX.between(X, B)])
    assert ("regression", "0.6.0", True, None) in findings()


def test_a_later_doubt_withdraws_a_yes():
    store(timed(A, 0.01) + timed(B, 0.01), [JAX.between(A, B)])
    store(timed(A, 0.01, launches=4) + timed(B, 0.02, launches=4), [JAX.between(A, B)])
    assert answer().startswith("Check first: 1 case may be slower")


@pytest.mark.parametrize("how", ["copied", "doubled", "conflict", "crlf copy"])
def test_the_same_launches_twice_are_no_more_evidence(how, capsys):
    store(timed(A, 0.01, launches=4) + timed(B, 0.02, launches=4), command="asv")
    (path,), before = RESULTS.glob("launches/*/*"), read_runs(RESULTS)
    text, copy = path.read_text(), path.with_name(f"{path.stem} (1).jsonl")
    if how == "copied":
        shutil.copy(path, copy)
    elif how == "crlf copy":
        copy.write_text(text, newline="\r\n")
    elif how == "doubled":
        path.write_text("".join(line * 2 for line in text.splitlines(keepends=True)))
    else:
        path.write_text(f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> theirs\n")
    assert read_runs(RESULTS) == before
    assert (findings(), capsys.readouterr().err) == ([("inconclusive", "0.6.0", False, None)], "")


def test_two_runs_in_one_file_stay_apart():
    store(timed(A, 0.01))
    store(timed(B, 0.1))
    before, (first, second) = read_runs(RESULTS), sorted(RESULTS.glob("launches/*/*"))
    first.write_text(first.read_text() + second.read_text())
    second.unlink()
    assert read_runs(RESULTS) == before


def test_a_published_command_says_what_to_fill_in():
    old, new = (case_id(f"python {mark * 6}", setting=("BATCH=<hidden 4c66>",)) for mark in "ab")
    store(timed(old, 0.01) + timed(new, 0.1), [AXES["python"].between(old, new)])
    assert machine().findings[0].command == (
        "jaxscale run app.py:build --python PATH/TO/BASELINE_ENVIRONMENT,PATH/TO/ENVIRONMENT --env BATCH=FILL_IN"
    )


def test_the_pages_script_compares_no_measurement_with_a_threshold():
    """Only the charts do arithmetic on times, to place them."""
    scripts = [path for path in (ROOT / "harness/jaxscale/output/page/assets").glob("*.js") if path.stem != "charts"]
    assert len(scripts) > 3
    assert not [path.name for path in scripts if re.search(r"\.ratio|\b1\.[25]\b", path.read_text())]
