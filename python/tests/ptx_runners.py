"""Runs a kernel of hand-written PTX on NumPy arrays: on the emulator, or on a GPU by its driver."""

import ctypes

import numpy as np

from fp8check import _core

HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"


def on_emulator(text, arrays, grid=1, block=32, *, cluster=0, shared=0, seed=0, **machine_options):
    """The kernel is `k`, and takes a pointer to each array. Returns its fault, or None."""
    machine = _core.Machine(90, **machine_options)
    machine.seed_schedule(seed)
    clusters = (cluster, 1, 1) if cluster else (0, 0, 0)
    machine.launch(
        _core.PtxKernel(text, "k", True),
        _core.LaunchShape((grid, 1, 1), (block, 1, 1), clusters, shared, False, False),
        [np.uint64(array.ctypes.data).tobytes() for array in arrays],
        [(f"array {i}", array.ctypes.data, array.nbytes) for i, array in enumerate(arrays)],
    )
    fault = machine.take_fault()
    return fault and ("unsupported: " * fault[0] + fault[1])


def on_gpu(text, arrays, grid=1, block=32):
    import torch

    copies = [torch.from_numpy(array.view(np.uint8)).cuda() for array in arrays]
    cuda = ctypes.CDLL("libcuda.so.1")
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuModuleLoadData(ctypes.byref(module), text.encode()) == 0
    assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k") == 0
    values = [ctypes.c_uint64(copy.data_ptr()) for copy in copies]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    assert cuda.cuLaunchKernel(kernel, grid, 1, 1, block, 1, 1, 0, None, pointers, None) == 0
    for array, copy in zip(arrays, copies, strict=True):
        array.view(np.uint8)[...] = copy.cpu().numpy()
    cuda.cuModuleUnload(module)
