"""The process that compute-sanitizer runs. It takes the arguments of `fp8check replay`."""

import argparse
import contextlib
import dataclasses
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from multiprocessing import spawn
from pathlib import Path

import torch

from . import _core
from ._kernel import Kernel
from ._setting import Setting
from ._workers import pickled

TOOLS = ("racecheck", "memcheck", "initcheck", "synccheck")


def tools_in(sanitize: bool | str | Sequence[str]) -> list[str]:
    if isinstance(sanitize, bool):
        return list(TOOLS) * sanitize
    tools = sanitize.split(",") if isinstance(sanitize, str) else list(sanitize)
    if not tools or not set(tools) <= set(TOOLS):
        raise ValueError(f"sanitize is {sanitize!r} but must be True or among {', '.join(TOOLS)}")
    return tools


def require_gpu(device: torch.device) -> None:
    if device.type != "cuda":
        raise ValueError(f"sanitize needs a CUDA device, and device is {device}")


@contextlib.contextmanager
def replay_command(kernel: Kernel) -> Iterator[list[str]]:
    # What multiprocessing sends to a new process, so that it can import the same modules.
    preparation = spawn.get_preparation_data("sanitizer")
    del preparation["authkey"]
    stop_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.getsignal(number) for number in stop_signals}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel")
        path.write_bytes(pickle.dumps((preparation, pickled(kernel))))
        root = str(Path(__file__).parents[1])
        code = f"import sys; sys.path.insert(0, {root!r}); from {__name__} import main; main()"
        try:
            yield [sys.executable, "-c", code, str(path)]
        except KeyboardInterrupt:
            # The extension keeps these signals once one has come.
            for number, handler in handlers.items():
                signal.signal(number, handler)
            raise


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("kernel", type=Path)
    parser.add_argument("cases")
    parser.add_argument("--json")
    parser.add_argument("--bare-workspace", action="store_true")
    given = parser.parse_args()

    # The tool takes PyTorch's pool for one allocation, and poison for memory that was written.
    os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    preparation, pickled_kernel = pickle.loads(given.kernel.read_bytes())
    spawn.prepare(preparation)
    kernel: Kernel = pickle.loads(pickled_kernel)
    kernel = dataclasses.replace(kernel, guards_allocations=not given.bare_workspace)
    if kernel.device.type == "cuda":
        torch.cuda.set_device(kernel.device)
    options = _core.Options(0, 0, True, given.cases, given.json, "", True, False)
    kernel.open().check(options, Setting(replay_command=str))
