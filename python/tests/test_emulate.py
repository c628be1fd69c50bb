"""Triton with no GPU: `emulate()`, and `device="emulator"`."""

import collections
import functools
import re
import runpy
from unittest import mock

import pytest
import torch
from kernels import amax
from support import E4M3, EXAMPLES, assert_same_bits, normal, whole

import fp8check
from fp8check import _core

pytest.importorskip("triton", minversion="3.5")
import triton_kernels as kernels

RACE = r"\.py:\d+, .*race: .*\.py:\d+"


def attention_inputs():
    return [normal(rows, 64, dtype=torch.float16) for rows in (64, 192, 192)]


@pytest.mark.parametrize(("arch", "config"), [("sm_90", 0), ("sm_90", 1), ("sm_89", 1)])
def test_attention_runs_through_its_wrapper(arch, config):
    q, k, v = attention_inputs()
    with fp8check.emulate(arch, config=config):
        out = kernels.attention(q, k, v)
    assert kernels.attention_kernel.best_config.kwargs["ROWS"] == (64, 16)[config]
    assert not kernels.attention_kernel.cache, "a GPU would later take this choice as the fastest"
    assert out.is_cpu and not q.is_cuda
    expected = torch.softmax(q.float() @ k.float().T / 8, 1) @ v.float()
    torch.testing.assert_close(out, expected, atol=1e-3, rtol=0)


def test_a_cache_write_has_its_race_and_its_stray_store_found():
    values = normal(3, 128, dtype=torch.float32)
    with fp8check.emulate():
        with pytest.raises(fp8check.KernelFault, match=RACE):
            kernels.write_cache(values, [2, 5, 2])
        with pytest.raises(
            fp8check.KernelFault, match=r"write at byte 1\d+ of cache, which has 1024"
        ):
            kernels.write_cache(values, [2, 5, 8])
        cache = kernels.write_cache(values, [2, 5, 7])
    assert_same_bits(cache[[2, 5, 7]], (values / 0.3).to(E4M3))


def test_tensor_descriptors():
    a, b = whole(70, 400, dtype=E4M3), whole(100, 400, dtype=E4M3)
    for seed in range(4):
        with fp8check.emulate(seed=seed):
            out = kernels.gemm_by_descriptors(a, b)
        assert torch.equal(out, a.float() @ b.float().T)


def test_a_table_of_pointers_and_an_assertion():
    rows = [torch.full((256,), value) for value in (1.0, 2.0)]
    with fp8check.emulate():
        assert kernels.sums_of(rows).tolist() == [256, 512]
        with pytest.raises(fp8check.KernelFault, match="the assertion 'too large'"):
            kernels.sums_of(rows, bound=300)


