"""What the page makes of stored runs: its findings and their stories, before any browser draws them."""

import re
import shutil

import pytest
from jaxscale.axes import AXES, COMMITS, JAX, RANKS
from jaxscale.model.comparisons import Comparison
from jaxscale.model.environments import Commit
from jaxscale.model.launches import Failure
from jaxscale.store.runs import Recorder, Run, read_runs
from msgspec.structs import replace

from support import HARDWARE, RESULTS, ROOT, case_id, longest_history, record, store, timed, told_findings

X, A, B, C = (case_id(release) for release in ("0.4.0", "0.5.0", "0.6.0", "0.7.0"))
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def findings():
    return [(story.kind, on, story.confirmed, member.mended) for story, member, on in told_findings()]


def stories():
    return longest_history().stories


def mended(kind, on):
    return [note for own_kind, own_on, _, note in findings() if (own_kind, own_on) == (kind, on)]


def rank_answers(on="0.5.0"):
    return [one.answer for one in longest_history().ranks.get(on, [])]


def test_a_setting_in_the_shell_is_not_credited_to_a_release():
    three = {case: replace(case, ranks=3) for case in (A, B)}
    store(timed(A, 0.1) + timed(three[A], 2), [RANKS.between(A, three[A])])
    for case in (A, B):
        cured = timed(case, 0.1, ambient=ONE_THREAD) + timed(three[case], 0.15, ambient=ONE_THREAD)
        store(cured, [RANKS.between(case, three[case])])
    assert findings() == [("blowup", "0.5.0", True, None)]
    assert rank_answers() == ["Blows up at 3 ranks; 2 not tried", "No blow-up up to 3 ranks"]
    assert longest_history().ranks["0.6.0"][0].workload == "app.py:build OPENBLAS_NUM_THREADS=1"


def test_a_run_that_never_compares_two_releases_leaves_their_regression():
    store(timed(A, 0.010) + timed(B, 0.013), [JAX.between(A, B)])
    later = timed(X, 0.0115, launches=4) + timed(A, 0.010, launches=4) + timed(B, 0.013, launches=4)
    store(later, [JAX.between(X, A), JAX.between(X, B)])
    assert ("regression", "0.6.0", True, None) in findings()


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
    assert stories()[0].command == (
        "jaxscale explain app.py:build --python PATH/TO/BASELINE_ENVIRONMENT,PATH/TO/ENVIRONMENT --env BATCH=FILL_IN"
    )


def test_the_pages_script_knows_no_threshold():
    """Only the charts have constants beside a measurement, to place it."""
    scripts = list((ROOT / "harness/jaxscale/publish/page/assets").glob("*.js"))
    judging = [path for path in scripts if path.stem not in ("charts", "lines", "pictures")]
    assert len(judging) > 3
    assert not [path.name for path in judging if re.search(r"\b1\.[25]\b(?!, dash)", path.read_text())]


def test_a_story_says_which_release_mended_it():
    releases = ("0.5.0", "0.6.0", "0.7.0", "0.8.0")
    launches = [one for on, s in zip(releases, (0.01, 1, 0.1, 0.01), strict=True) for one in timed(case_id(on), s)]
    launches += [record(case_id(on, "stuck.py"), n, outcome="hang") for on in releases[:2] for n in range(2)]
    store(launches + timed(case_id("0.7.0", "stuck.py"), 0.01), command="asv")
    assert [(one.title, one.when, one.mended) for one in stories() if one.status == "mended"] == [
        ("hang", "0.5.0 to 0.6.0", "runs again on jax 0.7.0"),
        ("regression", "0.6.0", "back to 1x of 0.5.0 on jax 0.8.0"),
    ]


def test_an_error_is_one_story_on_any_rank_and_another_error_does_not_delay_its_mending():
    def failing(case, detail):
        return [replace(record(case, n, outcome="error"), failure=Failure(detail)) for n in range(2)]

    store(failing(X, "rank 0, in build: ValueError: a") + timed(A, 0.01) + timed(C, 0.01))
    store(failing(replace(X, ranks=2), "rank 1, in first call: ValueError: a") + timed(replace(A, ranks=2), 0.01))
    store(failing(B, "rank 0, in build: TypeError: b"))
    assert sorted((one.when, one.mended) for one in stories()) == [
        ("0.4.0", "runs again on jax 0.5.0"),
        ("0.6.0", "runs again on jax 0.7.0"),
    ]


