"""Activation checkpointing must give the bits of the plain model."""

import copy
import functools

import pytest
import torch
from support import BF16, assert_same_bits, normal
from torch.utils.checkpoint import checkpoint

from fp8check import ops


def call(region, x):
    return region(x)


def train(model, run, steps):
    """Each step's inputs all go forward before the first goes back, as in a pipeline."""
    seen = []
    for batches in steps:
        inputs = [x.clone().requires_grad_() for x in batches]
        outputs = [run(model[3:], run(model[:3], x)) for x in inputs]
        for out in outputs:
            out.backward(out.detach().flip(-1))
        seen += [*outputs, *(x.grad for x in inputs), *(p.grad for p in model[0].parameters())]
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.mul_(1.25).grad = None
    return [*seen, *model.buffers()]


def nested(region, x, use_reentrant):
    inner = functools.partial(checkpoint, region, use_reentrant=use_reentrant)
    return checkpoint(inner, x, use_reentrant=use_reentrant)


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("wrapper", [checkpoint, nested])
@pytest.mark.parametrize("batches", [1, 2])
def test_growing_inputs_through_a_shared_layer(device, use_reentrant, wrapper, batches):
    # Reentrant regions add up the gradients of a weight that they share in another order.
    shared, frozen = (ops.Linear(48, 48, device=device, dtype=BF16) for _ in range(2))
    frozen.requires_grad_(False)
    model = torch.nn.Sequential(shared, frozen, shared, torch.nn.GELU(), frozen)
    inputs = [3**i * normal(20, 48, device=device, dtype=BF16) for i in range(3 * batches)]
    steps = [inputs[i : i + batches] for i in range(0, len(inputs), batches)]
    steps.append(steps[-1])  # The same inputs, under other scales.

    expected = train(copy.deepcopy(model), call, steps)
    actual = train(model, functools.partial(wrapper, use_reentrant=use_reentrant), steps)
    for ours, plain in zip(actual, expected, strict=True):
        assert_same_bits(ours, plain)
