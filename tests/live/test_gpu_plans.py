"""Plans from XLA's real GPU compiler, on a machine that has no GPU."""

from pathlib import Path

import jaxscale
import pytest
from jaxscale.model.readers import size_in_bytes
from jaxscale.publish.page.operations import operations
from jaxscale.store.runs import read_runs
from jaxscale.targets.suite import built_in_folder, built_in_subjects

from support import NEW, RESULTS, ROOT, command, launch_once, measured, refusal, write

pytestmark = pytest.mark.long

HEAD = """
import functools, jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh = Mesh(np.array(jax.devices()), ("d",))
rows, whole = NamedSharding(mesh, P("d")), NamedSharding(mesh, P())
def shaped(shape, sharding=rows, dtype="float32"):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)
"""
MOMENTUM = """
def step(weights, state):
    moment = 0.9 * state["moment"] + jnp.tanh(weights)
    return weights - 0.1 * moment, {"moment": moment}
def build():
    weights = shaped((16384, 16384), rows)
    state = {"moment": shaped((16384, 16384), whole)}  # here
    return jax.jit(step, donate_argnums=(0, 1)), (weights, state)
"""
CONSTRAINED = """
def loss(x, table):
    scores = jax.lax.with_sharding_constraint(x @ table, NamedSharding(mesh, P(None, None)))  # here
    return jax.nn.logsumexp(scores, axis=1) + scores[:, 0] / scores.std()
def build():
    return jax.jit(loss), (shaped((32768, 64)), shaped((64, 8192), whole))
"""
UNDONATED = """
def build():
    step = jax.jit(update)  # here
    return step, ({"a": shaped((2**17, 2**14)), "b": shaped((2**17, 2**14))}, shaped((), whole))
def update(state, rate):
    return {"a": state["a"] - rate * state["b"], "b": state["b"] * rate}
"""
SLICED = """
def total(weights, batch):
    def add(so_far, index):
        part = jax.lax.dynamic_slice_in_dim(batch, index * 1024, 1024)  # here
        return so_far + jnp.tanh(part @ weights).sum(0), None
    return jax.lax.scan(add, jnp.zeros(128), jnp.arange(4))[0]
def build():
    return jax.jit(total), (shaped((128, 128), whole), shaped((4096, 128)))
"""


def app(code):
    write("app.py", HEAD + code)
    return next((number for number, text in enumerate((HEAD + code).splitlines(), 1) if text.endswith("# here")), None)


def plan(target="app.py:build", compiler="h100", devices=8, **request):
    launch = launch_once(target, devices=(devices,), compile_only=True, compile_for=(compiler,), **request)
    assert launch.outcome == "ok", launch.failure
    return launch.compiled


def test_each_compiler_has_its_own_verdict_and_none_is_judged_against_another():
    app("def build():\n return jax.jit(jnp.cumsum, out_shardings=rows), (shaped((2**20,)),)")
    result = jaxscale.run(
        "app.py:build", jax=NEW, devices=[1, 256], scaling="split", compile_for="cpu,H100", results=RESULTS
    )
    shardings = {case.compiled_for: case.sharding for case in result.cases if case.devices == 256}
    assert shardings == {"cpu": "replicated", "h100": "splits with traffic"}
    assert all(one.case.compiled_for == one.baseline.compiled_for for one in result.verdicts)
    assert {launch.machine.name for launch in read_runs(RESULTS)[0].launches} == {"cpu-compiler", "h100-compiler"}
    command(f"jaxscale report --results {RESULTS}")


def test_a_plan_over_the_limit_does_not_fit():
    app("def build(n=2**19):\n return jax.jit(jnp.sin), (shaped((n, 2**17)),)")
    result = measured(f"jaxscale run app.py:build --compile-for a100,h100,h200,b200 --devices 8 --jax {NEW}", 1)
    assert {one["case"]["compiled_for"] for one in result["findings"] if one["kind"] == "does-not-fit"} == {
        "a100",
        "h100",
    }
    assert [case["memory_parts"] for case in result["cases"]] == [
        {"arguments": 2**35, "outputs": 2**35, "temporaries": 0}
    ] * 4
    assert "75% that JAX takes of 85 GB, by the CUDA plugin's figures" in result["findings"][0]["detail"]
    assert jaxscale.run("app.py:build", jax=NEW, devices=8, compile_for="h100", memory_limit="70GB").status == 0


