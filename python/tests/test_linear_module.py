import copy
import io
import runpy

import pytest
import torch
import torch.utils.checkpoint
from support import BF16, E4M3, EXAMPLES, assert_same_bits, normal

from fp8check import ops


def step(layer, x):
    """The output and every gradient, under a loss whose gradient is tiny."""
    x = x.clone().requires_grad_()
    layer.zero_grad()
    out = layer(x)
    out.backward(out.detach().flip(-1) * 2**-24)
    return [out, x.grad, *(p.grad.clone() for p in layer.parameters())]


@pytest.mark.parametrize("dtype", [BF16, torch.float32])
@pytest.mark.parametrize("training", [True, False])
def test_it_follows_nn_linear_from_its_first_step(device, dtype, training):
    plain = torch.nn.Linear(200, 72, device=device, dtype=dtype)
    layer = ops.Linear(200, 72).to(device, dtype).train(training)
    layer.load_state_dict(plain.state_dict())
    plain.load_state_dict(layer.state_dict())
    for _ in range(3):
        x = normal(3, 50, 200, device=device, dtype=dtype)
        for actual, expected in zip(step(layer, x), step(plain, x), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            assert (actual.float() - expected.float()).norm() < 0.1 * expected.float().norm()


def test_a_step_uses_the_scale_of_the_history(device):
    layer = ops.Linear(64, 8, bias=False, device=device, dtype=BF16, history=2)
    w8, sw = ops.quantize(layer.weight)
    x = normal(4, 64, device=device)
    _, unit = ops.quantize(x)
    for size, peak in [(3, 3), (1, 3), (5, 3), (1, 5), (1, 5), (1, 1)]:
        x8, sx = ops.quantize(x * size, ops.quantize(x * peak)[1])
        assert_same_bits(layer(x * size), ops.scaled_mm(x8, w8, sx, sw))
    assert sx == unit


def test_evaluation_leaves_the_histories_alone(device):
    layer = ops.Linear(8, 8, device=device).eval()
    step(layer, normal(4, 8, device=device, dtype=torch.float32))
    assert not any(state.any() for state in layer.buffers())


def test_a_resumed_run_has_the_same_bits(device):
    model = torch.nn.Sequential(ops.Linear(32, 16, device=device, dtype=BF16))
    step(model, 9 * normal(8, 32, device=device))
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    resumed = torch.nn.Sequential(ops.Linear(32, 16, device="meta", dtype=BF16))
    resumed.load_state_dict(torch.load(file), assign=True)
    x = normal(8, 32, device=device)
    assert_same_bits(step(resumed, x), step(model, x))


def test_autocast_shared_layers_frozen_weights_and_no_tokens(device):
    layer = ops.Linear(16, 16, device=device, grad_dtype=E4M3)
    with torch.autocast(device, BF16):
        out = layer(layer(torch.randn(5, 16, device=device)).relu_())
    out.sum().backward()
    assert (out.dtype, layer.weight.grad.dtype) == (BF16, torch.float32)

    _, grad_x, grad_w, _ = step(layer, torch.empty(0, 16, device=device))
    assert grad_x.shape == (0, 16) and not grad_w.any()

    layer.requires_grad_(False)
    x = torch.ones(16, device=device, requires_grad=True)
    layer(x).sum().backward()
    assert x.grad.any()


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="history"):
        ops.Linear(4, 4, history=0)
    with pytest.raises(ValueError, match=r"input has shape \[2, 5\]"):
        ops.Linear(4, 4)(torch.zeros(2, 5))
    with pytest.raises(TypeError, match="input"):
        ops.Linear(4, 4)(torch.zeros(2, 4, dtype=torch.float64))


def test_compiling_changes_no_bit(device):
    layer = ops.Linear(64, 32, device=device, dtype=BF16)
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(copy.deepcopy(layer), fullgraph=True, backend=backend)
    for size in (4, 1, 8):
        x = size * normal(24, 64, device=device)
        assert_same_bits(step(compiled, x), step(layer, x))
        assert_same_bits(list(compiled.buffers()), list(layer.buffers()))


@pytest.mark.gpu
def test_replaying_a_graph_advances_the_histories():
    layer = ops.Linear(64, 32, device="cuda", dtype=BF16, history=3)
    captured = copy.deepcopy(layer)
    x = normal(24, 64, device="cuda")
    step(copy.deepcopy(layer), x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step(captured, x)
    for size in (4, 1, 8, 1, 1, 1, 1):
        x.copy_(size * normal(24, 64))
        graph.replay()
        assert_same_bits(results, step(layer, x))


def test_the_example_follows_its_bf16_run(device):
    example = runpy.run_path(str(EXAMPLES / "train_linear.py"))
    steps, width = (400, 256) if device == "cuda" else (40, 32)
    bf16, fp8 = (
        example["train"](linear, device, steps, width) for linear in (torch.nn.Linear, ops.Linear)
    )
    assert bf16[-1] < 0.8 * bf16[0]
    assert fp8 == pytest.approx(bf16, rel=0.05)


def test_the_block_recipe_has_deepseeks_scales(device):
    layer = ops.Linear(200, 136, device=device, dtype=BF16, recipe="block", grad_dtype=E4M3)
    x = normal(150, 200, device=device)
    # One scale for the tensor would leave nothing of the other tokens.
    x[140] *= 2**20
    out, grad_x, grad_w, _ = step(layer, x)
    g = out.detach().flip(-1) * 2**-24

    def through_fp8(values, scaling):
        return ops.dequantize(*ops.quantize(values, scaling=scaling), torch.float32, scaling)

    w = through_fp8(layer.weight.detach(), "128x128")
    for actual, expected in (
        (out, through_fp8(x, "1x128") @ w.T + layer.bias),
        (grad_x, through_fp8(g, "1x128") @ w),
        (grad_w, through_fp8(g.t(), "1x128") @ through_fp8(x.t(), "1x128").T),
    ):
        assert ((actual - expected).norm(dim=1) < 0.005 * expected.norm(dim=1)).all()
    assert not any(state.any() for state in layer.buffers())


def test_the_block_recipe_compiles_and_checkpoints_with_the_same_bits(device):
    layer = ops.Linear(136, 72, device=device, dtype=BF16, recipe="block")
    x = normal(2, 70, 136, device=device)
    expected = step(layer, x)
    torch.compiler.reset()
    assert_same_bits(step(torch.compile(layer, backend="aot_eager", fullgraph=True), x), expected)
    forward = layer.forward
    layer.forward = lambda x: torch.utils.checkpoint.checkpoint(forward, x, use_reentrant=False)
    assert_same_bits(step(layer, x), expected)