def test_what_still_stands_comes_before_what_was_mended():
    store([record(case_id("0.5.0", "stuck.py"), n, outcome="hang") for n in range(2)])
    store(timed(case_id("0.6.0", "stuck.py"), 0.01))
    store(timed(case_id("0.6.0"), 0.1) + timed(case_id("0.6.0", ranks=3), 2))
    assert [(one.kind, one.status) for one in stories()] == [("blowup", "standing"), ("failure", "mended")]


@pytest.mark.parametrize(("sibling", "status", "size"), [(1.3, "mended", 100), (20, "standing", 20)])
def test_a_step_in_many_cases_is_one_story_led_by_what_still_hurts(sibling, status, size):
    times = {1: (0.01, 1, 0.01), 2: (0.01, 0.01 * sibling, 0.01 * sibling)}
    cases = [(replace(case, params=(("n", n),)), s) for n in times for case, s in zip((A, B, C), times[n], strict=True)]
    store([one for case, seconds in cases for one in timed(case, seconds)], command="asv")
    (story,) = (one for one in stories() if one.kind == "regression")
    assert (story.status, story.members[0].size, len(story.members)) == (status, size, 2)


def test_a_change_against_a_distant_baseline_is_told_at_its_step():
    store(timed(A, 0.01) + timed(B, 0.1) + timed(C, 0.1), [JAX.between(A, B), JAX.between(A, C)])
    assert findings() == [("regression", "0.6.0", True, None)]


@pytest.mark.parametrize(
    ("later", "note"),
    [
        ({"0.6.0": (0.1, 0.15), "0.7.0": (0.1, 0.15)}, "no blow-up on jax 0.6.0"),
        ({"0.6.0": (0.1, 0.15), "0.7.0": (0.1, 2)}, None),
        ({"0.6.0": (None, 2)}, None),
        ({"0.5.0 +scipy==1.11.4": (0.1, 0.15)}, None),
    ],
    ids=["gone", "came back", "no baseline", "same release"],
)
def test_a_blow_up_is_mended_only_where_later_releases_show_it(later, note):
    for on, times in {"0.5.0": (0.1, 2), **later}.items():
        store([one for n, s in zip((1, 3), times, strict=True) if s for one in timed(case_id(on, ranks=n), s)])
    assert mended("blowup", "0.5.0") == [note]


@pytest.mark.parametrize(("three_ranks", "note"), [(0.009, None), (0.003, "no blow-up on jax 0.6.0")])
def test_a_blow_up_that_slips_under_the_least_loss_is_not_mended(three_ranks, note):
    for on, times in {"0.5.0": (0.0005, 0.012), "0.6.0": (0.0005, three_ranks)}.items():
        store([one for n, s in zip((1, 3), times, strict=True) for one in timed(case_id(on, ranks=n), s)])
    assert (mended("blowup", "0.5.0"), mended("blowup", "0.6.0")) == ([note], [])


def store_ranks_on(cpu, three_ranks):
    hardware = replace(HARDWARE, cpu=cpu)
    sides = [side for on, s in three_ranks.items() for side in ((case_id(on), 0.1), (case_id(on, ranks=3), s))]
    store([record(case, n, run_s, hardware=hardware) for n in range(7) for case, run_s in sides])


@pytest.mark.parametrize(
    ("others", "note"),
    [
        ([{"0.6.0": 2, "0.7.0": 0.15}], "no blow-up on jax 0.7.0"),
        ([{"0.6.0": 2, "0.7.0": 2}, {"0.7.0": 2, "0.8.0": 0.15}], "no blow-up on jax 0.8.0"),
        ([{"0.6.0": 0.15, "0.7.0": 0.15}], None),
        ([{"0.5.0": 2, "0.6.0": 0.15}], None),
        ([{"0.7.0": 0.15}], None),
    ],
    ids=["gone", "gone on a third", "never there", "still here", "no predecessor"],
)
def test_other_hardware_mends_only_what_it_reproduced(others, note):
    store_ranks_on("First", {"0.4.0": 2, "0.5.0": 2, "0.6.0": 2})
    for index, three_ranks in enumerate(others):
        store_ranks_on(f"Runner {index}", three_ranks)
    assert mended("blowup", "0.5.0") == [note]


def test_a_release_from_other_hardware_continues_the_line_by_its_ratio():
    first, second = (replace(HARDWARE, cpu=name) for name in ("First", "Second"))
    store(timed(X, 0.01) + timed(A, 0.02) + timed(replace(A, workload="other.py"), 1), command="asv")
    store(timed(A, 0.2, hardware=first) + timed(B, 0.6, hardware=first), command="asv")
    store(timed(B, 5, hardware=second) + timed(C, 1, hardware=second), command="asv")
    assert line_of_first_row() == [
        ("0.4.0", 0.01, None),
        ("0.5.0", 0.02, None),
        ("0.6.0", 0.06, "First, 2 cores"),
        ("0.7.0", 0.012, "Second, 2 cores"),
    ]
    assert mended("regression", "0.6.0") == ["back to 0.6x of 0.5.0 on jax 0.7.0"]


