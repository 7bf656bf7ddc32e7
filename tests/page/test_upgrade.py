"""The page's answer to "can I upgrade?", in headless Chromium."""

import itertools
import re

import pytest
from jaxscale.axes import COMMITS, JAX, package
from jaxscale.model.environments import Commit
from jaxscale.model.launches import Answer, Array
from msgspec.structs import replace
from playwright.sync_api import expect

from support import HARDWARE, case_id, open_report, record, store, timed

A, B, C, D = (case_id(release) for release in ("0.5.0", "0.6.0", "0.7.0", "0.8.0"))


@pytest.fixture
def answer(page):
    def ask(before=A, after=B):
        open_report(page, f"#view=compare&from={before.environment}&to={after.environment}")
        return page.locator(".answer").inner_text()

    return ask


def store_line(*seconds):
    """Each neighbouring pair in a run of its own."""
    for (before, old), (after, new) in itertools.pairwise(zip((A, B, C, D), seconds, strict=False)):
        store(timed(before, old) + timed(after, new), [JAX.between(before, after)])


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ({}, "Yes, as far as these cases show"),
        ({"run_s": 0.005}, "Yes, as far as these cases show"),
        ({"run_s": 0.0125}, "With care: 1 case got slower, by up to 1.25x"),
        ({"run_s": 0.1}, "With care: 1 case got slower, by up to 10x"),
        ({"first_call_s": 5.0}, "With care: the first call got slower in 1 case, by up to 5.0x"),
        ({"memory": 800_000_000}, "With care: peak memory grew in 1 case, by up to 8.0x"),
        ({"outcome": "crash"}, "Not without checking: 1 case stopped working"),
        ({"outcome": "unsupported", "run_s": None, "first_call_s": None}, "Not without checking: 1 case stopped"),
    ],
)
def test_between_neighbours(answer, after, words):
    usual = {"run_s": 0.01, "first_call_s": 1.0, "memory": 100_000_000}
    store(
        [record(case, n, **fields) for n in range(7) for case, fields in ((A, usual), (B, usual | after))],
        command="asv",
    )
    assert answer().startswith(words)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        ((1, 2, 6, 6), "With care: 1 case got slower, by up to 6.0x"),
        ((1, 10, 10, 1), "Probably"),
        ((1, 0.1, 0.2, 0.2), "Probably"),
        ((1, 1, 1, 1), "Probably"),
        ((1, 1.1, 1.21, 1.33), "Check first: 1 case may be slower, by up to 1.33x"),
    ],
    ids=["two steps", "mended on the way", "a loss within a gain", "never compared", "small steps add up"],
)
def test_distant_releases_are_answered_from_the_steps_between(answer, seconds, words):
    store_line(*(one / 100 for one in seconds))
    assert answer(A, D).startswith(words)


def test_going_back_loses_the_gains(answer):
    store_line(0.1, 0.01)
    assert answer(B, A).startswith("With care: 1 case got slower, by up to 10x")


def test_a_step_across_a_release_that_fails_is_seen_and_named(page, answer):
    store(timed(A, 0.01) + [record(B, n, outcome="error") for n in range(2)] + timed(C, 0.2), command="asv")
    assert answer(A, C).startswith("With care: 1 case got slower, by up to 20x")
    expect(page.locator(".findings > li")).to_contain_text(["on jax 0.7.0: 20x slower than on 0.5.0"])


@pytest.mark.parametrize("together", [True, False])
def test_a_slower_first_call_between_releases_that_are_not_neighbours(answer, together):
    series = [timed(case, 0.01, first_call_s=seconds) for case, seconds in ((A, 1), (B, 1), (C, 10))]
    for launches in [list(itertools.chain(*series))] if together else series:
        store(launches, command="asv")
    expected = "With care: the first call got slower in 1 case" if together else "Check first: 1 case may be slower"
    assert answer(A, C).startswith(expected)


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ([timed(A, 0.01), timed(replace(B, version="v2"), 0.01)], "the workload was edited"),
        ([timed(A, 0.01), timed(B, 0.01)], "separate runs"),
        ([timed(A, 0.01, launches=1) + timed(B, 0.01, launches=1)], "1 pair cannot tell"),
        ([[record(case, n, outcome="hang") for case in (A, B) for n in range(2)]], "works on neither: hang"),
    ],
)
def test_without_a_verdict_the_answer_is_not_yes(answer, runs, reason):
    for launches in runs:
        store(launches, command="asv")
    assert re.match(f"Not known.*{reason}", answer())