def test_the_largest_size_that_fits_is_found_among_those_that_the_devices_divide():
    app("def build(n):\n return jax.jit(jnp.sin), (shaped((n, 1000)),)")
    done = command(f"jaxscale bisect app.py:build --json --size n=1..999 --devices 8 --memory-limit 500kB --jax {NEW}")
    assert '"largest":496' in done.stdout
    assert done.stderr.count("n=") <= 11


def test_real_arrays_of_a_models_size_take_no_memory():
    app(
        """
def build():
    import resource
    weights = jax.device_put(jax.random.normal(jax.random.key(0), (2**17, 2**17)), rows)
    state = jax.device_put({"m": jnp.zeros((2**15, 2**15))}, whole), jnp.zeros_like(weights) + 1
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2e6
    return jax.jit(lambda w, s: (w + s[1], s[0]["m"].sum())), (weights, state)
"""
    )
    assert plan().memory_parts.arguments == 2 * 2**36 // 8 + 2**32


@pytest.mark.parametrize("compiler", ["cpu", "h100"])
@pytest.mark.parametrize(
    ("code", "cause", "status"),
    [(MOMENTUM, "replicated-argument", 1), (CONSTRAINED, "replicated-argument", 1), (UNDONATED, "no-donation", 0)],
    ids=["state", "constraint", "donation"],
)
def test_a_mistake_gets_its_line_and_a_patch_that_is_proven_by_compiling_again(code, cause, status, compiler):
    line = app(code)
    options = f"--compile-for {compiler} --devices 64 --jax {NEW}"
    result = measured(f"jaxscale explain app.py:build {options} --patch cure.diff", status)
    (told,) = result["findings"] or result["diagnoses"]
    assert (told["causes"][0]["name"], told["causes"][0]["where"]["line"]) == (cause, line)
    assert "too large to check the answer" in told["cures"][0]["note"]
    command("git apply cure.diff", bin=Path("/usr/bin"))
    after = measured(f"jaxscale run app.py:build {options}")["cases"][0]["device_memory"]
    assert after < 0.8 * result["cases"][0]["device_memory"]


def test_a_slice_of_the_sharded_axis_is_blamed_and_its_cure_checked_on_the_cpu():
    line = app(SLICED)
    result = measured(f"jaxscale explain app.py:build --compile-only --devices 1,16 --scaling split --jax {NEW}", 1)
    (told,) = (one for one in result["findings"] if one["causes"])
    assert (told["causes"][0]["name"], told["causes"][0]["where"]["line"]) == ("all-gather", line)
    assert "same answer on CPU devices" in told["cures"][0]["note"]


def test_the_weights_of_plain_data_parallelism_are_a_fault_only_where_they_do_not_fit():
    app(
        """
def step(weights, batch):
    return weights - jax.grad(lambda w: jnp.tanh(batch @ w).sum())(weights)
def build():
    return jax.jit(step, donate_argnums=0), (shaped((16384, 16384), whole), shaped((16384, 16384)))
"""
    )
    assert jaxscale.run("app.py:build", jax=NEW, devices=[8, 64], scaling="split", compile_for="h100").findings == ()
    result = measured(f"jaxscale explain app.py:build --compile-for h100 --devices 8 --memory-limit 1GB --jax {NEW}", 1)
    assert result["findings"][0]["causes"][0]["evidence"].startswith("weights stays whole")


@pytest.mark.parametrize("compiler", ["cpu", "h100"])
def test_a_loop_counts_by_its_trips_and_a_collective_in_its_own_dtype(compiler):
    app(
        """
def build(dtype="bfloat16"):
    def layers(x, w):
        return jax.lax.scan(lambda w, _: (jnp.tanh(x.T @ (x @ w)), None), w, length=10)[0]
    return jax.jit(layers, out_shardings=whole), (shaped((4096, 256), dtype=dtype), shaped((256, 256), whole, dtype))
"""
    )
    found = plan(compiler=compiler)
    assert found.flops == pytest.approx(10 * 2 * 2 * 512 * 256 * 256, rel=0.1)
    assert found.traffic == 10 * 256 * 256 * 2


