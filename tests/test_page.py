"""Both sites, in headless Chromium."""

import functools
import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from jaxscale.axes import JAX, RANKS
from jaxscale.environments.machine import hardware
from jaxscale.model.comparisons import Comparison
from jaxscale.model.launches import Failure
from jaxscale.output.markdown import escaped, fenced
from jaxscale.output.page.data import page_data
from jaxscale.store.runs import Recorder, Run, read_runs
from jaxscale.targets.source import version_of
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from support import HARDWARE, RESULTS, case_id, command, record, require, store, timed, write

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*7}}.py"


def history():
    one, three = case_id("0.6.0"), case_id("0.6.0", ranks=3)
    store(timed(case_id("0.5.0"), 0.01))
    store(timed(one, 0.1) + timed(three, 2), [Comparison(RANKS, one, three, "1", "3")])
    failure = Failure(f"rank 1 {HOSTILE}", "run", 1, "SIGSEGV", {1: HOSTILE}, output=HOSTILE)
    for release, outcome in (
        ("0.5.0", "hang"),
        ("0.6.0", "crash"),
        ("0.7.0", "wrong-result"),
        ("0.8.0", "unsupported"),
    ):
        store([record(case_id(release, HOSTILE), n, outcome=outcome, failure=failure) for n in range(2)])


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append((message.text, message.location)))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog.message))
    yield page
    page.close()
    assert errors == []


def open_report(page):
    command("jaxscale report --results results")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((RESULTS / "report.html").absolute().as_uri())
    return requests


def test_clicking_through_the_report(page):
    history()
    requests = open_report(page)
    expect(page.get_by_text("Blows up from 3 ranks")).to_be_visible()
    expect(page.locator(".findings > li").first).to_contain_text("failure")
    expect(page.get_by_text("jaxscale run app.py:build --jax 0.6.0 --ranks 1,3")).to_be_visible()

    page.get_by_role("link", name="Grid").click()
    for text in ("✖ crash", "‖ hang", "≠ wrong", "n/a", "\u2013", "▲10x? 103 ms"):
        expect(page.get_by_role("cell", name=text, exact=True).first).to_be_visible()
    page.get_by_role("link", name="app.py:build at 3 ranks").click()
    expect(page.locator("polyline.fair")).to_have_count(1)
    expect(page.locator("circle")).to_have_count(21)
    page.reload()
    expect(page.locator("h1")).to_have_text("app.py:build at 3 ranks")

    page.get_by_role("link", name="Compare").click()
    page.get_by_label("From").select_option("0.5.0")
    page.locator("#choose-to").select_option("0.6.0")
    expect(page.get_by_text("jax 0.5.0 → 0.6.0")).to_be_visible()
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("pre").first).to_have_text(HOSTILE)
    expect(page.get_by_text("rank 1 · signal SIGSEGV")).to_be_visible()
    assert page.locator("img").count() == 0
    assert all(url.startswith("file:") for url in requests)


