"""What torch.cuda answers while the emulator is the GPU."""

from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from . import _core

_NAME = "fp8check emulator"
_MEMORY_BYTES = 80 << 30


def _giving(answer: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


class _Idle:
    """A stream, an event, or a choice of either or of a device. All work is done at once."""

    cuda_stream = 0
    device = torch.device("cuda", 0)
    record = wait = wait_event = wait_stream = synchronize = __exit__ = _giving(None)
    query = _giving(True)
    elapsed_time = _giving(1.0)  # Nothing is timed, and callers divide by it.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> "_Idle":
        return self

    def record_event(self, event: Any = None) -> Any:
        return event or _Idle()


def stand_ins(machine: _core.Machine) -> list[tuple[ModuleType, dict[str, Any]]]:
    """Modules, and what is to stand for their members."""
    major, minor = divmod(machine.architecture, 10)
    properties = SimpleNamespace(
        name=_NAME,
        major=major,
        minor=minor,
        multi_processor_count=machine.multiprocessors,
        max_threads_per_multi_processor=machine.max_threads,
        max_threads_per_block=1024,
        regs_per_multiprocessor=65536,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=machine.max_shared_bytes,
        shared_memory_per_multiprocessor=machine.max_shared_bytes + 1024,
        total_memory=_MEMORY_BYTES,
        L2_cache_size=50 << 20,
        warp_size=32,
    )
    common = {
        "current_stream": _Idle,
        "device_count": _giving(1),
        "is_available": _giving(True),
        **dict.fromkeys(("empty_cache", "set_stream", "synchronize"), _giving(None)),
    }
    cuda = {
        **dict.fromkeys(("Event", "Stream", "default_stream", "stream"), _Idle),
        **dict.fromkeys(("device", "device_of", "_DeviceGuard"), _Idle),
        "current_device": _giving(0),
        "get_device_capability": _giving((major, minor)),
        "get_device_name": _giving(_NAME),
        "get_device_properties": _giving(properties),
        "is_bf16_supported": _giving(True),
        "is_current_stream_capturing": _giving(False),
        "mem_get_info": _giving((_MEMORY_BYTES, _MEMORY_BYTES)),
        "set_device": _giving(None),
    }
    accelerator = {
        "current_accelerator": _giving(torch.device("cuda")),
        "current_device_index": _giving(0),
        "device_index": _Idle,
        "set_device_index": _giving(None),
    }
    modules: list[tuple[ModuleType, dict[str, Any]]] = [(torch.cuda, common | cuda)]
    if hasattr(torch, "accelerator"):
        modules.append((torch.accelerator, common | accelerator))
    return modules