@pytest.mark.parametrize(
    "body",
    [
        "jax.jit(lambda x: jax.lax.while_loop(lambda v: v.sum() < n, lambda v: v + 1, x)), (shaped((8,)),)",
        "jax.jit(jnp.linalg.eigvalsh), (shaped((n, n)),)",
    ],
)
def test_work_that_is_not_counted_is_never_the_same(body):
    app(f"def build(n):\n return {body}")
    result = jaxscale.run("app.py:build", jax=NEW, compile_only=True, vary={"n": [32, 512]})
    assert "same" not in [one.state for one in result.verdicts if one.metric == "flops"]


def test_a_wrapped_call_keeps_its_donation_its_static_number_and_what_it_waits_for():
    app(
        """
scaled = jax.jit(lambda x, n: x * n, static_argnums=1, donate_argnums=0)
def waits(x):
    scaled(x, 3).block_until_ready()
def build(form):
    if form == "static":
        return scaled, (shaped((2**20,)), np.int64(3))
    waiting = {"partial": functools.partial(scaled, n=3), "waits": waits}
    return waiting[form], (shaped((2**20,)),)
build.params = {"form": ["static", "partial", "waits"]}
"""
    )
    launches = launch_once("app.py:build", compile_only=True)
    assert [(one.outcome, one.compiled and one.compiled.device_memory) for one in launches] == [("ok", 2**22)] * 3


def test_a_gather_is_put_at_the_line_that_needs_it():
    line = app(
        """
def best(x):
    p = jax.nn.softmax(x)
    return jax.lax.top_k(p, 4)  # here
def build():
    return best, (shaped((1024, 512)),)
"""
    )
    assert [one.line for one in plan(compiler="cpu").collectives if one.kind == "all-gather"] == [line]


def test_a_layout_that_a_release_flips_is_a_notice():
    line = app(
        """
def sums(values, ids):
    return jax.ops.segment_sum(values, ids, 12_000)  # here
def build():
    return jax.jit(jax.vmap(sums, (1, None))), (shaped((200_000, 1024), whole), shaped((200_000,), whole, "int32"))
"""
    )
    result = jaxscale.run("app.py:build", jax="0.9.1,0.9.2", compile_for="h100")
    (notice,) = (one for one in result.findings if one.kind == "changed-plan")
    assert f"app.py:{line} is laid out as f32[1024,12000], not f32[12000,1024]" in notice.detail
    assert not notice.is_problem


def test_what_cannot_be_compiled_is_never_a_pass():
    app("def build():\n return jax.jit(lambda x: jax.pure_callback(np.sin, x, x)), (shaped((8,)),)")
    assert "nearest release that can is 0." in refusal("jaxscale run app.py:build --compile-for h100 --jax 0.4.31")
    assert "cannot be compiled for h100" in refusal(f"jaxscale run app.py:build --compile-for cpu,h100 --jax {NEW}")
    assert "choose from cpu, a100" in refusal("jaxscale run app.py:build --compile-for v100")


@pytest.mark.parametrize(
    ("typed", "size"), [("40GB", 40e9), ("38GiB", 38 * 2**30), ("1.5 gb", 1.5e9), ("500M", 5e8), (4e10, 4e10)]
)
def test_a_limit_as_people_type_it(typed, size):
    assert size_in_bytes("--memory-limit", typed) == size


def test_a_listed_release_that_cannot_compile_for_a_gpu_is_never_left_out():
    app("def build():\n return jax.jit(jnp.sin), (shaped((8,)),)")
    assert "the nearest release that can is" in refusal(
        f"jaxscale run app.py:build --compile-for h100 --jax 0.5.0,{NEW}"
    )


def test_every_operation_of_the_atlas_is_described_and_its_rewrite_gives_numpys_answer():
    known = operations()
    names = {one.workload.entry for one in built_in_subjects("atlas")}
    assert names == known.operations.keys() | {one.measured_as for one in known.rewrites.values()}
    codes = {name: one.code for name, one in known.rewrites.items()}
    app(
        f"""
import sys
sys.path.insert(0, {str(built_in_folder() / "workloads")!r})
import atlas_arithmetic, atlas_control, atlas_indexing
operations, rows = vars(atlas_arithmetic) | vars(atlas_control) | vars(atlas_indexing), 64
for name, code in {codes!r}.items():
    original, (_, args, check) = operations[name].describe(rows).fn, operations[name](rows, real=True)
    exec(code)
    check(jax.jit(rewritten)(*args))
"""
    )
    launch = launch_once("app.py", devices=(4,))
    assert launch.outcome == "ok", launch.failure


