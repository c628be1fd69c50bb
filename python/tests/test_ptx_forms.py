"""Each instruction gives the bits that a Hopper GPU gave."""

import pytest
import torch
from ptx_conformance import APPROXIMATE, digest_of, digest_of_sweep, measured_on_gpu, recorded
from ptx_forms import FORMS
from ptx_runners import on_emulator


def test_each_form_equals_its_recording():
    expected = recorded()
    assert [x.name for x in FORMS if digest_of(x, on_emulator) != expected[x.name]] == []


@pytest.mark.parametrize("instruction", APPROXIMATE)
def test_an_approximate_function_equals_its_recordings(instruction):
    # Two binades reach every entry of most tables. `ptx_conformance.py sweep` takes all the rest.
    sweeps = ["every 4099th"] + ["from 1 to 4"] * ("ftz" in instruction or "tanh" in instruction)
    for sweep in sweeps:
        digest = digest_of_sweep(instruction, sweep, on_emulator)
        assert digest == recorded()[f"{instruction} on {sweep}"], sweep


@pytest.mark.gpu
def test_the_recordings_are_this_gpus():
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the recordings are Hopper's")
    assert measured_on_gpu() == recorded()
