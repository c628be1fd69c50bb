"""Where a user's function runs: in this process, or in one that can be replaced when it dies."""

import functools
import json
import multiprocessing
import pickle
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import torch

from . import _core
from ._calls import Call, parameters_of


@dataclass(frozen=True)
class Kernel:
    operation: str
    fn: Callable[..., Any]
    device: torch.device
    domain: str | None
    held_to: str
    isolated: bool

    def session(self, domain: str) -> _core.Session:
        parameters = parameters_of(self.operation, self.fn)
        on_gpu = self.device.type == "cuda"
        usual = ["launch=plain,repeat,stream" if on_gpu else "launch=plain,repeat"]
        if not on_gpu and not self.isolated:
            usual.append("fence=none")  # A stray read would end the caller's process.
        if self.operation != "amax" and "out" not in parameters:
            usual.append("out.ld=0 out.offset=0")
        if self.operation == "gemm" and "bias" not in parameters:
            usual.append("bias=none")
        name = getattr(getattr(self.fn, "func", self.fn), "__name__", "kernel")
        return _core.Session(
            self.operation,
            re.sub("[^a-z0-9_]", "", name.lower())[:64] or "kernel",
            domain,
            " ".join(usual),
            self.held_to,
            self.device.index if on_gpu else -1,
            functools.partial(Call, self.fn, parameters, self.device, self.domain is not None),
        )


def _serve(pickled: bytes, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    try:
        kernel: Kernel = pickle.loads(pickled)
        if kernel.device.type == "cuda":
            torch.cuda.set_device(kernel.device)
        session = kernel.session(kernel.domain or "")
        parent.send(None)
        while True:
            parent.send(session.check(*parent.recv()))
    except EOFError:
        pass
    except Exception as error:
        parent.send(RuntimeError(f"in the isolated process: {error!r}"))


class Isolated:
    """Checks case lines in a worker. A crash, a hang or a dead CUDA context costs one case."""

    def __init__(self, kernel: Kernel, timeout: float) -> None:
        try:
            self._pickled = pickle.dumps(kernel)
        except Exception as error:
            raise TypeError(
                f"with isolate=True, fn must be defined at the top of a module: {error}"
            ) from error
        self._timeout = timeout
        self._worker: Any = None

    def _start(self) -> None:
        # The server imports torch once and never touches CUDA, so its forks start quickly.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", __name__])
        self._pipe, theirs = context.Pipe()
        self._worker = context.Process(target=_serve, args=(self._pickled, theirs), daemon=True)
        self._worker.start()
        theirs.close()
        try:
            self._receive()
        except EOFError:
            raise RuntimeError(
                "the isolated process did not start; a script needs `if __name__ == '__main__':`"
            ) from None

    def _receive(self) -> Any:
        answer = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._worker is not None:
            self._worker.kill()
            self._worker.join()
            self._pipe.close()
            self._worker = None

    def __call__(self, line: str, save_as: str) -> str:
        if self._worker is None:
            self._start()
        self._pipe.send((line, save_as))
        if not self._pipe.poll(self._timeout):
            self.close()
            return _core.wrong_outcome(f"it hung: no result after {self._timeout:g} s\n")
        try:
            outcome = json.loads(self._receive())
        except (EOFError, ConnectionError):
            self._worker.join()
            code = self._worker.exitcode
            self.close()
            cause = f"exit code {code}" if code >= 0 else signal.strsignal(-code)
            return _core.wrong_outcome(f"the process crashed: {cause}\n")
        if outcome["device_lost"]:
            self.close()
        return json.dumps(outcome | {"device_lost": False})
