"""The built-in families, on real JAX and MPI."""

import os
import subprocess
import sys
from collections import defaultdict

import pytest
from jaxscale.environments.machine import hardware
from jaxscale.frontends.planning import resolve
from jaxscale.measure.launch.supervise import launch
from jaxscale.model.request import Request

from support import NEW, OLD, launch_once, measured, write

pytestmark = pytest.mark.long

DEADLOCKS = {"callback.large_rows", "segment_sum.unsynchronised_psum"}


def test_the_suite_has_the_designed_counts(new):
    counts = defaultdict(set)
    for case in resolve(Request(jax=NEW)).cases:
        counts[case.workload.name].add((case.devices, case.ranks))
    for name in ("callback.nested", "segment_sum.unsorted", "segment_sum.all_reduce", "scan.row_sums"):
        assert counts[name] == {(1, 1), (2, 1), (4, 1), (8, 1)}
    assert counts["multihost.last_element"] == counts["multihost.psum"] == {(1, 1), (1, 2), (2, 1), (2, 2)}
    assert counts["diffrax.vlasov"] == counts["diffrax.stiff_bound"] == {(1, ranks) for ranks in (1, 2, 3, 4)}
    assert counts["host_lu.solve"] == counts["host_lu.solve_bound"] == counts["diffrax.vlasov"]
    assert all(counts[name] == {(2, 1)} for name in DEADLOCKS)


@pytest.mark.parametrize("release", [OLD, NEW])
@pytest.mark.parametrize(
    ("glob", "devices", "ranks"),
    [
        ("callback*", 2, 1),
        ("segment_sum*", 4, 1),
        ("scan*", 8, 1),
        ("multihost*", 2, 1),
        ("collectives.across_devices*size=1024)", 4, 1),
        ("diffrax.*_bound", 1, 1),
        ("host_lu.*_bound", 1, 1),
    ],
)
def test_every_case_passes_its_check(glob, devices, ranks, release):
    cases = resolve(Request(target=glob, jax=release, devices=(devices,), ranks=(ranks,))).cases
    cases, launches = [case for case in cases if case.workload.name not in DEADLOCKS], []
    launch(cases, launches.extend)
    assert [(one.case, one.failure) for one in launches] == [(case.id, None) for case in cases]
    assert all(one.run_s and one.first_call_s and one.cpu_s and one.memory for one in launches)
    assert (launches[0].context.jax, launches[0].context.devices_seen) == (release, devices)


def test_a_release_whose_saved_executables_are_wrong_compiles_instead():
    assert launch_once("diffrax.vlasov_bound", jax="0.5.3", ranks=(1,)).outcome == "ok"


def test_two_distributed_processes():
    assert {one.outcome for one in launch_once("multihost*", devices=(2,), ranks=(2,))} == {"ok"}


def test_collectives_of_jax_and_of_mpi_between_three_ranks():
    launches = launch_once("collectives.[ab][cy]*_[pm]*(*size=1024)", ranks=(3,))
    assert [one.outcome for one in launches] == ["ok"] * 10
    assert len({id(one.context) for one in launches}) == 2  # JAX's processes must join before any other case runs


def test_a_release_without_gloo_is_unsupported_with_its_reason():
    launch = launch_once("multihost.psum", jax=OLD, devices=(1,), ranks=(2,))
    assert (launch.outcome, "Gloo" in launch.failure.detail) == ("unsupported", True)


@pytest.mark.parametrize("name", sorted(DEADLOCKS))
def test_the_deadlocks_are_real(name):
    assert any(
        launch_once(name, jax="0.4.31" if "psum" in name else "0.4.33").outcome == "hang" for _ in range(20)
    )  # races
    assert launch_once(name).outcome == "ok"


@pytest.mark.skipif(hardware().cores < 2, reason="one core starts one BLAS thread")
def test_the_blow_up_is_reported_and_the_bound_variant_is_not():
    ranks = f"--ranks 1,{int(hardware().cores) + 1} --jax {NEW}"
    result = measured(f"jaxscale run diffrax.stiff {ranks}", None)
    (finding,) = result["findings"]
    if finding["kind"] == "inconclusive" and any("other programs" in warning for warning in result["warnings"]):
        pytest.skip("other programs made the baseline spin too, which the result says")
    assert (finding["kind"], finding["axis"], finding["metric"], finding["from"]) == ("blowup", "ranks", "run", "1")
    assert finding["interval"][0] < finding["ratio"] < finding["interval"][1]
    assert measured(f"jaxscale run diffrax.stiff_bound {ranks}")["findings"] == []


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core starts one BLAS thread")
def test_a_real_blow_up_under_load_is_never_the_same():
    write(
        "app.py",
        "import numpy, scipy.linalg\ndef build():\n return scipy.linalg.lu_factor, (numpy.random.rand(400, 400),)",
    )
    two_cpus = {"preexec_fn": lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], **two_cpus) as load:
        try:
            result = measured(f"jaxscale run app.py:build --ranks 1,3 --jax {NEW}", None, **two_cpus)
        finally:
            load.kill()
    assert result["verdicts"][0]["state"] in ("changed", "inconclusive")
    assert result["findings"]
