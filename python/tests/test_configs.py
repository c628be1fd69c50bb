"""Every configuration is checked: those of `configs=`, and those of Triton's autotuners."""

import functools
import importlib.util
import json
import os
import time
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from kernels import right_gemm
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

import fp8check
from fp8check._compilers import compile_in_parallel

DOMAIN = "scaling=tensor bias=none out.type=bf16 [ab].type=e4m3 *.offset=0 unchecked"
check = functools.partial(fp8check.check_gemm, device="cpu", domain=DOMAIN, max_work=3e7)
TILES = [{"tile": 16 * (i + 1), "stages": stages} for i in range(6) for stages in range(6)]


def test_each_given_configuration_is_checked(tmp_path):
    seen = set()

    def kernel(tile, stages, broken=None, **given):
        seen.add((tile, stages))
        return right_gemm(**given) * (2 if (tile, stages) == broken else 1)

    report = check(kernel, configs=TILES)
    assert report.passed and len(seen) == 36, report
    assert "36 of 36 configurations of the function ran" in report.text

    broken = functools.partial(kernel, broken=(64, 5))
    report = check(broken, configs=TILES, json=tmp_path / "run.json")
    assert report.failing_case.endswith(" config=23") and "tile=64, stages=5" in report.text, report
    assert "config=23" in json.loads((tmp_path / "run.json").read_text())["cases"][-1]["case"]
    assert check(broken, configs=TILES, replay=report.failing_case).verdict == "wrong"


def test_a_configuration_that_refuses_everything_is_no_pass():
    def kernel(tile, stages, **given):
        if (tile, stages) == (64, 5):
            raise NotImplementedError
        return right_gemm(**given)

    report = check(kernel, configs=TILES)
    assert "incomplete: 1 configuration refused every case" in report.text, report
    assert "35 of 36 configurations of the function ran; only refused: 23" in report.text
    assert check(kernel, configs=TILES, allow_refused=True).passed


