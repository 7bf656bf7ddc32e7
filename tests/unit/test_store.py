import resource
import subprocess
from pathlib import Path

import pytest
from jaxscale.common.errors import UsageError
from jaxscale.common.privacy import scrub
from jaxscale.model.launches import Failure
from jaxscale.store.runs import Recorder, Run, read_runs
from jaxscale.worker.phases import Phase

from support import NEW, ROOT, case_id, launch_once, record, refusal, write

RESULTS = Path("results")
LAUNCHES = [
    record(case_id(params=(("size", 3), ("on", True))), 0, 0.5),
    record(
        case_id(),
        1,
        outcome="crash",
        failure=Failure("é \n <b>", Phase.RUN, 2, "SIGSEGV", {2: 'File "a.py", line 1 in f'}),
    ),
]


def stored_file():
    recorder = Recorder(RESULTS, Run.new("run"), "key")
    for launch in LAUNCHES:
        recorder.add([launch])
    return next(RESULTS.glob("launches/*/*.jsonl"))


def test_launches_come_back_whole():
    stored_file()
    assert read_runs(RESULTS)[0].launches == LAUNCHES


def test_cases_that_shared_a_launch_come_back_whole():
    shared = [record(case_id(devices=2, params=(("size", size),)), 0, 0.5, cpu_s=0.0) for size in (1, 2)]
    shared.append(record(case_id(workload="other.py:build", devices=2), 0, 0.5, compile_s=0.1))
    Recorder(RESULTS, Run.new("run"), "key").add(shared)
    assert read_runs(RESULTS)[0].launches == shared


def test_truncation_anywhere_loses_only_the_last_launch_and_says_so(capsys):
    path = stored_file()
    whole = path.read_bytes()
    for size in range(whole.index(b"\n") + 2, len(whole) - 1, 7):
        path.write_bytes(whole[:size])
        assert read_runs(RESULTS)[0].launches == LAUNCHES[:1]
        assert "skipped 1 truncated" in capsys.readouterr().err


def test_a_file_that_gzip_has_compressed_opens_whole_or_is_named():
    subprocess.run(["gzip", path := stored_file()], check=True)
    assert read_runs(RESULTS)[0].launches == LAUNCHES
    packed = Path(f"{path}.gz")
    packed.write_bytes(packed.read_bytes()[:-20])
    with pytest.raises(UsageError, match=packed.name):
        read_runs(RESULTS)


def test_a_newer_format_is_refused():
    path = stored_file()
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(UsageError, match=r"format 2.*upgrade"):
        read_runs(RESULTS)


def test_a_disk_that_takes_no_more_keeps_the_earlier_launches(new, capsys):
    write("app.py", "import helper")
    write("helper.py", f"TEXT = {'x' * 3000!r}")
    message = refusal(
        f"jaxscale run app.py --jax {NEW} --results results",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500)),
    )
    assert "earlier launches are kept" in message
    assert launch_once("app.py").outcome == "ok"  # no half-written bytecode is left either
    assert 1 <= len(read_runs(RESULTS)[0].launches) < 3
    assert "damaged" not in capsys.readouterr().err


def test_format_1_still_opens(capsys):
    (run,) = read_runs(ROOT / "tests/data/format-1")
    assert [launch.outcome for launch in run.launches].count("hang") == 2
    assert (run.finished, run.findings[0].kind, capsys.readouterr().err) == (True, "failure", "")


@pytest.mark.parametrize(
    ("text", "public"),
    [
        (
            'File "/home/ann b/env/lib/python3.12/site-packages/jax/_src/api.py", line 3',
            'File "jax/_src/api.py", line 3',
        ),
        ('File "/home/ann b/my work/app.py", line 3', 'File "app.py", line 3'),
        ("cannot open /scratch/ann/data.h5 on node7", "cannot open data.h5 on <host>"),
        ("jit(f)/while/body 3/4 node70", "jit(f)/while/body 3/4 node70"),
    ],
)
def test_paths_and_hosts_are_scrubbed(text, public):
    assert scrub(text, ["node7.example.org"]) == public
