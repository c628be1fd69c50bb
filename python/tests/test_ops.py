import itertools
from unittest import mock

import pytest
import torch
from support import BF16, E4M3, E5M2, assert_same_bits, normal, scalar, whole

from fp8check import _gemm_ops, ops


def calls(device, m=19, n=13, k=37):
    """Each operator, with arguments that it takes."""
    x, w, g, bias = (normal(*shape, device=device) for shape in ((m, k), (n, k), (m, n), (n,)))
    x8, w8 = x.to(E4M3), w.to(E4M3)
    s, t, u = (scalar(value, device) for value in (0.011, 0.023, 0.017))
    inv = scalar(float("nan"), device)
    slots = [scalar(1e9, device) for _ in range(3)]
    rows = [torch.rand(size, 1).to(device) for size in (m, n)]
    return {
        "fp8_mm": dict(a=x, b=w, sx=s, sw=t),
        "fp8_mm_prequant": dict(a=x8, b=w8, scale=s),
        "fp8_mm_prequant_fp8": dict(a=x8, b=w8, scale=s, out_scale=scalar(9.0, device)),
        "fp8_linear_forward_scaled": dict(
            x=x,
            w=w,
            bias=bias,
            sx=s,
            sw=t,
            sx_inv=inv,
            sw_inv=inv,
            amax_x=slots[0],
            amax_w=slots[1],
        ),
        "fp8_linear_backward_scaled": dict(g=g, x=x, w=w, masks=[1, 1, 1], sg=u, sw=t, sx=s)
        | dict(sg_inv=inv, sw_inv=inv, sx_inv=inv, amax_g=slots[2]),
        "scaled_mm": dict(a=x8, b=w.to(E5M2), scale_a=rows[0], scale_b=rows[1], bias=bias),
        "quantize": dict(x=x, scale=s),
        "amax": dict(x=x),
        "scaled_mm_add_": dict(out=g.float(), a=x8, b=w8, scale_a=rows[0], scale_b=rows[1]),
        "scaled_grouped_mm": dict(a=x8, b=torch.stack([w, -w]).to(E4M3), scale_a=rows[0])
        | dict(scale_b=torch.cat([s, t]), offsets=torch.tensor([m // 3, m], device=device).int()),
        "quantize_mx": dict(x=x),
        "dequantize": dict(x=x8, scale=rows[0]),
        "silu_mul_quantize": dict(gate=x, up=x.flip(0)),
        "rms_norm_quantize": dict(x=x, weight=normal(k, device=device)),
    }


NAMES = list(calls("cpu"))
each_operator = pytest.mark.parametrize("name", NAMES)


def run(name, arguments, operator=None):
    """The results, and then the amax slots."""
    if "out" in arguments:  # It is added to.
        arguments = arguments | {"out": arguments["out"].clone()}
    results = (operator or getattr(ops, name))(*arguments.values())
    results = arguments["out"] if results is None else results
    results = [results] if isinstance(results, torch.Tensor) else list(results)
    return results + [value.clone() for key, value in arguments.items() if key.startswith("amax")]


def tensors_of(arguments):
    return {key: value for key, value in arguments.items() if isinstance(value, torch.Tensor)}


def test_products_of_whole_numbers_are_exact(device):
    x, w, g = (whole(*shape, device=device) for shape in ((2, 35, 300), (50, 300), (2, 35, 50)))
    bias = whole(50, device=device)
    sx, sw, sg = (scalar(value, device) for value in (0.5, 0.25, 2.0))
    amax = [scalar(9.0, device) for _ in range(3)]
    x2, g2, w2 = x.flatten(0, 1).double(), g.flatten(0, 1).double(), w.double()

    out = ops.fp8_linear_forward_scaled(x, w, bias, sx, sw, None, None, *amax[:2])
    assert_same_bits(out, (x.double() @ w2.T + bias).to(BF16))
    grads = ops.fp8_linear_backward_scaled(g, x, w, [True] * 3, sg, sw, sx, *[None] * 3, amax[2])
    assert_same_bits(grads, [t.to(BF16) for t in (g.double() @ w2, g2.T @ x2, g2.sum(0))])
    assert [slot.item() for slot in amax] == [2, 2, 2]

    a, product = x.flatten(0, 1), x2 @ w2.T
    for fused in (False, True):
        assert_same_bits(ops.fp8_mm(a, w, sx, sw, fused), product.to(BF16))
    assert_same_bits(ops.fp8_mm_prequant(a.to(E4M3), w.to(E4M3), sx), (product / 2).to(BF16))
    assert_same_bits(
        ops.fp8_mm_prequant_fp8(a.to(E4M3), w.to(E4M3), sx, sw), (product / 8).float().to(E4M3)
    )


@pytest.mark.parametrize(
    "scalings", [("tensor",) * 2, ("row",) * 2, ("1x128", "128x128"), ("row", "tensor")]
)
def test_quantize_feeds_scaled_mm(device, scalings):
    x, w = normal(70, 300, device=device), normal(200, 300, device=device)
    x[3] *= 64
    (a, scale_a), (b, scale_b) = (
        ops.quantize(v, scaling=s) for v, s in zip((x, w), scalings, strict=True)
    )
    out = ops.scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.float32)
    exact = x.float() @ w.float().T
    assert ((out - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.06


@pytest.mark.parametrize("masks", list(itertools.product([False, True], repeat=3)))
def test_each_gradient_has_its_own_mask(device, masks):
    arguments = calls(device)["fp8_linear_backward_scaled"]
    everything = run("fp8_linear_backward_scaled", arguments)
    arguments["amax_g"].fill_(-1)
    some = run("fp8_linear_backward_scaled", arguments | {"masks": masks})
    for wanted, actual, expected in zip((*masks, True), some, everything, strict=True):
        assert_same_bits(actual, expected if wanted else expected.new_empty(0))


@each_operator
@pytest.mark.parametrize("sizes", [(0, 13, 37), (19, 0, 37), (19, 13, 0), (1, 1, 1)])
def test_empty_and_tiny_shapes_give_numbers(device, name, sizes):
    for result in run(name, calls(device, *sizes)[name]):
        assert (result.float().abs() < 1e3).all()


def test_zero_tokens_give_zero_gradients_and_the_weights_amax(device):
    all_calls = calls(device, m=0)
    *_, amax_x, amax_w = run(name := "fp8_linear_forward_scaled", all_calls[name])
    assert (amax_x.item(), amax_w.item()) == (0, all_calls[name]["w"].abs().max().item())
    _, grad_w, grad_bias, amax_g = run(name := "fp8_linear_backward_scaled", all_calls[name])
    assert grad_w.shape == (13, 37) and grad_bias.shape == (13,)
    assert not grad_w.any() and not grad_bias.any() and not amax_g.any()


def transposed(t):
    return t.mT.contiguous().mT if t.dim() > 1 else t


def transposed_and_padded(t):
    return padded(t.mT).mT if t.dim() > 1 else padded(t)


def spread(t):
    """Every other element of a buffer of NaN, from an odd address."""
    buffer = torch.full([2 * size + 1 for size in t.shape], float("nan"), device=t.device)
    return buffer.to(t.dtype)[(slice(1, None, 2),) * t.dim()].copy_(t)


def padded(t):
    buffer = torch.full([size + 3 for size in t.shape], float("nan"), device=t.device)
    return buffer.to(t.dtype)[(slice(1, -2),) * t.dim()].copy_(t)


@each_operator
@pytest.mark.parametrize("lay_out", [transposed, spread, padded, transposed_and_padded])
@pytest.mark.parametrize("sizes", [(19, 13, 37), (1, 5, 3), (5, 3, 1)])
def test_strides_change_no_bit(device, name, lay_out, sizes):
    arguments = calls(device, *sizes)[name]
    moved = {key: lay_out(value) for key, value in tensors_of(arguments).items()}
    assert_same_bits(run(name, arguments | moved), run(name, arguments))


@each_operator
def test_expanded_tensors_work(device, name):
    arguments = calls(device)[name]
    same_rows = {key: t[-1:].expand_as(t) for key, t in tensors_of(arguments).items()}
    dense = {key: t.contiguous() for key, t in same_rows.items()}
    assert_same_bits(run(name, arguments | same_rows), run(name, arguments | dense))


@each_operator
def test_a_bad_argument_is_named_and_nothing_is_written(device, name):
    arguments = calls(device)[name]
    for position, (key, good) in enumerate(tensors_of(arguments).items()):
        if key.endswith("_inv"):
            continue
        mistakes = [good.double()]
        if position > 0:
            mistakes += [good.to("meta"), good.new_zeros((*good.shape, 2))]
        if position > 0 and key != "x" and device == "cuda":
            mistakes.append(good.cpu())
        for bad in mistakes:
            with pytest.raises((TypeError, ValueError), match=rf"\b{key}\b"):
                run(name, arguments | {key: bad})
    assert all(t.item() == 1e9 for key, t in arguments.items() if key.startswith("amax"))


@each_operator
def test_opcheck(device, name, monkeypatch):
    # opcheck asks allclose whether an input has changed, and allclose has no FP8 kernel.
    allclose = torch.allclose
    monkeypatch.setattr(
        torch, "allclose", lambda a, b, **how: allclose(a.float(), b.float(), **how)
    )
    arguments = calls(device)[name]
    torch.library.opcheck(getattr(ops, name), tuple(arguments.values()))


@each_operator
def test_compiling_changes_no_bit(device, name):
    backend = "inductor" if device == "cuda" else "aot_eager"
    operator = getattr(ops, name)
    torch.compiler.reset()
    compiled = torch.compile(lambda *args: operator(*args), fullgraph=True, backend=backend)
    for m in (19, 24):
        arguments = calls(device, m)[name]
        assert_same_bits(run(name, arguments, compiled), run(name, arguments))


@pytest.mark.gpu
def test_a_repeated_product_skips_the_checks_only_where_it_may(monkeypatch):
    checked = mock.Mock(wraps=_gemm_ops.read_scales)
    monkeypatch.setattr(_gemm_ops, "read_scales", checked)

    def is_checked(arguments):
        checked.reset_mock()
        out = ops.scaled_mm(**arguments)
        was_checked = checked.called
        assert_same_bits(out, torch.ops.fp8check.scaled_mm(**arguments))
        return was_checked

    def fresh():
        return calls("cuda", 21, 48, 64)["scaled_mm"]

    assert is_checked(fresh())
    assert not is_checked(fresh())
    assert is_checked(fresh() | {"out_dtype": torch.float32})
    assert is_checked(fresh() | {"bias": fresh()["bias"].requires_grad_()})
    for _ in range(2):
        misaligned = normal(21 * 64 + 1, device="cuda").to(E4M3)[1:].view(21, 64)
        assert is_checked(fresh() | {"a": misaligned})
        assert is_checked(fresh() | {"scale_a": torch.rand(21, 2, device="cuda")[:, :1]})
    with torch.device("cuda"):
        assert is_checked(fresh())
    with pytest.raises(ValueError, match="bias is on cpu"):
        ops.scaled_mm(**fresh() | {"bias": normal(48)})


@pytest.mark.gpu
@each_operator
def test_a_graph_replays_on_new_inputs(name):
    static, fresh = calls("cuda")[name], calls("cuda")[name]
    run(name, static)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = run(name, static)
    for key, tensor in tensors_of(static).items():
        tensor.copy_(fresh[key])
    graph.replay()
    assert_same_bits(results, run(name, fresh))


@pytest.mark.gpu
@each_operator
@pytest.mark.parametrize("sizes", [(19, 13, 37), (300, 264, 512), (8, 64, 16384), (9000, 16, 24)])
def test_the_cpu_gives_an_h100s_bits(name, sizes):
    gpu = torch.cuda.get_device_properties(0)
    if (gpu.major, gpu.multi_processor_count) != (9, 132):
        pytest.skip("the CPU stands for a Hopper with 132 multiprocessors")
    arguments = calls("cpu", *sizes)[name]
    on_gpu = {key: t.cuda() for key, t in tensors_of(arguments).items()}
    assert_same_bits(run(name, arguments | on_gpu), run(name, arguments))
