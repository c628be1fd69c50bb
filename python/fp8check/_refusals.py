"""Which exceptions mean that a function declines a case, and which that it failed."""

import contextlib
import os
import re
import traceback
from collections.abc import Iterator
from unittest import mock

import torch

#: None if all went well; otherwise whether it is a refusal, and the reason.
Answer = tuple[bool, str] | None

_ACCIDENTS = (MemoryError, IndexError, NameError, RecursionError, torch.cuda.OutOfMemoryError)
#: These come as RuntimeError, which PyTorch also raises for an argument that it does not take.
_DEVICE_ERROR = re.compile(
    r"CUDA (driver |runtime )?error(?!: CUBLAS_STATUS_NOT_SUPPORTED)|Triton Error \[CUDA\]"
    r"|CUDA_ERROR_|cudaError[A-Z]|can't allocate memory"
)
#: PyTorch's way to say that `amax` takes no empty tensor, though it comes as an IndexError.
_EMPTY_REDUCTION = re.compile(r"Expected reduction dim .* to have non-zero size")


class Unfit(Exception):
    """The function has no way to do what the case asks."""


class BadResult(Exception):
    """The function returned something other than its output."""


def answer_to(error: Exception | SystemExit, must_work: bool) -> Answer:
    """Where it must work, only NotImplementedError is a refusal."""
    if isinstance(error, Unfit | BadResult):
        return isinstance(error, Unfit), str(error)
    summary = f"raised {type(error).__name__}: {str(error).strip()}".splitlines()[0][:200]
    if isinstance(error, SystemExit):
        summary = f"tried to exit with {error.code!r}"
    is_grave = isinstance(error, (SystemExit, *_ACCIDENTS)) or _DEVICE_ERROR.search(str(error))
    is_accident = is_grave and not _EMPTY_REDUCTION.search(str(error))
    if not is_accident and (isinstance(error, NotImplementedError) or not must_work):
        return True, summary
    frame = traceback.extract_tb(error.__traceback__)[-1]
    remark = "" if must_work else ", which is never a refusal"
    return False, f"{summary} ({frame.filename}:{frame.lineno}){remark}"


@contextlib.contextmanager
def exits_as_exceptions() -> Iterator[None]:
    """os._exit runs no handler, so it could end a test run with a code of 0 and without a word."""
    process, exit_now = os.getpid(), os._exit

    def leave(code: int) -> None:
        if os.getpid() != process:
            exit_now(code)
        raise SystemExit(code)

    with mock.patch.object(os, "_exit", leave):
        yield