def test_a_batch_that_the_compiler_leaves_whole_gets_a_constraint_where_it_is_first_lost():
    line = app("""
def loss(table, tokens):
    x = table[tokens]  # here
    scores = jnp.einsum("btd,bsd->bts", x, x)
    return (jax.nn.softmax(scores) @ x).sum()
def build():
    table = shaped((512, 1024), NamedSharding(mesh, P(None, "d")))
    return jax.jit(jax.grad(loss)), (table, shaped((64, 2048), dtype="int32"))
""")
    (finding,) = measured("jaxscale explain app.py:build --compile-for h100 --devices 8 --jax 0.12.1", 1)["findings"]
    assert (finding["causes"][0]["name"], finding["causes"][0]["where"]["line"]) == ("replicated-argument", line)
    assert "with_sharding_constraint(table[tokens]" in finding["cures"][0]["patch"]


def test_a_loop_of_unknown_length_that_every_device_repeats_is_never_the_same():
    app("""
def step(x, small):
    grow = lambda m: jnp.tanh(m @ m) + m
    small = jax.lax.while_loop(lambda m: m[0, 0] < 1e6, grow, jax.lax.with_sharding_constraint(small, whole))
    return jnp.sin(x) @ x.T[:, :64], small
def build():
    return jax.jit(step), (shaped((8192, 4096)), shaped((64, 64)))
""")
    result = jaxscale.run("app.py:build", compile_only=True, devices=[1, 8], scaling="split", jax=NEW)
    assert [(one.state, one.code) for one in result.verdicts if one.metric == "flops"] == [
        ("inconclusive", "uncounted")
    ]


@pytest.mark.parametrize(("weight", "note"), [("1", "same answer on CPU devices"), ("index", "it changes the answer")])
def test_a_cure_for_many_devices_has_its_answer_checked_on_a_few(weight, note):
    app(SLICED.replace("4096", "16384").replace("1024", "4096").replace("so_far + ", f"so_far + {weight} * "))
    options = f"--compile-only --devices 1,256 --scaling split --jax {NEW}"
    told = [one for one in measured(f"jaxscale explain app.py:build {options}", 1)["findings"] if one["causes"]]
    assert note in next(one for one in told[0]["cures"] + told[0]["tried"] if one["cause"])["note"]


def test_the_memory_that_a_real_h100_took_lies_between_a_plan_and_its_bound():
    peaks = {"perceptron": 2952793088, "gaussian_process": 1342704128, "spectral_filter": 2690647296}
    app(f"""
import runpy
def build(model):
    return runpy.run_path({str(ROOT / "tools/models.py")!r})["build"](model)
build.params = {{"model": {list(peaks)}}}
""")
    cases = measured(f"jaxscale run app.py:build --compile-for h100 --jax {NEW}")["cases"]
    assert len(cases) == len(peaks)
    for case in cases:
        peak = peaks[case["params"]["model"]]
        assert case["device_memory"] < peak <= case["most_device_memory"] < 1.5 * peak


@pytest.mark.parametrize(
    ("length", "limit", "kinds"),
    [(8192, "1.5GB", ["inconclusive"]), (8192, "1.7GB", []), (8191, "1.7GB", ["inconclusive"])],
)
def test_a_plan_that_leaves_no_room_for_cufft_is_not_said_to_fit(length, limit, kinds):
    line = app(f"""
def spectrum(x):
    return jnp.fft.fft2(x)  # here
def build():
    return jax.jit(spectrum), (shaped((8192, {length}), dtype="complex64"),)
""")
    options = f"--compile-for h100 --memory-limit {limit} --jax {NEW} --results {RESULTS}"
    said = command(f"jaxscale run app.py:build {options}").stdout
    assert [one.kind for one in read_runs(RESULTS)[0].findings] == kinds
    assert (f"workspace of the fft at app.py:{line}" in said) == bool(kinds)
    assert ("every plan fits" in said) == (not kinds)
    command(f"jaxscale report --results {RESULTS}")


def test_the_largest_size_is_also_given_with_room_for_a_real_gpu():
    app("def build(n):\n return jax.jit(jnp.fft.fft), (shaped((n, 2**17), dtype='complex64'),)")
    result = measured(f"jaxscale bisect app.py:build --size n=1..16 --compile-for h100 --memory-limit 26MB --jax {NEW}")
    assert (result["advice"]["largest"], result["advice"]["largest_with_room"]) == (12, 8)
