"""Whole programs that are a package's module, or a notebook."""

import json
from pathlib import Path

import pytest
from jaxscale.targets.notebook import cells_of

from support import NEW, launch_once, refusal, write


def notebook(*cells, name="solve.ipynb", encoding="utf-8"):
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True), "outputs": []} for cell in cells]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "# A"}, *listed]}), encoding)
    return name


def test_a_module_runs_inside_its_package_and_its_file_gets_that_hint():
    write("lab/__init__.py", "")
    write("lab/model.py", "PAUSE = 0.05")
    write(
        "lab/train.py",
        "import sys, time\nfrom .model import PAUSE\ntime.sleep(PAUSE * int(sys.argv[1]) * (__name__ == '__main__'))",
    )
    launch = launch_once(None, module="lab.train", args=("2",))
    assert (launch.outcome, launch.case.workload, launch.run_s >= 0.1) == ("ok", "-m lab.train", True)
    assert refusal(f"jaxscale run lab/train.py --jax {NEW}").endswith("type -m lab.train")
    assert "no module lab.trian" in refusal(f"jaxscale run -m lab.trian --jax {NEW}")
    assert "-m lab.train" in refusal("jaxscale run -m lab/train.py")


def test_a_notebook_runs_its_magics_once_in_its_own_folder(capsys):
    write("notes/data.txt", "3")
    name = notebook(
        "%matplotlib inline\n!pip install stranger\n%env SIZE=4\nimport os\ncalls = []",
        "%%time\nfor _ in range(2):\n    %timeit -n 100 -r 7 calls.append(1)",
        "text = '''\n%not a magic\n'''\n%time total = int(open('data.txt').read()) % 2\nlen?",
        "%%bash\necho 'import sys; given = sys.argv[1:]' > a.py",
        "%run a.py --config c.py\n%env NEXT={total + 1}\nechoed = !echo {total}\ntimed = %timeit -o 1",
        "from __future__ import annotations\nassert 'colab' not in str(get_ipython()) and timed.loops == 1",
        "import asyncio\nawait asyncio.sleep(0)",
        "assert (given, os.environ['NEXT'], echoed) == (['--config', 'c.py'], '2', ['1'])",
        "\ndisplay(calls)\nraise ValueError((calls, total, os.environ['SIZE'], text))",
        name="notes/solve.ipynb",
    )
    failure = launch_once(name).failure
    assert "([1, 1], 1, '4', '\\n%not a magic\\n')" in failure.detail
    assert 'solve.ipynb, cell 10", line 3' in failure.stacks[0]
    assert "leaving out its commands that install" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_reads_the_same_however_it_was_saved(encoding):
    assert cells_of(Path(notebook("\n%%timeit -n1 x = 1\r\nx + 1", encoding=encoding)).absolute()) == [
        (2, "\n%%timeit -n1 x = 1\nx + 1")
    ]


def test_a_damaged_notebook_is_refused():
    assert "not a notebook" in refusal(f"jaxscale run {write('a.ipynb', '<<<<<<< HEAD')}")


def test_a_cell_that_is_tagged_to_raise_does_not_end_the_notebook():
    path = Path(notebook("1 / 0", "raise KeyError('the next cell')"))
    saved = json.loads(path.read_text())
    saved["cells"][1]["metadata"] = {"tags": ["raises-exception"], "id": "a"}
    path.write_text(json.dumps(saved))
    assert "the next cell" in launch_once(path).failure.detail
