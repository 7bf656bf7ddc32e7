"""The table of options: the command line, Python's keywords and printed commands agree."""

import inspect
import math
import shlex
import sys
from pathlib import Path

import jaxscale
import pytest
from jaxscale.frontends.cli import run_command
from jaxscale.model.literals import literal, spelled
from jaxscale.model.request import OPTIONS, Request
from msgspec.structs import replace

COMPILED = {"compile_only": True}
# Each option as it is typed, its keyword with the same value, and the field that both give.
SPELLINGS = [
    ("-m lab.train", {"module": "lab.train"}, {"module": "lab.train"}),
    ("--jax 0.4.31 --jax 0.5.0", {"jax": ["0.4.31", "0.5.0"]}, {"jax": "0.4.31,0.5.0"}),
    ("--python a,b", {"python": [Path("a"), "b"]}, {"python": ("a", "b")}),
    ("--commits main,.", {"commits": "main,."}, {"commits": ("main,.",)}),
    ("--package My_Lib=1,2", {"package": {"My_Lib": ["1", "2"]}}, {"packages": (("my-lib", ("1", "2")),)}),
    ("--vary n=1 --vary \"n='2'\"", {"vary": {"n": [1, "2"]}}, {"vary": (("n", ("1", "'2'")),)}),
    ("--size n=1e3,2.5e3,1e16", {"size": {"n": [1e3, 2500, 1e16]}}, {"sizes": (("n", ("1000", "2500", str(10**16))),)}),
    ("--growth 0", {"growth": 0}, {"growth": 0.0}),
    ("--devices 1,2 --devices 4", {"devices": [1, 2, 4]}, {"devices": (1, 2, 4)}),
    ("--ranks 1,2", {"ranks": range(1, 3)}, {"ranks": (1, 2)}),
    ("--nodes 2", {"nodes": [2]}, {"nodes": (2,)}),
    ("--scaling split", {"scaling": "split"}, {"scaling": "split"}),
    ("--compile-only", {"compile_only": True}, {"compile_only": True}),
    ("--compile-for cpu,H100", {"compile_for": ["cpu", "h100"]}, {"compile_for": ("cpu", "h100"), **COMPILED}),
    ("--memory-limit 40GB", {"memory_limit": 40e9}, {"memory_limit": 40 * 10**9, **COMPILED}),
    ("--with 'a>1,<3' --with b", {"with_": ["a>1,<3", "b"]}, {"extras": ("a>1,<3", "b")}),
    ("--env A=1,2", {"env": {"A": "1,2"}}, {"env": ("A=1,2",)}),
    ("--results kept", {"results": "kept"}, {"results": Path("kept")}),
    ("--platform gpu", {"platform": "gpu"}, {"platform": "gpu"}),
    ("--mpi mpich", {"mpi": "mpich"}, {"mpi": "mpich"}),
    ("--launcher 'go {ranks}'", {"launcher": "go {ranks}"}, {"launcher": "go {ranks}"}),
    ("--timeout 5", {"timeout": 5}, {"timeout_s": 5.0}),
    ("--hang-after 2.5", {"hang_after": 2.5}, {"hang_after_s": 2.5}),
    ("--prepare 'rm -f x'", {"prepare": "rm -f x"}, {"prepare": "rm -f x"}),
    ("--fresh", {"fresh": True}, {"fresh": True}),
    ("--fail-on 'changed answer'", {"fail_on": "changed-answer"}, {"fail_on": ("changed-answer",)}),
    ("--threshold 50%", {"threshold": 1.5}, {"threshold": 1.5}),
    ("--metric run,first-call", {"metric": ["run", "first_call"]}, {"metrics": ("run", "first_call")}),
    ("--budget 9", {"budget": 9}, {"budget_s": 9.0}),
]


@pytest.fixture
def typed(monkeypatch):
    """Gives the request that a command line makes. `jaxscale.run` returns its own."""

    def request_of(line):
        made = []
        monkeypatch.setattr("jaxscale.frontends.cli.measuring._finish", lambda request, given: made.append(request))
        monkeypatch.setattr(sys, "argv", ["jaxscale", "run", *shlex.split(line)])
        with pytest.raises(SystemExit):
            run_command()
        return made[0] if "--results" in line else replace(made[0], results=None)

    monkeypatch.setattr("jaxscale.frontends.operations.run", lambda request: request)
    return request_of


@pytest.mark.parametrize(("line", "keywords", "fields"), SPELLINGS, ids=[row[0] for row in SPELLINGS])
def test_the_command_and_python_make_the_same_request(line, keywords, fields, typed):
    assert typed(line) == jaxscale.run(**keywords) == Request(**fields)
    assert keywords.keys() <= inspect.signature(jaxscale.run).parameters.keys()


def test_every_option_is_tried_above():
    assert {field for _, _, fields in SPELLINGS for field in fields} == OPTIONS.keys()


def test_reprinted_options_read_back_as_they_were_given(typed):
    request = typed(" ".join(line for line, _, _ in SPELLINGS))
    kept = {field: getattr(request, field) for field, option in OPTIONS.items() if option.is_reprinted}
    assert typed(shlex.join(request.reprinted())) == Request(**kept | COMPILED)


def test_a_target_and_its_arguments(typed):
    assert (
        typed("app.py -- --n 3") == jaxscale.run(Path("app.py"), args=["--n", "3"]) == Request("app.py", ("--n", "3"))
    )


def test_an_unknown_keyword_is_named():
    with pytest.raises(TypeError, match="'device'"):
        jaxscale.run("app.py", device=[1])


@pytest.mark.parametrize("keywords", [{"devices": [1.5]}, {"vary": {"n": []}}, {"timeout": 0}, {"platform": "npu"}])
def test_a_bad_value_in_python_is_a_usage_error(keywords):
    with pytest.raises(jaxscale.UsageError, match=f"--{next(iter(keywords))}"):
        jaxscale.run("app.py", **keywords)


def test_words_for_truth_and_infinity_are_not_strings():
    assert [literal(word) for word in ("false", "TRUE", "inf", "'false'")] == [False, True, math.inf, "false"]
    assert [literal(spelled(value)) for value in (math.inf, "false")] == [math.inf, "false"]