@pytest.mark.parametrize(
    ("configs", "message"),
    [
        ([], "configs has 0"),
        ({"tile": 1}, "must be a list of dicts"),
        ([{"tile": 1}, {"tlie": 1}], "cannot take the configuration {'tlie': 1}"),
        ([{"tile": 1}, {}], "cannot be given tile"),
        ([{"tile": 1, "bias": None}], "configs sets bias"),
    ],
)
def test_a_mistake_in_the_configurations_is_named(configs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check(lambda a, b, tile: None, configs=configs)


class Launcher(triton.KernelInterface):
    """In place of a Triton kernel under an autotuner: a GEMM whose configuration 29 is broken."""

    def __init__(self, name, broken):
        self.fn = lambda: None
        self.fn.__name__, self.arg_names, self.broken = name, ["given"], broken
        self.ran = set()

    def run(self, given, *, index, **options):
        if index == 7:
            raise triton.OutOfResources(1 << 20, 1 << 16, "shared memory")
        self.ran.add(index)
        return right_gemm(**given) * (2 if self.broken and index == 29 else 1)


def autotuned(name, count, broken=False):
    def no_benchmark(*arguments, **options):
        pytest.fail("it was benchmarked")

    tuner = triton.autotune(
        [triton.Config({"index": i}) for i in range(count)],
        key=[],
        prune_configs_by={
            "early_config_prune": lambda configs, *_, **__: configs[:3] + configs[4:]
        },
    )(Launcher(name, broken))
    tuner._bench = no_benchmark
    return tuner


def test_each_configuration_of_an_autotuner_runs_without_a_benchmark():
    kernel = autotuned("tiles", 36)
    report = check(lambda **given: kernel[1,](given))
    assert report.passed and kernel.fn.ran == set(range(36)) - {3, 7}, report
    assert "34 of 36 configurations of tiles ran; pruned, or too large" in report.text


def test_an_autotuner_that_only_some_shapes_launch_is_found():
    usual, tall = autotuned("usual", 2), autotuned("tall", 36, broken=True)
    report = check(lambda **given: (tall if len(given["a"]) > 300 else usual)[1,](given))
    assert report.failing_case.startswith("gemm m=301 n=1 k=1"), report
    assert "config=29" in report.failing_case and "tall ran with index: 29" in report.text


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core")
def test_compilations_run_side_by_side(tmp_path):
    def meet(name, other):
        (tmp_path / name).touch()
        for _ in range(3000):
            if (tmp_path / other).exists():
                return (tmp_path / f"{name} met {other}").touch()
            time.sleep(0.01)

    pair = [functools.partial(meet, *names) for names in ("ab", "ba")]
    compile_in_parallel([*pair, lambda: 1 / 0, (tmp_path / "last").touch])
    assert {x.name for x in tmp_path.iterdir()} == {"a", "b", "a met b", "b met a", "last"}


@pytest.fixture
def stand_in_gpu(monkeypatch, tmp_path):
    """Triton compiles for an H100 into an empty cache, and its launches do nothing."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 1 << 17},
        load_binary=lambda *arguments: (1, 1, 1, 0, 1024)[: 5 if hasattr(triton, "knobs") else 4],
    )
    stand_in = SimpleNamespace(
        utils=utils,
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        launcher_cls=lambda source, metadata: lambda *arguments: None,
    )
    monkeypatch.setattr(driver, "_active" if "_active" in vars(driver) else "active", stand_in)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core")
def test_triton_kernels_are_compiled_ahead(stand_in_gpu, monkeypatch):
    @triton.autotune([triton.Config({"WIDTH": 1 << i}) for i in range(4)], key=[])
    @triton.jit(do_not_specialize=["rows"])
    def idle(rows, WIDTH: tl.constexpr):
        pass

    def kernel(**given):
        idle[1,](len(given["a"]))
        return right_gemm(**given)

    if not hasattr(triton, "knobs"):
        assert (report := check(kernel, cases=30)).passed, report.text
        pytest.skip("the check passes, but this Triton does not tell of its cache hits")
    hits = []
    listener = lambda cache_hit, **rest: hits.append(cache_hit)  # noqa: E731
    monkeypatch.setattr(triton.knobs.compilation, "listener", listener)
    assert check(kernel, cases=30).passed
    assert hits == [False, True, True, True]


PERSISTENT_GEMM = """
import torch, triton, triton.language as tl

@triton.autotune(
    [triton.Config({"M": m, "N": n}) for m in (64, 128) for n in (32, 64, 128)], key=[]
)
@triton.jit(do_not_specialize=["m", "n", "k"])
def kernel(a, b, scale_a, scale_b, out, m, n, k, M: tl.constexpr, N: tl.constexpr):
    total = tl.zeros((M, N), tl.float32)
    for tile in range(tl.program_id(0), tl.cdiv(m, M) * tl.cdiv(n, N), tl.num_programs(0)):
        rows = (tile // tl.cdiv(n, N) * M + tl.arange(0, M)[:, None]).to(tl.int64)
        cols = (tile % tl.cdiv(n, N) * N + tl.arange(0, N)[None, :]).to(tl.int64)
        total = tl.zeros_like(total)
        for first in range(0, k, 128):
            ks = first + tl.arange(0, 128)
            x = tl.load(a + rows * k + ks[None, :], (rows < m) & (ks < k)[None, :], 0.0)
            y = tl.load(b + cols * k + ks[:, None], (cols < n) & (ks < k)[:, None], 0.0)
            total = tl.dot(x, y, total, max_num_imprecise_acc=128)
        scaled = total * tl.load(scale_a) * tl.load(scale_b)
        tl.store(out + rows * n + cols, scaled, (rows < m) & (cols < n))

def gemm(a, b, scale_a, scale_b):
    out = torch.empty(len(a), len(b), dtype=torch.bfloat16, device=a.device)
    programs = torch.cuda.get_device_properties(a.device).multi_processor_count
    kernel[programs,](a, b, scale_a, scale_b, out, *out.shape, a.shape[1])
    return out
"""


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("right", "broken"),
    [
        ("", ""),
        ("total = tl.zeros_like(total)", "pass"),
        ("scaled, (rows < m)", "scaled, (rows <= m)"),
        ("(ks < k)", "(ks < k + 1)"),
        ("range(0, k, 128)", "range(0, k, 256 if M == 128 and N == 64 else 128)"),
    ],
    ids=["right", "no reset", "store mask", "tail mask", "one configuration"],
)
def test_a_default_check_of_a_triton_gemm(right, broken, tmp_path):
    assert right in PERSISTENT_GEMM
    (path := tmp_path / "persistent.py").write_text(PERSISTENT_GEMM.replace(right, broken))
    spec = importlib.util.spec_from_file_location("persistent", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    # Without guard pages, whose fault would leave this process with no GPU for the other tests.
    domain = f"{DOMAIN} [ab].layout=row [ab].ld=0 m>=1 n>=1 k>=1 fence=none"
    report = fp8check.check_gemm(module.gemm, "cuda", domain=domain)
    assert report.verdict == ("wrong" if broken else "exact"), report
