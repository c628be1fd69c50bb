"""A driver for Triton whose GPU is the emulator. Triton keeps these interfaces private."""

import contextlib
import math
import struct
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver
from triton.compiler import CompiledKernel
from triton.runtime import _allocation, driver

from . import _core
from ._pretence import Pretence

#: Triton keeps its compiled kernels by device, so each architecture has a number that no GPU has.
_FIRST_DEVICE = 1000
_WARP_SIZE = 32
_NOMINAL_REGISTERS = 32
#: PTX numbers three of a tensor map's types otherwise than the driver.
_DRIVER_TYPES = {8: 10, 9: 8, 10: 9}
_FLOATS = {
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp32": torch.float32,
    "f32": torch.float32,
}


def _word(value: int) -> bytes:
    return (int(value) % 2**64).to_bytes(8, "little")


class _Arguments:
    """The bytes of a launch's parameters, and the memory that they point to."""

    def __init__(self, descriptors: list[dict[str, Any]] | None) -> None:
        self.values: list[bytes] = []
        self.memory: list[tuple[str, int, int]] = []
        self._descriptors = iter(descriptors or [])

    def add(self, name: str, kind: Any, value: Any) -> None:
        if isinstance(kind, tuple):
            for index, each in enumerate(zip(kind, value, strict=True)):
                self.add(f"{name}[{index}]", *each)
        elif kind.startswith("tensordesc"):
            self._add_descriptor(name, value)
        elif kind.startswith("*"):
            self.values.append(_word(self._address_of(name, value)))
        elif kind == "fp64":
            self.values.append(struct.pack("<d", value))
        elif kind in _FLOATS:
            single = torch.tensor([value], dtype=torch.float32, device="cpu")
            self.values.append(bytes(single.to(_FLOATS[kind]).view(torch.uint8).tolist()))
        elif kind != "constexpr":
            self.values.append(_word(value))

    def _address_of(self, name: str, value: Any) -> int:
        if value is None or isinstance(value, int):
            return value or 0
        tensor = getattr(value, "base", value)  # From triton.reinterpret.
        if not isinstance(tensor, torch.Tensor) or not tensor.is_cpu:
            raise ValueError(f"{name} must be a torch tensor on the CPU, for the emulator")
        storage = tensor.untyped_storage()
        self.memory.append((name, storage.data_ptr(), storage.nbytes()))
        return tensor.data_ptr()

    def _add_descriptor(self, name: str, given: Any) -> None:
        address = self._address_of(name, given.base)
        pads_with_nan = getattr(given, "padding", None) == "nan"
        extents = [_word(each) for each in (*given.shape, *given.strides)]
        if (layout := next(self._descriptors, None)) is None:
            self.values += [_word(address), *extents, _word(pads_with_nan), *extents]
            return
        tensor_map = _core.tensor_map(
            address,
            _DRIVER_TYPES.get(layout["elem_type"], layout["elem_type"]),
            layout["swizzle"],
            pads_with_nan,
            given.shape[::-1],
            [stride * layout["elem_size"] for stride in given.strides[-2::-1]],
            layout["block_size"][::-1],
        )
        self.values += [tensor_map, *extents]


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature = source.signature
        self._metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: Any, *rest: Any) -> None:
        _, for_hooks, on_entry, on_exit, *values = rest
        metadata, blocks = self._metadata, self._metadata.num_ctas
        grid = (int(x) * blocks, int(y), int(z))
        if min(grid) <= 0:
            return
        scratch = None
        if size := math.prod(grid) * metadata.global_scratch_size:
            scratch = _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        arguments = _Arguments(getattr(metadata, "tensordesc_meta", None))
        with torch._C.DisableTorchFunction():
            for (name, kind), value in zip(self._signature.items(), values, strict=True):
                arguments.add(str(name), kind, value)
            arguments.add("Triton's scratch memory", "*i8", scratch)
        shape = _core.LaunchShape(
            grid,
            (_WARP_SIZE * metadata.num_warps, 1, 1),
            (blocks, 1, 1) if blocks > 1 else (0, 0, 0),
            metadata.shared,
            bool(metadata.launch_cooperative_grid),
            bool(metadata.launch_pdl),
        )
        if on_entry is not None:
            on_entry(for_hooks)
        driver.active.launch(kernel, shape, arguments)
        if on_exit is not None:
            on_exit(for_hooks)


class Driver(CudaDriver):  # type: ignore[misc]
    launcher_cls = _Launcher

    def __init__(self, machine: _core.Machine, pretence: Pretence, settle: Callable[[], None]):
        self.utils = self
        self.before_launch: Callable[[], None] = lambda: None
        self.loading: Any = None
        self._machine = machine
        self._pretence = pretence
        self._settle = settle

    def launch(self, kernel: Any, shape: _core.LaunchShape, arguments: _Arguments) -> None:
        self.before_launch()
        memory = arguments.memory + self._pretence.addressed_memory()
        self._machine.launch(kernel, shape, arguments.values, memory)
        self._settle()

    def get_current_device(self) -> int:
        return _FIRST_DEVICE + self._machine.architecture

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(self._machine.architecture, 10)

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._machine.architecture, _WARP_SIZE)

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": self._machine.max_shared_bytes,
            "max_num_regs": 65536,
            "multiprocessor_count": self._machine.multiprocessors,
            "warpSize": _WARP_SIZE,
            "sm_clock_rate": 1_980_000,
            "mem_clock_rate": 2_619_000,
            "mem_bus_width": 5120,
        }

    def load_binary(self, name: str, *_: Any) -> tuple[Any, ...]:
        """Triton hands over only the cubin, so the PTX comes from the kernel that is loading."""
        fuses = self.loading.metadata.enable_fp_fusion
        kernel = _core.PtxKernel(self.loading.asm["ptx"], name, fuses)
        return kernel, kernel, _NOMINAL_REGISTERS, 0, 1024


class _EmulatedKernel(CompiledKernel):  # type: ignore[misc]
    def __del__(self) -> None:
        """Triton would ask whichever driver is active by then to unload it."""


@contextlib.contextmanager
def driving(
    machine: _core.Machine, pretence: Pretence, settle: Callable[[], None]
) -> Iterator[Driver]:
    """`settle` is called after each launch."""
    emulated = Driver(machine, pretence, settle)
    load = CompiledKernel._init_handles

    def load_from_ptx(kernel: Any) -> None:
        emulated.loading = kernel
        kernel.__class__ = _EmulatedKernel
        load(kernel)

    with (
        mock.patch.object(driver, "_active", emulated),
        mock.patch.object(CompiledKernel, "_init_handles", load_from_ptx),
    ):
        yield emulated