def test_on_a_phone_and_by_keyboard(page):
    history()
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(page)
    for view in ("Grid", "Compare", "Method", "Findings"):
        page.get_by_role("link", name=view, exact=True).press("Enter")
        expect(page.locator("a[aria-current]")).to_have_text(view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_long_names_leave_room_for_the_figures_on_a_phone(page):
    store(timed(case_id(workload="app.py:build", params=(("a_parameter_with_a_long_name" * 3, 1),)), 0.01))
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(page)
    page.get_by_role("link", name="Grid").click()
    expect(page.get_by_role("cell", name="10 ms")).to_be_in_viewport(ratio=1)


def test_a_finding_says_which_release_mended_it(page):
    releases = ("0.5.0", "0.6.0", "0.7.0", "0.8.0")
    launches = [one for on, s in zip(releases, (0.01, 1, 0.1, 0.01), strict=True) for one in timed(case_id(on), s)]
    launches += [record(case_id(on, "stuck.py"), n, outcome="hang") for on in releases[:2] for n in range(2)]
    store(launches + timed(case_id("0.7.0", "stuck.py"), 0.01), command="asv")
    open_report(page)
    failure, regression = page.locator(".findings > li").all()[:2]
    expect(failure).to_contain_text("later runs again on jax 0.7.0")
    expect(regression).to_contain_text("later back to 1x of 0.5.0 on jax 0.8.0")


def test_what_still_stands_comes_before_what_was_mended(page):
    store([record(case_id("0.5.0", "stuck.py"), n, outcome="hang") for n in range(2)])
    store(timed(case_id("0.6.0", "stuck.py"), 0.01))
    store(timed(case_id("0.6.0"), 0.1) + timed(case_id("0.6.0", ranks=3), 2))
    open_report(page)
    expect(page.locator("main > section > h2")).to_have_text(
        ["Findings, worst first", "Mended in a later release", "Recoveries and improvements"]
    )
    expect(page.locator(".findings .tag")).to_have_text(["blow-up", "failure", "recovery"])


def stories():
    return page_data(read_runs(RESULTS)).machines[0].findings


def mended(kind, on):
    findings = stories()
    return [one.mended for one in findings if (one.kind, one.on) == (kind, on)]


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
    for on, seconds in three_ranks.items():
        sides = ((case_id(on), 0.1), (case_id(on, ranks=3), seconds))
        store([record(case, n, run_s, hardware=hardware) for n in range(7) for case, run_s in sides])


@pytest.mark.parametrize(
    ("others", "note"),
    [
        ([{"0.6.0": 2, "0.7.0": 0.15}], "no blow-up on jax 0.7.0, on other hardware"),
        ([{"0.6.0": 2, "0.7.0": 2}, {"0.7.0": 2, "0.8.0": 0.15}], "no blow-up on jax 0.8.0, on other hardware"),
        ([{"0.6.0": 0.15, "0.7.0": 0.15}], None),
        ([{"0.5.0": 2, "0.6.0": 0.15}], None),
        ([{"0.6.0": 2}], None),
    ],
    ids=["gone", "gone on a third", "never there", "still here", "no later release"],
)
def test_other_hardware_mends_only_what_it_reproduced(others, note):
    store_ranks_on("First", {"0.4.0": 2, "0.5.0": 2, "0.6.0": 2})
    for index, three_ranks in enumerate(others):
        store_ranks_on(f"Runner {index}", three_ranks)
    assert mended("blowup", "0.5.0") == [note]


def test_the_answer_on_ranks_names_the_release_without_the_blow_up(page):
    store_ranks_on("First", {"0.4.0": 2, "0.5.0": 2, "0.6.0": 2})
    store_ranks_on("Runner", {"0.6.0": 2, "0.7.0": 0.15})
    open_report(page)
    expect(page.locator(".card").last).to_contain_text("Blows up from 3 ranks: app.py:build")
    expect(page.locator(".card").last).to_contain_text("Later, no blow-up on jax 0.7.0, on other hardware")


def test_a_failure_that_came_back_is_not_mended():
    store([record(case_id(on), n, outcome="crash") for on in ("0.5.0", "0.7.0") for n in range(2)])
    store(timed(case_id("0.6.0"), 0.01))
    assert mended("failure", "0.5.0") == [None]


def test_releases_are_neighbours_only_with_the_same_added_packages():
    for on, seconds in (("0.5.0", 0.01), ("0.5.0 +optax", 0.1), ("0.6.0", 0.01), ("0.6.0 +optax", 1)):
        store(timed(case_id(on), seconds))
    (finding,) = stories()
    assert (finding.command, finding.on) == ("jaxscale run app.py:build --jax 0.5.0,0.6.0 --with optax", "0.6.0 +optax")


@pytest.mark.parametrize(
    ("after", "answer"),
    [
        ({}, "Yes, as far as these cases show"),
        ({"run_s": 0.1}, "With care: 1 case got slower, by up to 10x"),
        ({"first_call_s": 5.0}, "With care: the first call got slower in 1 case, by up to 5.0x"),
        ({"memory": 800_000_000}, "With care: peak memory grew in 1 case, by up to 8.0x"),
        ({"outcome": "crash"}, "Not without checking: 1 case stopped working"),
    ],
)
def test_the_answer_to_can_i_upgrade(page, after, answer):
    usual = {"run_s": 0.01, "first_call_s": 1.0, "memory": 100_000_000}
    sides = (("0.5.0", usual), ("0.6.0", usual | after))
    store([record(case_id(on), n, **fields) for n in range(7) for on, fields in sides], command="asv")
    open_report(page)
    expect(page.locator(".card").first).to_contain_text(answer)


def test_a_newer_release_on_other_hardware_is_on_the_first_screen(page):
    runner = replace(HARDWARE, cpu="A runner's CPU")
    store([one for on in ("0.7.0", "0.8.0", "0.9.0") for one in timed(case_id(on), 0.01)], command="asv")
    sides = (("0.9.0", 0.1), ("0.10.0", 0.4))
    store([record(case_id(on), n, seconds, hardware=runner) for n in range(7) for on, seconds in sides], command="asv")
    open_report(page)
    card = page.locator(".card").first
    expect(card).to_contain_text("0.9.0 to 0.10.0, on other hardware. With care: 1 case got slower, by up to 4.0x")
    card.get_by_role("link", name="on other hardware").click()
    expect(page.locator("#choose-to")).to_have_value("0.10.0")
    expect(card).not_to_contain_text("on other hardware")


def test_own_results_beside_a_longer_history_get_a_link(page):
    history()
    assert "this machine" not in command("jaxscale report --results results").stdout
    store([record(case_id(workload="mine.py"), n, outcome="crash", hardware=hardware()) for n in range(2)])
    page.goto(command("jaxscale report --results results").stdout.split("this machine's results: ")[1].strip())
    expect(page.locator(".findings > li")).to_have_count(1)
    expect(page.locator(".findings > li")).to_contain_text("mine.py")


def test_an_interrupted_run_does_not_hide_a_blow_up(page):
    recorder = Recorder(RESULTS, Run.new("run"), "key")
    for launch in timed(case_id(), 0.1)[:2] + timed(case_id(ranks=3), 2)[:2]:
        recorder.add([launch])
    open_report(page)
    expect(page.get_by_text("Unclear at 3 ranks")).to_be_visible()


def test_counts_from_separate_runs_give_a_blow_up_that_is_not_confirmed(page):
    store(timed(case_id(), 0.1))
    store(timed(case_id(ranks=3), 2))
    open_report(page)
    expect(page.get_by_text("Unclear at 3 ranks")).to_be_visible()
    expect(page.locator(".findings > li")).to_contain_text("blow-upnot confirmed")


def test_ranks_that_were_never_compared_get_no_answer(page):
    store(timed(case_id("0.5.0"), 0.1) + timed(case_id("0.6.0", ranks=3), 2))
    open_report(page)
    expect(page.get_by_text("No rank counts were compared")).to_be_visible()


def test_a_later_run_clears_a_blow_up():
    one, three = case_id(), case_id(ranks=3)
    for seconds, launches, kinds in ((2, 7, ["blowup"]), (0.15, 3, [])):
        store(timed(one, 0.1)[:launches] + timed(three, seconds)[:launches], [Comparison(RANKS, one, three, "1", "3")])
        assert [finding.kind for finding in stories()] == kinds


def test_a_failure_that_needs_devices_is_not_blamed_on_ranks(page):
    fine = [one for ranks in (1, 2) for one in timed(case_id(ranks=ranks), 0.01)]
    store(fine + [record(case_id(devices=2, ranks=ranks), outcome="hang") for ranks in (1, 2)])
    open_report(page)
    expect(page.get_by_text("Fails at 1 rank with 2 devices")).to_be_visible()


def test_no_results(page):
    RESULTS.mkdir()
    open_report(page)
    expect(page.get_by_text("jaxscale run 'scan*'")).to_be_visible()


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
    assert finding.sentence.endswith("fine on 0.5.0")


def test_markdown_keeps_text_as_text():
    assert escaped("<b>|[a](b)\n*x*") == r"\<b\>\|\[a\](b)\\n\*x\*"
    assert fenced("```") == "````\n```\n````"


def test_asvs_site(page, tmp_path):
    require(shutil.which("npm"), "npm")
    packages = [
        "jquery@3.3.1",
        "jquery.flot@0.8.3",
        "flot-orderbars@1.0.0",
        "stupid-table-plugin@1.1.3",
        "blueimp-md5@2.19.0",
        "bootstrap@3.1.1",
    ]
    subprocess.run(
        ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", "npm", *packages], check=True
    )
    command("jaxscale init")
    write("benchmarks/workloads/app.py", "def build(): pass")
    write(
        "benchmarks/example.py",
        "from jaxscale import Cases, Family\nclass App(Family):\n cases = [Cases('workloads/app.py:build')]",
    )
    version = version_of(Path("benchmarks/workloads/app.py"))
    for patch in range(8):
        store(
            timed(
                replace(case_id(f"0.4.{20 + patch}", "benchmarks/workloads/app.py:build"), version=version),
                0.01 if patch < 4 else 0.1,
            )
        )
    command("asv publish")
    index = Path(".asv/html/index.html")
    index.write_text(re.sub(r'integrity="[^"]*"', "", index.read_text()))  # npm's copies are not minified alike

    def from_npm(route):
        name = route.request.url.rpartition("/")[2].replace(".min", "").replace("-3.3.1", "")
        path = max(Path("npm").rglob(name), key=lambda path: path.stat().st_size)
        route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})

    page.route(re.compile(r"^https://"), from_npm)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / ".asv/html")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/index.html")
        page.get_by_role("link", name="Regressions").click()
        expect(page.get_by_role("link", name="0.4.24").first).to_have_attribute(
            "href", re.compile(r"tag/jax-v0\.4\.24$")
        )
        page.get_by_role("link", name=re.compile("track_run")).first.click()
        expect(page.locator("#main-graph canvas").first).to_be_visible()
        page.get_by_role("link", name="Findings").click()
        expect(page.get_by_text("Can I upgrade?")).to_be_visible()
        page.get_by_role("link", name="asv's graphs").click()
        expect(page.get_by_role("link", name="Benchmark grid")).to_be_visible()
        server.shutdown()
