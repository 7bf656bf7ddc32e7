"""The page of a user's own project, and its explanations and plans, in headless Chromium."""

from pathlib import Path

import pytest
from jaxscale.axes import COMMITS, DEVICES, JAX
from jaxscale.judge.findings import timing_findings
from jaxscale.judge.summary import by_case
from jaxscale.judge.verdicts import verdicts_for
from jaxscale.model.cases import COMPILED_METRICS
from jaxscale.model.compiled import Compiled, MemoryParts
from jaxscale.model.environments import Commit
from jaxscale.model.findings import Cause, Cure, Diagnosis
from jaxscale.model.places import Place
from jaxscale.store.runs import Recorder, Run
from msgspec.structs import replace
from playwright.sync_api import expect

from support import RESULTS, case_id, commit, git, open_report, record, store, timed

pytestmark = pytest.mark.long

PATCH = "--- a/app.py\n+++ b/app.py\n@@ -1,1 +1,2 @@\n+@jax.jit  # <b>\n def step(x):\n"


def finish(launches, findings=(), verdicts=(), diagnoses=()):
    recorder = Recorder(RESULTS, Run.new("explain"), "key")
    for one in launches:
        recorder.add([one])
    recorder.finish(findings, verdicts, diagnoses)


def test_the_page_is_about_the_project_and_what_its_run_asked(page):
    commits = [Commit(commit(subject), subject, depth) for depth, subject in enumerate(("Start", "Sort <twice>"))]
    before, after = (case_id("python 6615a0", commit=one) for one in commits)
    store([one for n in (1, 2) for one in timed(case_id(workload="other.py", devices=n), 0.02)])
    store(timed(before, 0.02) + timed(after, 0.1), [COMMITS.between(before, after)])
    page.set_viewport_size({"width": 360, "height": 640})
    open_report(page)
    expect(page.locator("h1")).to_have_text(Path.cwd().name)
    expect(page.get_by_role("heading", name="Did it get slower?")).to_be_visible()
    expect(page.locator(".answer")).to_be_in_viewport(ratio=1)
    expect(page.locator("#choose-to")).to_contain_text(f"Sort <twice> ({git('log', '-1', '--format=%cs')})")
    expect(page.locator(".programs")).to_contain_text("other.py")
    expect(page.locator(".lede")).to_contain_text("(environment 6615a0)")
    expect(page.locator(".decisive")).to_contain_text("app.py:build")
    expect(page.locator(".card .command")).to_contain_text("jaxscale explain app.py:build")
    open_report(page, "#view=grid")
    page.get_by_role("link", name="other.py, by").click()
    expect(page.locator("tbody th").first).to_contain_text("other.py")


@pytest.mark.parametrize(("seconds", "answer"), [(0.02, "Yes, as far as"), (0.4, "No: it falls behind")])
def test_a_run_along_a_count_is_asked_whether_it_scales(page, seconds, answer):
    one, two = case_id(), case_id(devices=2)
    store(timed(one, 0.02) + timed(two, seconds), [DEVICES.between(one, two)])
    open_report(page)
    expect(page.locator(".answer")).to_contain_text(answer)


def test_an_explanation_without_a_finding_is_shown_with_a_patch_to_copy(page):
    place, cure = (
        Place("app.py", 7, "step", "sin", 0.9, None, 0.9),
        Cure("jit step", 0.1, 1, 0.1, patch=PATCH, cause="eager"),
    )
    diagnosis = Diagnosis(case_id(), (Cause("eager", "many small operations", True, place),), (cure,), (), (), (place,))
    finish(timed(case_id(), 1), diagnoses=[diagnosis])
    open_report(page, "#view=explained&explained-find=app.py:7")
    expect(page.locator("tbody tr")).to_have_count(1)
    open_report(page)
    page.locator(".answer").get_by_role("link", name="an edit saves 90%").click()
    expect(page.get_by_role("heading", name="1 s -> 100 ms")).to_be_visible()
    expect(page.locator(".added")).to_have_text("+@jax.jit  # <b>")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == PATCH


def test_a_mark_and_a_search_lead_to_their_very_case(page):
    launches, findings, verdicts = [], [], []
    for line, seconds in ((11, 0.01), (22, 1.0)):
        old, new = (case_id(on, params=(("n", line),)) for on in ("0.5.0", "0.6.0"))
        launches += timed(old, seconds) + timed(new, seconds * line)
        verdicts += (own := verdicts_for([JAX.between(old, new)], by_case(launches)))
        findings += (replace(one, where=(Place("app.py", line, "f", "op", 1.0),)) for one in timing_findings(own))
    finish(launches, findings, verdicts)
    for line in (11, 22):
        open_report(page, f"#view=list&findings-find=app.py:{line}")
        expect(page.locator("tbody tr")).to_have_count(1)
        open_report(page)
        mark = page.locator(".marks path").nth(line // 22)
        mark.hover()
        expect(page.locator(".tip")).to_contain_text(f"app.py:{line} in f")
        mark.click()
        expect(page.locator("h1")).to_contain_text(f"(n={line})")


def test_a_chooser_takes_typing(page):
    store([one for on in ("0.8.0", "0.8.0.1", "0.8.1", "0.12.2") for one in timed(case_id(on), 0.01)], command="asv")
    open_report(page)
    page.get_by_label("From").focus()
    page.keyboard.type("0.8.0")
    expect(page.get_by_label("From")).to_have_value("0.8.0")


def test_a_plan_is_drawn_in_its_parts_under_the_limit_and_each_compiler_has_its_verdict(page):
    def planned(compiler, devices):
        size = 2**36 // (devices if compiler else 1)
        plan = Compiled(size, size, memory_parts=MemoryParts(size // 2, size // 4, size // 4), limit=2**35)
        fields = {"family": "atlas", "metrics": COMPILED_METRICS, "split": ("devices",), "compiled_for": compiler}
        return record(case_id(workload="atlas.cumsum", devices=devices, **fields), compiled=plan)

    store([planned(compiler, devices) for compiler in (None, "h100") for devices in (1, 256)])
    open_report(page)
    page.locator("tbody th").get_by_role("link").last.click()
    expect(page.locator(".verdicts").first.locator("li")).to_have_text(
        ["CPU compiler: replicated from 0.5.0", "H100 compiler: splits from 0.5.0"]
    )
    expect(page.get_by_text("sharded along the one axis of x")).to_be_visible()
    expect(page.locator("pre")).to_contain_text("def rewritten")
    expect(page.locator(".bars rect")).to_have_count(6)
    expect(page.locator(".limit line")).to_have_count(1)