def line_of_first_row():
    return sorted(
        (one.on, one.values.get("run", [None])[0], one.joint) for one in longest_history().cells if one.row == 0
    )


def test_a_line_is_continued_backwards_across_its_gaps_and_past_a_failure():
    earlier = replace(HARDWARE, cpu="Earlier")
    oldest, newest = case_id("0.3.0"), case_id("0.8.0")
    others = [one for name in "abcd" for one in timed(replace(newest, workload=f"z{name}.py"), 1)]
    store(timed(B, 0.04) + timed(newest, 0.08) + others, command="asv")
    hangs = [record(X, n, outcome="hang", hardware=earlier) for n in range(2)]
    times = {oldest: 0.5, A: 1, B: 4, C: 8, newest: 8}
    store(hangs + [one for case, s in times.items() for one in timed(case, s, hardware=earlier)], command="asv")
    assert line_of_first_row() == [
        ("0.3.0", 0.005, "Earlier, 2 cores"),
        ("0.4.0", None, "Earlier, 2 cores"),
        ("0.5.0", 0.01, "Earlier, 2 cores"),
        ("0.6.0", 0.04, None),
        ("0.7.0", 0.08, "Earlier, 2 cores"),
        ("0.8.0", 0.08, None),
    ]
    confirmed = {(kind, on) for kind, on, is_confirmed, _ in findings() if is_confirmed}
    assert confirmed == {("failure", "0.4.0"), *(("regression", on) for on in ("0.5.0", "0.6.0", "0.7.0"))}


@pytest.mark.parametrize("why", ["separate runs", "it ends otherwise there", "edited"])
def test_other_hardware_that_shows_nothing_about_the_line_does_not_continue_it(why):
    runner, later = replace(HARDWARE, cpu="Runner"), replace(B, version="v2") if why == "edited" else B
    ending = [record(A, n, outcome="hang") for n in range(2)] if why == "it ends otherwise there" else timed(A, 0.01)
    store(timed(X, 0.01) + ending + timed(replace(X, workload="other.py"), 1), command="asv")
    before, after = timed(A, 0.1, hardware=runner), timed(later, 0.1, hardware=runner)
    for launches in [before, after] if why == "separate runs" else [before + after]:
        store(launches, command="asv")
    assert "0.6.0" not in longest_history().titles


def test_a_failure_that_came_back_is_not_mended():
    store([record(case_id(on), n, outcome="crash") for on in ("0.5.0", "0.7.0") for n in range(2)])
    store(timed(case_id("0.6.0"), 0.01))
    assert mended("failure", "0.5.0") == [None]


def test_releases_are_neighbours_only_with_the_same_added_packages():
    for on, seconds in (("0.5.0", 0.01), ("0.5.0 +optax", 0.1), ("0.6.0", 0.01), ("0.6.0 +optax", 1)):
        store(timed(case_id(on), seconds))
    (story,) = stories()
    assert (story.command, story.when) == ("jaxscale run app.py:build --jax 0.5.0,0.6.0 --with optax", "0.6.0 +optax")


def test_an_interrupted_run_does_not_hide_a_blow_up():
    recorder = Recorder(RESULTS, Run.new("run"), "key")
    for launch in timed(case_id(), 0.1)[:2] + timed(case_id(ranks=3), 2)[:2]:
        recorder.add([launch])
    assert rank_answers() == ["Unclear at 3 ranks"]


def test_counts_from_separate_runs_give_a_blow_up_that_is_not_confirmed():
    store(timed(case_id(), 0.1))
    store(timed(case_id(ranks=3), 2))
    assert (rank_answers(), findings()) == (["Unclear at 3 ranks"], [("blowup", "0.5.0", False, None)])


def test_ranks_that_were_never_compared_get_no_answer():
    store(timed(case_id("0.5.0"), 0.1) + timed(case_id("0.6.0", ranks=3), 2))
    assert longest_history().ranks == {}


def test_a_later_run_clears_a_blow_up():
    one, three = case_id(), case_id(ranks=3)
    for seconds, launches, kinds in ((2, 7, ["blowup"]), (0.15, 3, [])):
        store(timed(one, 0.1)[:launches] + timed(three, seconds)[:launches], [Comparison(RANKS, one, three, "1", "3")])
        assert [finding.kind for finding in stories()] == kinds