@torch.library.custom_op("fp8check_tests::sums", mutates_args=(), device_types="cuda")
def sums(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return kernels.sums_of(list(x))


class SumsInBackward(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 1

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda
        return sums(gradient.contiguous())[:, None].expand(-1, 256)


def test_a_custom_operator_for_cuda_runs_in_backward():
    with fp8check.emulate():
        x = torch.ones(2, 256, device=torch.cuda.current_device(), requires_grad=True)
        done = torch.cuda.Event()
        with torch.cuda.stream(torch.cuda.Stream()), torch.device("cuda"):
            SumsInBackward.apply(x).backward(torch.full((2, 256), 2.0))
            done.record()
        done.synchronize()
    assert torch.equal(x.grad, torch.full((2, 256), 512.0))


def test_what_is_not_modelled_is_neither_a_pass_nor_a_fault():
    def launch(**_):
        kernels.foreign_instruction_kernel[1,](torch.empty(32, dtype=torch.int32))

    def library_gemm(a, b, scale_a, scale_b, out_dtype):
        return torch._scaled_mm(a, b.T, scale_a, scale_b, out_dtype=out_dtype)

    named = r"triton_kernels.py:\d+, PTX line \d+: .* vabsdiff4.* on a GPU"
    with fp8check.emulate(), pytest.raises(fp8check.Unsupported, match=named):
        launch()
    with pytest.raises(fp8check.Unsupported, match=named):
        fp8check.check_amax(launch, "emulator")
    with pytest.raises(fp8check.Unsupported, match="_scaled_mm is compiled CUDA code"):
        fp8check.check_gemm(library_gemm, "emulator")


@pytest.mark.parametrize("isolate", [False, True])
def test_a_function_that_launches_nothing_is_no_pass(isolate):
    with pytest.raises(fp8check.Unsupported, match="launched no kernel"):
        fp8check.check_amax(amax, "emulator", cases=5, isolate=isolate)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="sm_75"), fp8check.emulate("sm_75"):
        pass
    with pytest.raises(ValueError, match="fuzz needs the emulator"):
        fp8check.check_gemm(fp8check.ops.scaled_mm, "cpu", fuzz=1)


@functools.cache
def example():
    return runpy.run_path(str(EXAMPLES / "triton_gemm.py"))


@pytest.mark.parametrize("device", ["emulator", "emulator:sm_89"])
def test_the_example_is_exact_and_its_twin_is_diagnosed(device):
    gemm, options = (
        example()["gemm"],
        {"domain": example()["DOMAIN"] + " out.type=f32", "cases": 40},
    )
    report = fp8check.assert_gemm(gemm, device, **options)
    assert report.arithmetic.startswith("wgmma/" if device == "emulator" else "mma-ada/")
    if device == "emulator":
        broken = fp8check.check_gemm(functools.partial(gemm, broken=True), device, **options)
        assert "neighbour's scale" in broken.diagnosis


def test_the_example_passes_the_default_plan_with_its_offsets_past_32_bits():
    report = fp8check.assert_gemm(example()["gemm"], "emulator", domain=example()["DOMAIN"])
    assert "NEVER HIT" not in report.text, report


@pytest.mark.parametrize(
    "deleted",
    [
        "bar.sync",
        "@!complete bra",
        "wgmma.wait_group",
        "fence.proxy.async",
        "fence.proxy.tensormap",
    ],
)
def test_a_deleted_wait_is_a_race_with_both_lines(deleted):
    load = _core.PtxKernel

    def load_without(text, *others):
        assert deleted in text
        return load(re.sub(rf"(@%p\d+ )?{deleted}[^;]*;", "", text), *others)

    with (
        mock.patch.object(kernels.descriptor_kernel, "device_caches", empty_caches()),
        mock.patch.object(_core, "PtxKernel", load_without),
        fp8check.emulate(),
        pytest.raises(fp8check.KernelFault, match=f"{RACE}|not initialised"),
    ):
        kernels.gemm_by_descriptors(whole(64, 512, dtype=E4M3), whole(64, 512, dtype=E4M3))


def empty_caches():
    return collections.defaultdict(kernels.descriptor_kernel.create_binder)


@pytest.mark.parametrize("device", ["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_dependent_launch_must_wait(device):
    if device == "cuda" and torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("dependent launch needs sm_90")

    def check(waits, launch):
        function = functools.partial(kernels.dependent_amax, waits=waits)
        case = f"amax rows=2 cols=100 x.type=f32 launch={launch}"
        return fp8check.check_amax(function, device, replay=case)

    assert check(True, "dependent").passed
    assert check(False, "plain").passed
    assert "griddepcontrol.wait" in check(False, "dependent").text


def test_triton_on_the_cpu_is_sent_to_the_emulator():
    with pytest.raises(fp8check.Unsupported, match='device="emulator"'):
        fp8check.check_quantize(cast, "cpu", domain="scaling=tensor scale=given rows>=1 cols>=1")


def test_a_32_bit_offset_is_found_and_named():
    def check(index, **options):
        def function(x):
            largest = torch.zeros(len(x), device=x.device)
            kernels.row_amax_kernel[len(x),](x, largest, x.stride(0), x.shape[1], index)
            return largest.max()

        domain = "x.type=f32 x.offset=0 x.ld%16 cols%16 cols>=1 rows>=1 rows<=40 cols<=300"
        return fp8check.check_amax(function, "emulator", domain=domain + " unchecked", **options)

    report = check(kernels.tl.int32)
    assert report.verdict == "wrong" and "overflows 32 bits" in report.diagnosis, report
    assert check(kernels.tl.int64, replay=report.failing_case).passed


def cast(x, scale, out_dtype):
    out = torch.empty(x.shape, dtype=out_dtype, device=x.device)
    kernels.cast_kernel[(x.numel() + 255) // 256,](x, scale, out, x.numel())
    return out


def test_fuzzing_names_the_lines_that_no_case_reached():
    domain = "scaling=tensor scale=given out.type=e4m3 x.type=f32 *.ld=0 *.offset=0 unchecked"
    report = fp8check.check_quantize(cast, domain=domain + " rows>=2 cols>=16 cols%16", fuzz=1)
    assert report.passed, report.text
    assert re.search(r"cast reached \d+ of \d+ lines", report.text)
    assert re.search(r"not reached in triton_kernels.py: \d+", report.text)


@pytest.mark.gpu
def test_the_emulator_gives_the_gpus_bits():
    arch = "sm_{}{}".format(*torch.cuda.get_device_capability())
    calls = [
        (kernels.attention, attention_inputs()),
        (functools.partial(kernels.write_cache, slots=[1, 4]), [normal(2, 128) * 99]),
        (kernels.gemm_by_descriptors, [normal(rows, 400, dtype=E4M3) for rows in (70, 100)]),
    ]
    for function, inputs in calls:
        with mock.patch.object(
            kernels.attention_kernel, "configs", kernels.attention_kernel.configs[:1]
        ):
            on_gpu = function(*(x.cuda() for x in inputs))
        with fp8check.emulate(arch):
            emulated = function(*inputs)
        assert_same_bits(emulated, on_gpu)
