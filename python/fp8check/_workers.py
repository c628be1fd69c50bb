"""The processes in which a function runs under `isolate=True`. The extension gives them cases."""

import multiprocessing
import pickle
import signal
from multiprocessing.connection import Connection

import torch

from ._kernel import Kernel


def pickled(kernel: Kernel) -> bytes:
    try:
        return pickle.dumps(kernel)
    except Exception as error:
        raise TypeError(
            f"with isolate or sanitize, fn must be defined at the top of a module: {error}"
        ) from error


def _serve(pickled_kernel: bytes, found_domain: str | None, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    try:
        kernel: Kernel = pickle.loads(pickled_kernel)
        if kernel.device.type == "cuda":
            torch.cuda.set_device(kernel.device)
        opened = kernel.open()
    except Exception as error:
        parent.send(f"in the isolated process: {error!r}")
        return
    parent.send(None)
    opened.serve(parent.fileno(), found_domain)


class Worker:
    def __init__(self, pickled_kernel: bytes, found_domain: str | None) -> None:
        # The server imports torch once and never touches CUDA, so its forks start quickly.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", "torch._dynamo", __name__])
        self._pipe, theirs = context.Pipe()
        arguments = (pickled_kernel, found_domain, theirs)
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        try:
            failure = self._pipe.recv()
        except EOFError:
            failure = (
                "the isolated process did not start; a script needs `if __name__ == '__main__':`"
            )
        if failure:
            self.close()
            raise RuntimeError(failure)

    def fileno(self) -> int:
        return self._pipe.fileno()

    def wait(self) -> int | None:
        """Its exit code, or minus the signal that ended it."""
        self._process.join()
        return self._process.exitcode

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
