"""The parts of asv that the plugin replaces or relies on. Run this before widening asv's version range."""

import inspect
import json
from pathlib import Path

import asv
from asv import results, runner
from asv.benchmarks import Benchmarks
from asv.commands import compare, run
from asv.plugins import github
from jaxscale.frontends.asv.site import _MENDS
from jaxscale.frontends.scaffold import _CONFIG

from support import ROOT


def test_the_replaced_functions_are_still_the_ones_called():
    assert run.run_benchmarks is runner.run_benchmarks
    assert list(inspect.signature(runner.run_benchmarks).parameters)[:3] == ["benchmarks", "env", "results"]
    assert "get_result_hash_from_prefix(" in inspect.getsource(results.iter_results_for_machine_and_hash)
    assert "get_filename(" in inspect.getsource(results.Results.__init__)
    assert "Publish.run(conf)" in inspect.getsource(github.GithubPages.run)
    assert list(compare.unroll_result("b", [["1", "2"]], [3, 4])) == [("b(1)", 3), ("b(2)", 4)]
    assert "_disc_benchmarks(" in inspect.getsource(Benchmarks.discover)


def test_samples_get_asvs_statistics():
    stored = results.Results.unnamed()
    result = runner.BenchmarkResult([True], [[1.0, 2.0, 9.0]], [1], 0, "", None)
    stored.add_result({"name": "b", "version": "1", "params": []}, result, record_samples=True)
    assert (stored.get_result_value("b", []), stored.get_result_stats("b", [])[0]["repeat"]) == ([2.0], 3)


def test_the_site_still_has_what_is_mended():
    for name, old, _ in _MENDS:
        assert old in (Path(asv.__file__).with_name("www") / name).read_text()


def test_init_writes_the_projects_own_configuration():
    assert json.loads((ROOT / "asv.conf.json").read_text()) | {"jaxscale_with": []} == _CONFIG