def test_a_failure_that_needs_devices_is_not_blamed_on_ranks():
    fine = [one for ranks in (1, 2) for one in timed(case_id(ranks=ranks), 0.01)]
    store(fine + [record(case_id(devices=2, ranks=ranks), outcome="hang") for ranks in (1, 2)])
    assert rank_answers() == ["Fails at 1 rank with 2 devices"]


def test_a_change_is_confirmed_or_cleared_by_alternating_launches():
    def regressions():
        return [one.confirmed for one in stories() if one.kind == "regression"]

    before, after = case_id("0.5.0"), case_id("0.6.0")
    store(timed(before, 0.01))
    store(timed(after, 0.1))
    assert regressions() == [False]
    comparison = Comparison(JAX, before, after, "0.5.0", "0.6.0")
    store(timed(before, 0.01) + timed(after, 0.1), [comparison])
    assert regressions() == [True]
    store(timed(before, 0.01)[:3] + timed(after, 0.01)[:3], [comparison])
    assert regressions() == [True]  # three pairs cannot show that they are the same
    store(timed(before, 0.01)[:4] + timed(after, 0.01)[:4], [comparison])
    assert regressions() == []
    store(timed(replace(after, version="v2"), 0.1))
    assert regressions() == []


@pytest.mark.parametrize(("launches", "expected"), [(7, ("regression", True)), (5, ("inconclusive", False))])
def test_a_moderate_change_in_one_asv_run_needs_seven_pairs(launches, expected):
    store(timed(case_id("0.5.0"), 0.01)[:launches] + timed(case_id("0.6.0"), 0.02)[:launches], command="asv")
    (finding,) = stories()
    assert (finding.kind, finding.confirmed) == expected


def test_a_failure_names_the_release_on_which_it_was_fine():
    store(timed(case_id("0.5.0"), 0.01), command="asv")
    store([record(case_id("0.6.0"), number, outcome="hang") for number in range(2)], command="asv")
    (finding,) = stories()
    assert finding.members[0].sentence.endswith("fine on 0.5.0")


def test_the_answer_on_ranks_is_the_trouble_at_the_fewest():
    hangs = [record(case_id(ranks=2), n, outcome="hang") for n in range(2)]
    store(timed(case_id(), 0.1) + hangs + timed(case_id(ranks=3), 2))
    assert rank_answers() == ["Fails at 2 ranks"]


def test_an_answer_on_ranks_from_other_hardware_says_so():
    store_ranks_on("First", {"0.4.0": 2, "0.5.0": 2, "0.6.0": 2})
    store_ranks_on("Runner", {"0.6.0": 0.15, "0.7.0": 0.15})
    assert rank_answers("0.7.0") == ["No blow-up up to 3 ranks, on other hardware (Runner, 2 cores)"]


def test_times_that_no_ratio_joins_are_not_drawn_beside_the_historys():
    runner = replace(HARDWARE, cpu="Runner")
    store(timed(X, 0.01) + timed(replace(X, workload="other.py"), 1) + [record(A, n, outcome="hang") for n in range(2)])
    store([record(A, n, outcome="hang", hardware=runner) for n in range(2)] + timed(B, 5, hardware=runner))
    assert [(one.outcome, one.values) for one in longest_history().cells if one.on == "0.6.0"] == [("ok", {})]
    assert mended("failure", "0.5.0") == ["runs again on jax 0.6.0"]


def at_commit(name, depth=0):
    return case_id(commit=Commit(name, "", depth))


def test_a_working_tree_that_was_mended_takes_its_finding_with_it():
    head = at_commit("a" * 40)
    for started, (tree, seconds, kinds) in enumerate([(".1", 0.1, ["regression"]), (".2", 0.01, [])]):
        launches = timed(head, 0.01, started=started) + timed(at_commit(tree), seconds, started=started)
        store(launches, [COMMITS.between(head, at_commit(tree))])
        assert [one.kind for one in stories()] == kinds


def test_a_failure_that_a_commit_ends_is_mended():
    broken, fixed = at_commit("a" * 40, 1), at_commit("b" * 40, 2)
    store([record(broken, n, outcome="crash") for n in range(2)] + timed(fixed, 0.01), [COMMITS.between(broken, fixed)])
    assert [(one.when, one.mended) for one in stories()] == [("aaaaaaaa", "runs again at bbbbbbbb")]


def test_a_change_that_a_finer_threshold_confirmed_stays_on_the_page():
    store(timed(A, 0.01) + timed(B, 0.011), [replace(JAX.between(A, B), threshold=1.05)])
    assert findings() == [("regression", "0.6.0", True, None)]
