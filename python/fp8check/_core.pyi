# The extension for checks and the reference, as far as mypy needs it.
# python/src says what each name does.
from collections.abc import Callable
from typing import Any

version: str
cuda_major: int
max_configs: int

class NoGpu(RuntimeError): ...
class UnusableGpu(NoGpu): ...
class Unsupported(RuntimeError): ...

class Problem:
    def __init__(self, *arguments: Any) -> None: ...
    def compute(self, out: Any, arithmetic: str, /) -> None: ...
    def judge(self, out: Any, arithmetic: str, /) -> tuple[str, str, str, str]: ...

def reference_quantize(
    x: Any, out: Any, scale: Any, granularity: int, convention: str, /
) -> None: ...
def reference_amax(x: Any, convention: str, /) -> float: ...

class Options:
    shapes: list[list[int]]
    max_work: float
    fuzz: float
    def __init__(
        self,
        seed: int,
        cases: int,
        accept_bounded: bool,
        replay: str,
        json: str,
        save: str,
        allow_refused: bool,
        strict: bool,
        /,
    ) -> None: ...

class Report:
    verdict: str
    passed: bool
    arithmetic: str
    failing_case: str
    diagnosis: str
    exact: int
    wrong: int
    bounded: int
    refused: int
    text: str
    warnings: list[str]

class KernelCheck:
    report: Report
    found_domain: str
    device_lost: bool

class Kernel:
    def __init__(
        self,
        operation: str,
        name: str,
        domain: str | None,
        held_to: str,
        gpu: int,
        emulated: int,
        parameters: set[str],
        make_call: Callable[..., Any],
        compile: Callable[..., Any],
        /,
    ) -> None: ...
    def check(self, options: Options, setting: Any, /) -> KernelCheck: ...
    def serve(self, socket: int, found_domain: str | None, /) -> None: ...

class LaunchShape:
    def __init__(
        self,
        grid: Any,
        block: Any,
        cluster: Any,
        shared_bytes: int,
        is_cooperative: bool,
        is_dependent: bool,
        /,
    ) -> None: ...

class PtxKernel:
    def __init__(self, text: str, name: str, fuses: bool, /) -> None: ...

class Machine:
    architecture: int
    multiprocessors: int
    max_threads: int
    max_shared_bytes: int
    def __init__(self, architecture: int, max_instructions: int = ...) -> None: ...
    @staticmethod
    def of_checks(architecture: int, /) -> Machine: ...
    def seed_schedule(self, seed: int, /) -> None: ...
    def launch(
        self,
        kernel: PtxKernel,
        shape: LaunchShape,
        arguments: list[bytes],
        memory: list[tuple[str, int, int]],
        /,
    ) -> None: ...
    def end_earlier_kernel(self) -> None: ...
    def give_up(self, why: str, /) -> None: ...
    def take_fault(self) -> tuple[bool, str] | None: ...

def suite_settings(suite: str, /) -> list[str]: ...
def parse_architecture(name: str, /) -> int: ...
def tensor_map(*fields: Any) -> bytes: ...

class SessionRecord:
    def __init__(self, path: str, /) -> None: ...
    def finish(self, paths: list[str], tests_passed: bool, /) -> str: ...

def allocate(gpu: int, size: int, /) -> Any: ...
def call_with_watch(is_on: bool, function: Callable[[], Any], /) -> Any: ...
def keywords(operation: str, /) -> tuple[list[str], list[str]]: ...
