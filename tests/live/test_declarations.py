"""The parameters that a workload declares."""

from pathlib import Path

import pytest
from jaxscale.targets.files import file_subjects

from support import NEW, refusal, write


@pytest.mark.parametrize(
    "declaration",
    [
        "S = [1]; S += [2]; build.params = {'n': S}",
        "S = [1]\nS.append(2)\nbuild.params = {'n': S}\nS = 'something else'",
        "build.params = {'n': [1]}\nbuild.params['n'].append(2)",
        "build.params = {}\nfor name in 'n':\n build.params[name] = [k + 1 for k in range(2)]",
        "S = [1]\nif len(S) == 1:\n S = [1, 2]\nbuild.params = dict(n=S)\nif __name__ == '__main__':\n S = jax.f()",
        "def sizes(): return [1, 2]\nS = jax.numpy.ones(3)\nS = sizes()\nbuild.params = {'n': S}",
    ],
)
def test_params_are_what_the_file_makes_of_them(declaration):
    write("app.py", f"import jax\ndef build(n): pass\n{declaration}")
    assert [one.params for one in file_subjects("app.py:build", Path.cwd())] == [(("n", 1),), (("n", 2),)]


@pytest.mark.parametrize(
    "declaration", ["S = [1]\nbuild.params = {'n': S}\nT = S\nT += [2]", "setattr(build, 'params', {'n': [1, 2]})"]
)
def test_params_that_cannot_be_read_are_refused(declaration):
    write("app.py", f"def build(n=1):\n return abs, (n,)\n{declaration}")
    assert "build.params is {'n': [1, 2]} once the file has run" in refusal(f"jaxscale run app.py:build --jax {NEW}")
