"""Carries out a check of any operation, and reports on it."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _core, _session
from ._caller import Caller
from ._configs import Configs
from ._emulation import require_triton
from ._setting import Setting

if TYPE_CHECKING:
    import torch

Function = Callable[..., Any]
Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """What a check found. It is true if it passed, and prints as the whole story."""

    verdict: str  #: "exact", "wrong", "incomplete", "bounded", or "refused" if every case was.
    passed: bool
    arithmetic: str | None  #: Of a GEMM; of quantize and amax, the convention. None if none fits.
    failing_case: str | None  #: A case line, shrunk where that was possible.
    diagnosis: str | None
    counts: dict[str, int]  #: Of cases, by verdict.
    domain: str  #: As declared, or as found.
    text: str = field(repr=False)
    #: Each habit that passes but can hurt, with an input and its effect.
    warnings: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text

    @property
    def _exit_code(self) -> int:
        return 0 if self.passed else 3 if self.verdict == "bounded" else 1


def _device_for(device: "torch.device | str | None", needs_gpu: bool) -> "torch.device":
    from ._devices import resolve

    if device or not _session.current.device:
        return resolve(device or ("cuda" if needs_gpu else None))
    try:
        return resolve(_session.current.device)
    except _core.NoGpu as reason:
        raise _core.UnusableGpu(f"--fp8check-device asks for a GPU, but {reason}") from None


def _validated(configs: Configs | None) -> Configs:
    if configs is None:
        return []
    if not isinstance(configs, Sequence) or not all(isinstance(x, Mapping) for x in configs):
        raise TypeError(f"configs is {configs!r} but must be a list of dicts of keywords")
    if not 1 <= len(configs) <= _core.max_configs:
        raise ValueError(f"configs has {len(configs)} but must have 1 to {_core.max_configs}")
    return [dict(config) for config in configs]


def run_check(
    operation: str,
    fn: Function,
    device: "torch.device | str | None",
    cases: int | None,
    seed: int | None,
    domain: str | None,
    held_to: str | None,
    *,
    name: str | None = None,
    configs: Configs | None = None,
    accept_bounded: bool = False,
    allow_refused: bool = False,
    strict: bool | None = None,
    shapes: Sequence[Sequence[int]] = (),
    max_work: float | None = None,
    fuzz: float | None = None,
    replay: Path | None = None,
    isolate: bool = False,
    timeout: float = 60,
    sanitize: bool | str | Sequence[str] = False,
    suppressions: Path | None = None,
    json: Path | None = None,
    save: Path | None = None,
) -> Report:
    from . import _devices, _sanitizer
    from ._kernel import Kernel, name_of
    from ._workers import Worker, pickled

    seed = _session.current.seed if seed is None else seed
    strict = _session.current.strict if strict is None else strict
    if cases is not None and not (isinstance(cases, int) and 1 <= cases <= 10**9):
        raise ValueError(f"cases is {cases!r} but must be a whole number from 1 to 10**9")
    if not (isinstance(seed, int) and 0 <= seed < 2**63):
        raise ValueError(f"seed is {seed!r} but must be a whole number from 0 to 2**63 - 1")
    if not isinstance(name, str | None):
        raise TypeError(f"name is {name!r} but must be a string")
    name = name_of(fn) if name is None else name
    tools = _sanitizer.tools_in(sanitize)
    if fuzz is not None and not (isinstance(fuzz, int | float) and 0 < fuzz <= 1e8):
        raise ValueError(f"fuzz is {fuzz!r} but must be a number of seconds, up to 1e8")
    device = device or ("emulator" if fuzz and not _session.current.device else None)
    place = _device_for(device, needs_gpu=bool(tools))
    if emulated := _devices.emulated_architecture(device or _session.current.device):
        require_triton()
    kernel = Kernel(
        operation, fn, name, place, domain, held_to or "", _validated(configs), emulated
    )
    caller = Caller(operation, name)
    if case_to_replay := caller.case_to_replay():
        replay, json = case_to_replay, None
    replay, json, save = (os.fspath(path or "") for path in (replay, json, save))

    setting = Setting(caller.replay_command, timeout=timeout, sanitizer_tools=tools)
    setting.suppressions = os.fspath(suppressions or "")
    with contextlib.ExitStack() as stack:
        json = stack.enter_context(_session.current.record_file(json))
        options = _core.Options(
            seed, cases or 0, accept_bounded, replay, json, save, allow_refused, strict
        )
        try:
            options.shapes = [list(shape) for shape in shapes]
        except TypeError:
            raise ValueError(
                f"shapes is {shapes!r} but must list tuples of whole numbers"
            ) from None
        options.max_work, options.fuzz = max_work or 0, fuzz or 0

        setting.error_file = stack.enter_context(caller.error_file())
        if isolate:
            setting.start_worker = functools.partial(Worker, pickled(kernel))
        if tools:
            _sanitizer.require_gpu(place)
            setting.sanitized_replay = stack.enter_context(_sanitizer.replay_command(kernel))
        stack.enter_context(_devices.using(place))
        report = _report_of(kernel.open().check(options, setting), domain)
    if case_to_replay:
        caller.end(report.text, report._exit_code)
    return report


def _report_of(done: _core.KernelCheck, domain: str | None) -> Report:
    report = done.report
    failing_case = report.failing_case.partition(" kernel=")[0]
    hints = f'Pass replay="{failing_case}" to run that case alone.\n' * bool(failing_case)
    hints += "Pass isolate=True to have it shrunk in processes of its own.\n" * done.device_lost
    story, _, last_line = report.text.rstrip("\n").rpartition("\n")
    return Report(
        report.verdict,
        report.passed,
        report.arithmetic or None,
        failing_case or None,
        report.diagnosis or None,
        {name: getattr(report, name) for name in ("exact", "wrong", "bounded", "refused")},
        domain or done.found_domain,
        f"{story}\n{hints}{last_line}\n",
        report.warnings,
    )
