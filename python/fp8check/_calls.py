"""One call of a user's function on the guarded tensors of a case."""

import contextlib
import functools
import importlib.util
import inspect
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from . import _core
from . import _tensors as t
from ._allocations import GuardedAllocations
from ._compilers import compile_in_parallel
from ._configs import Choice, Configs, Jit
from ._emulation import emulating
from ._refusals import Answer, BadResult, Unfit, answer_to, exits_as_exceptions

if TYPE_CHECKING:
    from ._triton import Compilations

#: In the order of ElementType.
_DTYPES = (t.E4M3, t.E5M2, torch.bfloat16, torch.float16, torch.float32, torch.uint8, torch.int32)
#: What Triton says on a machine with no GPU, and on one with.
_TRITON_NEEDS_A_GPU = re.compile(r"^0 active drivers|cannot be accessed from Triton")


def parameters_of(operation: str, fn: Callable[..., Any], configs: Configs) -> dict[str, bool]:
    """The keywords to call `fn` with, beside those of `configs`, and whether it needs each."""
    standard, on_request = _core.keywords(operation)
    known = list(dict.fromkeys(standard + on_request))
    if not callable(fn):
        raise TypeError(f"fn must be callable, and is {type(fn).__name__}")
    if clashes := sorted({name for config in configs for name in config} & set(known)):
        raise ValueError(f"configs sets {clashes[0]}, which each case gives")
    try:
        signature = inspect.signature(fn)
    except ValueError:
        return dict.fromkeys(standard, False)
    for config in configs:
        try:
            signature.bind_partial(**config)
        except TypeError as error:
            raise TypeError(f"fn cannot take the configuration {config}: {error}") from None
    names: dict[str, bool] = {}
    for p in signature.parameters.values():
        is_configured = bool(configs) and all(p.name in config for config in configs)
        if p.kind == p.VAR_KEYWORD:
            names = dict.fromkeys(standard, False) | names
        elif p.name in known and p.kind != p.POSITIONAL_ONLY:
            names[p.name] = p.default is p.empty
        elif p.kind != p.VAR_POSITIONAL and p.default is p.empty and not is_configured:
            raise TypeError(
                f"fn is called by keyword with {', '.join(known)}, and so cannot be given {p.name}"
            )
    if "accumulate" in names and "out" not in names:
        raise TypeError("fn names accumulate, so it must also name out, which it is to add to")
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    return {name: is_needed for name, is_needed in names.items() if name not in bound}


def _copy(name: str, result: Any, target: Tensor) -> None:
    if not isinstance(result, Tensor):
        raise BadResult(f"returned {type(result).__name__} in place of {name}")
    wanted, found = ((x.dtype, list(x.shape), x.device) for x in (target, result))
    if found != wanted:
        text = "{} of shape {} on {}"
        raise BadResult(f"returned {text.format(*found)}, and {name} is {text.format(*wanted)}")
    if not result.is_set_to(target):
        target.copy_(result)


class Lent(NamedTuple):
    """A guarded tensor of a case."""

    name: str
    element_type: int
    memory: Tensor | None  #: None if it is empty, or if the call is only to be compiled.
    shape: list[int]
    strides: list[int]
    offset: int
    is_input: bool
    is_optional: bool  #: A function that cannot take it must refuse the case.

    def tensor(self, device: torch.device) -> Tensor:
        dtype = _DTYPES[self.element_type]
        if self.memory is not None:
            return self.memory.view(dtype)
        if 0 in self.shape:
            return torch.empty(self.shape, dtype=dtype, device=device)
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        zeros = torch.zeros(self.offset + last + 1, dtype=dtype, device=device)
        return zeros.as_strided(self.shape, self.strides, self.offset)


class Case(NamedTuple):
    lent: list[tuple[Any, ...]]
    options: dict[str, bool | str]
    config: int
    poison: str
    guard_page: str
    launch: str


class Function(NamedTuple):
    """What stays the same from one call of a user's function to the next."""

    fn: Callable[..., Any]
    parameters: dict[str, bool]
    standard_keywords: list[str]
    device: torch.device
    has_domain: bool
    configs: Configs
    guards_allocations: bool
    emulated: int


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


