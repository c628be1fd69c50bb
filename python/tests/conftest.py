import pytest
import torch

HAS_GPU = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 9)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("no GPU with FP8")


def pytest_sessionfinish(session):
    # CTest then reports the GPU tests as skipped, and not as passed.
    if session.config.getoption("markexpr") == "gpu" and not HAS_GPU:
        session.exitstatus = 77