def test_a_later_doubt_withdraws_a_yes(answer):
    store(timed(A, 0.01) + timed(B, 0.01), [JAX.between(A, B)])
    store(timed(A, 0.01, launches=4) + timed(B, 0.02, launches=4), [JAX.between(A, B)])
    assert answer().startswith("Check first: 1 case may be slower")


def test_a_newer_release_on_other_hardware_is_the_usual_question(page):
    runner = replace(HARDWARE, cpu="A runner's CPU")
    store([one for case in (A, B, C) for one in timed(case, 0.01)], command="asv")
    store(timed(C, 0.1, hardware=runner) + timed(D, 0.4, hardware=runner), command="asv")
    open_report(page)
    expect(page.locator("#choose-to")).to_have_value("0.8.0")
    expect(page.locator(".answer")).to_have_text("With care: 1 case got slower, by up to 4.0x.")
    page.get_by_label("From").select_option("0.5.0")
    expect(page.locator(".answer")).to_have_text("With care: 1 case got slower, by up to 4.0x.")


def test_one_program_on_a_later_release_does_not_become_the_usual_question(page):
    store([one for n in range(12) for case in (A, B) for one in timed(replace(case, workload=f"{n}.py"), 0.01)])
    store(timed(B, 0.01) + timed(C, 0.01))
    store(timed(replace(D, workload="other.py"), 0.01))
    open_report(page)
    expect(page.get_by_text("Of 12 cases: no change.")).to_be_visible()


def test_a_flaky_baseline_does_not_hide_a_slowdown(answer):
    store([*timed(A, 0.01), record(A, 7, outcome="hang"), *timed(B, 0.1)], command="asv")
    assert answer().startswith("With care: 1 case got slower, by up to 10x")


def test_a_gain_before_an_edit_says_nothing_about_what_follows(answer):
    store_line(0.05, 0.01)
    store(timed(replace(C, version="v2"), 0.5))
    assert answer(A, C).startswith("Not known")


def test_an_answer_is_compared_between_the_two_ends(answer):
    def returning(case, value):
        return timed(case, 0.01, answer=Answer((), (Array((3,), "float32", 1e-7, 0, value, (value,)),)))

    launches = returning(A, 1.0) + returning(B, 2.0) + returning(C, 2.0) + returning(D, 1.0)
    store(launches, [JAX.between(A, case) for case in (B, C, D)])
    assert ["answer changed" in answer(*pair) for pair in ((A, B), (B, C), (A, C), (A, D))] == [
        True,
        False,
        True,
        False,
    ]


def test_a_branch_that_is_behind_its_baseline_is_still_what_changed(page):
    main, branch = (case_id(commit=Commit(mark * 40, "Work", depth)) for mark, depth in (("a", 9), ("b", 5)))
    store(timed(main, 0.01) + timed(branch, 0.05), [COMMITS.between(main, branch)])
    open_report(page)
    expect(page.locator(".answer")).to_have_text("With care: 1 case got slower, by up to 5.0x.")
    expect(page.get_by_role("heading", name="Mended later")).to_have_count(0)


def test_a_packages_versions_are_not_taken_for_releases_of_jax(page):
    store_line(0.01, 0.01)
    old, new = (replace(A, workload="other.py", pins=(("diffrax", one.environment),)) for one in (A, B))
    store(timed(old, 0.01) + timed(new, 0.01), [package("diffrax").between(old, new)])
    open_report(page, "#view=compare")
    expect(page.get_by_text("Packages that differ: jax 0.5.0 → 0.6.0")).to_be_visible()
    page.get_by_label("Along").select_option("diffrax release")
    expect(page.get_by_text("Packages that differ")).to_have_count(0)


def test_a_release_can_be_set_beside_an_environment_of_the_readers(answer):
    own = case_id("python 3f2a1c")
    store(timed(A, 0.01))
    store(timed(own, 0.1))
    assert answer(A, own).startswith("Check first: 1 case may be slower, by up to 10x")
