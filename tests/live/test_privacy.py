"""Secrets are hidden everywhere, and a user's text stays text."""

import os
import subprocess
from pathlib import Path

import pytest
from jaxscale.common.secrets import is_secret_name
from jaxscale.frontends.planning import resolve
from jaxscale.model.request import Request
from jaxscale.store.runs import read_runs

from support import BIN, NEW, command, measured, write

SECRETS = ("hf_0123456789", "s3cr3t-pw", "wandb0123456789", "launch-0123", "arg-0123456", "dotenv-0123", "cure-01234")
LEAKS = """
    import os, sys
    os.environ["LOADED_API_KEY"] = "dotenv-" + "0123"
    print(os.environ["WANDB_API_KEY"], os.environ["DB"], os.environ["LAUNCH_TOKEN"], sys.argv)
    print("connecting with", os.environ["DB"].split(":")[2].partition("@")[0], os.environ["LOADED_API_KEY"])
    raise RuntimeError("x" * 352 + os.environ["HF_TOKEN"] * 9)
"""


def test_no_secret_reaches_any_output(new):
    write("app.py", LEAKS)
    launcher = f"env LAUNCH_TOKEN=launch-0123 {new.python.with_name('mpiexec')} -n {{ranks}}"
    line = (
        f"app.py --jax {NEW} --env HF_TOKEN=hf_0123456789 --env DB=postgres://u:s3cr3t-pw@db/x --launcher '{launcher}'"
        " --results out --markdown out/summary.md {} -- --api-key arg-0123456"
    ).replace("{} --", "OPTIONS --")
    Path("out").mkdir()
    shell = {"env": {"WANDB_API_KEY": "wandb0123456789"}}
    printed = [
        command(f"jaxscale run {line.replace('OPTIONS', '--json')}", 1, **shell),
        command(
            f"jaxscale explain {line.replace('OPTIONS', '--upstream out/up --cure MY_PASS=cure-01234')}", 1, **shell
        ),
        command("jaxscale report --results out"),
    ]
    texts = [text for done in printed for text in (done.stdout, done.stderr)]
    everything = "".join([*texts, *(path.read_text() for path in Path("out").rglob("*") if path.is_file())])
    assert "connecting with <hidden> <hidden>" in printed[1].stdout
    assert [secret for secret in (*SECRETS, "hf_01") if secret in everything] == []


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [
        *((name, True) for name in ("HF_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "--api-key", "MYSQL_PWD")),
        *((name, False) for name in ("TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "PWD", "PATH", "SSH_AUTH_SOCK")),
    ],
)
def test_which_names_are_secret(name, is_secret):
    assert is_secret_name(name) == is_secret


def test_control_characters_are_spelled_out():
    write(
        "app.py",
        r"""
        def build(name):
            print("\x1b[2J said \u202e")
            raise ValueError("\x1b[31m \u202e message")
        build.params = {"name": ["a\nb\x1b[0m\u202e"]}
        """,
    )
    done = command(f"jaxscale run app.py:build --jax {NEW} --markdown summary.md", 1)
    command("jaxscale report")
    for text in (done.stdout, done.stderr, Path("summary.md").read_text()):
        assert "\x1b" not in text
        assert "\u202e" not in text
        assert not [line for line in text.splitlines() if line.strip().startswith("b")]
    assert r"app.py:build(name=a\nb\x1b[0m\u202e)" in done.stdout
    assert r"name=a\\nb\\x1b[0m\\u202e" in Path(".jaxscale/report.html").read_text()


def test_a_secret_parameter_is_hidden_and_an_ordinary_choice_is_not():
    write("app.py", "def build(**_): pass\nbuild.params = {'api_key': ['sk-abcdef123456'], 'sort_key': ['forward']}")
    (case,) = resolve(Request("app.py:build", jax=NEW)).cases
    assert [value[:7] for _, value in case.id.params] == ["<hidden", "forward"]


@pytest.mark.long
def test_the_printed_command_works_as_pasted(tmp_path_factory):
    program = write(
        tmp_path_factory.mktemp("else where") / "app.py",
        """
        import os, sys, jax
        assert (os.environ["BATCH"], os.environ["HF_TOKEN"], sys.argv[1]) == ("6 4", "hf_abcdef", "/data/a\\tb")
        if jax.__version__ == "0.4.26":
            os.abort()
        """,
    )
    options = "--env 'BATCH=6 4' --env HF_TOKEN=hf_abcdef --timeout 50 -- '/data/a\tb'"
    (step,) = measured(f"jaxscale bisect '{program}' --jax 0.4.25..0.4.26 {options}", 1)["findings"]
    assert "hf_abcdef" not in step["command"]
    pasted = step["command"].replace("jaxscale explain", f"{BIN}/jaxscale run")
    done = subprocess.run(
        ["bash", "-c", pasted], env=os.environ | {"HF_TOKEN": "hf_abcdef"}, capture_output=True, text=True
    )
    assert "SIGABRT in run; fine on 0.4.25" in done.stdout
    assert "--env BATCH=FILL_IN" in read_runs(Path(".jaxscale/results"))[0].findings[0].command
