"""One call of a user's function on the guarded tensors of a case."""

import contextlib
import functools
import inspect
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _core
from . import _tensors as t

#: In the order of ElementType.
_DTYPES = (t.E4M3, t.E5M2, torch.bfloat16, torch.float16, torch.float32, torch.uint8, torch.int32)

#: None if all went well; otherwise whether it is a refusal, and the reason.
Answer = tuple[bool, str] | None


class Unfit(Exception):
    """The function has no way to do what the case asks."""


class BadResult(Exception):
    """The function returned something other than its output."""


def parameters_of(operation: str, fn: Callable[..., Any]) -> frozenset[str]:
    """The keywords to call `fn` with."""
    standard, on_request = _core.keywords(operation)
    known = standard + on_request
    if not callable(fn):
        raise TypeError(f"fn must be callable, and is {type(fn).__name__}")
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:
        return frozenset(standard)
    names: set[str] = set()
    for p in parameters:
        if p.kind == p.VAR_KEYWORD:
            names.update(standard)
        elif p.name in known and p.kind != p.POSITIONAL_ONLY:
            names.add(p.name)
        elif p.kind != p.VAR_POSITIONAL and p.default is p.empty:
            raise TypeError(
                f"fn is called by keyword with {', '.join(known)}, and so cannot be given {p.name}"
            )
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    return frozenset(names - bound.keys())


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
    memory: Tensor | list[int]  #: Its shape, if it is empty.
    is_input: bool
    is_optional: bool  #: A function that cannot take it must refuse the case.

    def tensor(self, device: torch.device) -> Tensor:
        dtype = _DTYPES[self.element_type]
        if isinstance(self.memory, Tensor):
            return self.memory.view(dtype)
        return torch.empty(self.memory, dtype=dtype, device=device)


class Function(NamedTuple):
    """What stays the same from one call of a user's function to the next."""

    fn: Callable[..., Any]
    parameters: frozenset[str]
    standard_keywords: list[str]
    device: torch.device
    has_domain: bool


class Call:
    """For an operation whose one output is `out`. `stream` is 0 for PyTorch's current one."""

    def __init__(
        self,
        function: Function,
        lent: list[tuple[Any, ...]],
        options: dict[str, bool | str],
        inside: bool,
        stream: int,
    ) -> None:
        self._function = function
        self._parameters = function.parameters
        self._promised = function.has_domain and inside
        self._lent = [Lent(*each) for each in lent]
        self._tensors = {each.name: each.tensor(function.device) for each in self._lent}
        self._options = options
        self._stream = torch.cuda.ExternalStream(stream, function.device) if stream else None

    def launch(self) -> Answer:
        return self._attempt(self._on_stream())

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
        except (Unfit, BadResult) as error:
            return isinstance(error, Unfit), str(error)
        except Exception as error:
            refuses = isinstance(error, NotImplementedError) or not (self._promised or must_work)
            summary = f"raised {type(error).__name__}: {str(error).strip()}".splitlines()[0][:200]
            if refuses:
                return True, summary
            frame = traceback.extract_tb(error.__traceback__)[-1]
            return False, f"{summary} ({frame.filename}:{frame.lineno})"
        return None

    def _run(self) -> None:
        self._take_output(self._call())

    def _call(self) -> Any:
        needed = [each.name for each in self._lent if each.is_input and each.is_optional]
        needed += [name for name, value in self._options.items() if value is True]
        for name in needed:
            if name not in self._parameters:
                raise Unfit(f"takes no {name}")
        given: dict[str, Any] = dict.fromkeys(self._function.standard_keywords)
        given |= {each.name: self._tensors[each.name] for each in self._lent if each.is_input}
        given |= {name: value for name, value in self._options.items() if value is not False}
        if "out" in self._tensors:
            given |= {"out": self._tensors["out"], "out_dtype": self._tensors["out"].dtype}
        return self._function.fn(**{name: given[name] for name in self._parameters & given.keys()})

    def _take_output(self, result: Any) -> None:
        out = self._tensors["out"]
        if result is None and "out" in self._parameters:
            return
        chooses_dtype = self._parameters.isdisjoint(("out", "out_dtype"))
        if chooses_dtype and isinstance(result, Tensor) and result.dtype != out.dtype:
            raise Unfit(f"takes no out_dtype, and gives {result.dtype}")
        _copy("the output", result, out)
