"""Runs compilations on every core. They are forks, since compilers hold the GIL for long."""

import gc
import os
import select
import signal
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

#: A fork can inherit a lock that is never released. What it leaves undone is compiled when needed.
_PATIENCE = 120
_PROGRESS_EVERY = 10
_INDEX_BYTES = 4


def _work(compilations: Sequence[Callable[[], Any]], tasks: int, done: int) -> NoReturn:
    try:
        gc.disable()  # To free a tensor of the parent's would call CUDA.
        while index := os.read(tasks, _INDEX_BYTES):
            with suppress(Exception):  # It is raised again in its case.
                compilations[int.from_bytes(index, "little")]()
            os.write(done, b".")
    finally:
        os._exit(0)


def compile_in_parallel(compilations: Sequence[Callable[[], Any]]) -> None:
    """If that takes a while, it says how long on stderr."""
    total = len(compilations)
    cores = min(len(os.sched_getaffinity(0)), total)
    if cores < 2:
        return
    (tasks, to_tasks), (from_done, done) = os.pipe(), os.pipe()
    children = []
    with open(to_tasks, "wb", buffering=0) as feed, open(from_done, "rb", buffering=0) as finished:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*fork", Warning)
                for _ in range(cores):
                    if (child := os.fork()) == 0:
                        feed.close()
                        finished.close()
                        _work(compilations, tasks, done)
                    children.append(child)

            began = said = time.monotonic()
            sent = count = 0
            while count < total:
                for index in range(sent, sent := min(total, count + cores)):
                    feed.write(index.to_bytes(_INDEX_BYTES, "little"))
                if not select.select([finished], [], [], _PATIENCE)[0]:
                    return
                count += len(finished.read(cores))
                if (now := time.monotonic()) - said > _PROGRESS_EVERY and cores <= count < total:
                    said, left = now, (now - began) * (total - count) / count
                    text = f"compiled {count} of {total} kernels on {cores} cores"
                    print(f"... {text}; about {left:.0f} s to go", file=sys.stderr, flush=True)
        finally:
            os.close(tasks)
            os.close(done)
            for child in children:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
