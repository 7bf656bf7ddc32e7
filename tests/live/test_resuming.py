"""A resumed run uses only launches of the code and data as they are now."""

import os
from pathlib import Path

import jaxscale
import pytest
from jaxscale.environments.extras import resolve_extras
from jaxscale.store.runs import read_runs

from support import NEW, RESULTS, write

PROGRAM = """
    import ctypes, glob, os, signal, time
    import helper
    open(os.environ["ELSEWHERE"] + "/data.json").read()
    glob.glob(os.environ["ELSEWHERE"] + "/parts/*")
    os.getenv("STEPS")
    ctypes.CDLL(None).open(b"weights.bin", os.O_RDONLY)
    with open("log.txt", "a") as log:
        log.write(".")
    if open("log.txt").read() == "..":
        os.kill(int(os.environ["CONTROLLER"]), signal.SIGTERM)
        time.sleep(60)
"""


@pytest.fixture
def elsewhere(tmp_path_factory, monkeypatch):
    """A run that was interrupted in its second launch, and the folder of its module and data."""
    folder = tmp_path_factory.mktemp("elsewhere")
    for name in (folder / "helper.py", folder / "data.json", folder / "parts/a", "weights.bin"):
        write(name, "1")
    write("app.py", PROGRAM)
    for name, value in {"PYTHONPATH": folder, "ELSEWHERE": folder, "CONTROLLER": os.getpid()}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(KeyboardInterrupt):
        jaxscale.run("app.py", jax=NEW, results=RESULTS)
    return folder


def launches_after_repeating(**options):
    jaxscale.run("app.py", jax=NEW, results=RESULTS, **options)
    return sorted(len(run.launches) for run in read_runs(RESULTS))


def test_its_own_output_and_new_files_do_not_keep_it_from_resuming(elsewhere, monkeypatch):
    write("notes.txt", "unrelated")
    monkeypatch.setenv("UNRELATED", "1")
    assert launches_after_repeating() == [3]


@pytest.mark.parametrize("edited", ["{}/helper.py", "{}/data.json", "{}/parts/b", "weights.bin"])
def test_an_edit_starts_it_afresh(elsewhere, edited, capsys):
    write(edited.format(elsewhere), "2")
    assert launches_after_repeating() == [1, 3]
    assert f"{edited.format(elsewhere).removesuffix('/b')} has changed" in capsys.readouterr().err


def test_so_does_another_value_of_a_variable_that_it_reads(elsewhere, monkeypatch):
    monkeypatch.setenv("STEPS", "1000")
    assert launches_after_repeating() == [1, 3]


def test_fresh_always_does(elsewhere):
    assert launches_after_repeating(fresh=True) == [1, 3]


def test_and_a_run_whose_files_are_not_known(elsewhere):
    (path,) = RESULTS.glob("launches/*/*")
    path.write_text(path.read_text().replace('"run":"', '"run":"from-another-machine-'))
    assert launches_after_repeating() == [1, 3]


def test_a_local_project_is_rebuilt_for_any_file_and_its_folder_stays_clean():
    write(
        "mine/setup.py", "import setuptools\nsetuptools.setup(name='mine', packages=['mine'], package_data={'': ['*']})"
    )
    write("mine/mine/__init__.py", "")
    labels = []
    for text in ("1", "2", "2"):
        write("mine/mine/table.json", text)
        labels += [extra.addition.label for extra in resolve_extras(["mine"])]
    assert labels[0] != labels[1] == labels[2]
    assert sorted(path.name for path in Path("mine").iterdir()) == ["mine", "setup.py"]