class Call:
    """For an operation whose one output is `out`. `stream` is 0 for PyTorch's current one."""

    def __init__(
        self, function: Function, case: tuple[Any, ...], inside: bool, stream: int
    ) -> None:
        lent, self._options, config, poison, guard_page, launch = Case(*case)
        self.jit = Jit()
        self._function = function
        self._parameters = function.parameters
        self._promised = function.has_domain and inside
        self._lent = [Lent(*each) for each in lent]
        self._tensors = {each.name: each.tensor(function.device) for each in self._lent}
        self._choice = Choice(config, function.configs, self.jit)
        self._allocations = GuardedAllocations(function.device, poison, guard_page)
        # The kernel that poisons an allocation would wait in a dependent launch's stead.
        self._guards = function.guards_allocations and launch != "dependent"
        self._postponed: Compilations | None = None
        self._stream = torch.cuda.ExternalStream(stream, function.device) if stream else None

    def launch(self) -> Answer:
        return self._attempt(self._on_stream())

    def damage(self) -> str:
        return self._allocations.damage()

    def rehearse(self, postponed: "Compilations") -> None:
        """Calls the function, but only notes what Triton would compile, and launches none of it."""
        self._postponed = postponed
        with contextlib.suppress(Exception, SystemExit), torch.no_grad():
            self._call()

    def capture(self) -> Answer:
        if self._stream is None:
            return None
        self._graph = torch.cuda.CUDAGraph()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The CUDA Graph is empty")  # As for an empty shape.
            return self._attempt(torch.cuda.graph(self._graph, stream=self._stream), must_work=True)

    def replay(self) -> Answer:
        if self._stream is None:
            return self.launch()
        with self._on_stream():
            self._graph.replay()
        return None

    def _on_stream(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if self._stream is None else torch.cuda.stream(self._stream)

    def _attempt(
        self, context: contextlib.AbstractContextManager[Any], must_work: bool = False
    ) -> Answer:
        try:
            with context, torch.no_grad():
                self._run()
        except (Exception, SystemExit) as error:
            if self._function.device.type == "cpu" and _TRITON_NEEDS_A_GPU.search(str(error)):
                raise _core.Unsupported(
                    'the function launches Triton on CPU tensors: pass device="emulator", '
                    "or --fp8check-device emulator to pytest"
                ) from error
            return answer_to(error, self._promised or must_work)
        return None

    @contextlib.contextmanager
    def _supervised(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(exits_as_exceptions())
            emulated = self._function.emulated
            on_a_gpu = emulated or self._function.device.type == "cuda"
            # A function may import Triton only when it is first called.
            if "triton" in sys.modules or (on_a_gpu and _has_triton()):
                from ._triton import launching

                stack.enter_context(launching(self._choice, self.jit, self._postponed))
            if self._guards and self._postponed is None:
                stack.enter_context(self._allocations)
            if emulated:
                stack.enter_context(emulating(_core.Machine.of_checks(emulated), is_checked=True))
            yield

    def _run(self) -> None:
        self._take_output(self._call())

    def _keywords(self) -> dict[str, Any]:
        needed = [each.name for each in self._lent if each.is_input and each.is_optional]
        needed += [name for name, value in self._options.items() if value is True]
        for name in needed:
            if name not in self._parameters:
                raise Unfit(f"takes no {name}")
        given: dict[str, Any] = dict.fromkeys(self._function.standard_keywords)
        given |= {name: None for name, is_needed in self._parameters.items() if is_needed}
        given |= {each.name: self._tensors[each.name] for each in self._lent if each.is_input}
        given |= self._options
        if "out" in self._tensors:
            given |= {"out": self._tensors["out"], "out_dtype": self._tensors["out"].dtype}
        return {name: given[name] for name in self._parameters.keys() & given}

    def _call(self) -> Any:
        keywords = self._keywords()
        with self._supervised():
            return self._function.fn(**keywords, **self._choice.keywords)

    def _take_output(self, result: Any) -> None:
        out = self._tensors["out"]
        if result is None and "out" in self._parameters:
            return
        chooses_dtype = self._parameters.keys().isdisjoint(("out", "out_dtype"))
        if chooses_dtype and isinstance(result, Tensor) and result.dtype != out.dtype:
            raise Unfit(f"takes no out_dtype, and gives {result.dtype}")
        _copy("the output", result, out)


def compile_ahead(function: Function, cases: list[tuple[Any, ...]]) -> Jit:
    """Puts the kernels that these cases need into Triton's cache."""
    began = time.monotonic()
    seen = Jit(compiles=True)
    postponed: Compilations = {}
    for case in cases:
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            call = Call(function, case, False, 0)
            _core.call_with_watch(True, functools.partial(call.rehearse, postponed))
            seen.tuned |= call.jit.tuned
            del call
    if function.device.type == "cuda":
        torch.cuda.empty_cache()
    compile_in_parallel(list(postponed.values()))
    seen.seconds = time.monotonic() - began
    return seen
