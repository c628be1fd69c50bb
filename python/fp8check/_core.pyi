# The extension for checks and the reference, as far as mypy needs it.
# python/src says what each name does.
from collections.abc import Callable
from typing import Any

version: str

class NoGpu(RuntimeError): ...

class Problem:
    def __init__(self, *arguments: Any) -> None: ...
    def compute(self, out: Any, arithmetic: str, /) -> None: ...
    def judge(self, out: Any, arithmetic: str, /) -> tuple[str, str, str, str]: ...

def reference_quantize(
    x: Any, out: Any, scale: Any, granularity: int, convention: str, /
) -> None: ...
def reference_amax(x: Any, convention: str, /) -> float: ...

class Options:
    def __init__(
        self, seed: int, cases: int, accept_bounded: bool, replay: str, json: str, save: str, /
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

class Session:
    def __init__(
        self,
        operation: str,
        name: str,
        domain: str,
        usual: str,
        held_to: str,
        gpu: int,
        make_call: Callable[..., Any],
        /,
    ) -> None: ...
    def check(self, line: str, save_as: str, /) -> str: ...
    def run(
        self, options: Options, runner: Callable[[str, str], str], first: list[str], spent: float, /
    ) -> Report: ...

def wrong_outcome(detail: str, /) -> str: ...
def verdict_of(outcome: str, /) -> str: ...
def canonical_line(line: str, /) -> str: ...
