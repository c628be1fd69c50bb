"""One call of a user's function on the guarded tensors of a case."""

import contextlib
import functools
import inspect
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _tensors as t

#: In the order of reference::Type.
_DTYPES = (t.E4M3, t.E5M2, torch.bfloat16, torch.float16, torch.float32)
#: What any function of an operation is given, unless it has no such parameter.
_STANDARD = {
    "gemm": ("a", "b", "scale_a", "scale_b", "bias", "out_dtype"),
    "quantize": ("x", "scale", "out_dtype"),
    "amax": ("x",),
}
#: What it is given only if it names the parameter.
_ON_REQUEST = {
    "gemm": ("out", "out_scale", "scaling", "fast"),
    "quantize": ("out", "scaling"),
    "amax": (),
}

#: None if all went well; otherwise whether it is a refusal, and the reason.
Answer = tuple[bool, str] | None


class _Unfit(Exception):
    """The function has no way to do what the case asks."""


class _BadResult(Exception):
    """The function returned something other than its output."""


def parameters_of(operation: str, fn: Callable[..., Any]) -> frozenset[str]:
    """The keywords to call `fn` with."""
    standard, known = _STANDARD[operation], _STANDARD[operation] + _ON_REQUEST[operation]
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
        raise _BadResult(f"returned {type(result).__name__} in place of {name}")
    wanted, found = ((x.dtype, list(x.shape), x.device) for x in (target, result))
    if found != wanted:
        text = "{} of shape {} on {}"
        raise _BadResult(f"returned {text.format(*found)}, and {name} is {text.format(*wanted)}")
    if not result.is_set_to(target):
        target.copy_(result)


class Call:
    """`lent` maps each buffer's name to its type and its tensor, or its shape if it is empty."""

    def __init__(
        self,
        fn: Callable[..., Any],
        parameters: frozenset[str],
        device: torch.device,
        has_domain: bool,
        line: str,
        lent: dict[str, tuple[int, Any]],
        inside: bool,
        stream: int,
    ) -> None:
        self._fn = fn
        self._parameters = parameters
        self._promised = has_domain and inside
        self._operation, *words = line.split()
        self._keys = dict(word.split("=") for word in words)
        self._tensors = {
            name: item.view(_DTYPES[kind])
            if isinstance(item, Tensor)
            else torch.empty(item, dtype=_DTYPES[kind], device=device)
            for name, (kind, item) in lent.items()
        }
        on_side_stream = device.type == "cuda" and self._keys.get("launch") in ("stream", "graph")
        self._stream = torch.cuda.ExternalStream(stream, device) if on_side_stream else None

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
                getattr(self, "_" + self._operation)()
        except (_Unfit, _BadResult) as error:
            return isinstance(error, _Unfit), str(error)
        except Exception as error:
            refuses = isinstance(error, NotImplementedError) or not (self._promised or must_work)
            summary = f"raised {type(error).__name__}: {str(error).strip()}".splitlines()[0][:200]
            if refuses:
                return True, summary
            frame = traceback.extract_tb(error.__traceback__)[-1]
            return False, f"{summary} ({frame.filename}:{frame.lineno})"
        return None

    def _call(self, needed: dict[str, Any], **offered: Any) -> Any:
        """The case cannot be run without those of `needed` that are not None."""
        for name, value in needed.items():
            if value is not None and name not in self._parameters:
                raise _Unfit(f"takes no {name}")
        given = {name: v for name, v in needed.items() if v is not None} | offered
        return self._fn(**{name: v for name, v in given.items() if name in self._parameters})

    def _take_output(self, result: Any) -> None:
        out = self._tensors["out"]
        if result is None and "out" in self._parameters:
            return
        chooses_dtype = self._parameters.isdisjoint(("out", "out_dtype"))
        if chooses_dtype and isinstance(result, Tensor) and result.dtype != out.dtype:
            raise _Unfit(f"takes no out_dtype, and gives {result.dtype}")
        _copy("the output", result, out)

    def _gemm(self) -> None:
        given = self._tensors
        scaling = self._keys.get("scaling", "tensor")
        scale_a, scale_b = (
            given[name][0, 0] if scaling == "tensor" else given[name]
            for name in ("scale_a", "scale_b")
        )
        bias = given["bias"][:, 0] if "bias" in given else None
        needed = {
            "bias": bias,
            "out_scale": given["out_scale"][0, 0] if "out_scale" in given else None,
            "fast": self._keys.get("accumulation") == "fast" or None,
        }
        result = self._call(
            needed,
            a=given["a"],
            b=given["b"],
            scale_a=scale_a,
            scale_b=scale_b,
            bias=bias,
            out=given["out"],
            out_dtype=given["out"].dtype,
            scaling=scaling,
        )
        self._take_output(result)

    def _quantize(self) -> None:
        # Only its results show what kind of scales it makes, and a refusal must leave no trace.
        before = [(x, x.clone()) for x in (self._tensors["out"], self._tensors["scale"])]
        try:
            self._quantize_and_store()
        except _Unfit:
            for tensor, saved in before:
                tensor.copy_(saved)
            raise

    def _quantize_and_store(self) -> None:
        x, out, scales = (self._tensors[name] for name in ("x", "out", "scale"))
        scaling = self._keys.get("scaling", "tensor")
        is_given = scaling == "tensor" and "scale" not in self._keys
        scale = scales[0, 0] if is_given else None
        result = self._call(
            {"scale": scale},
            x=x,
            scale=scale,
            out=out,
            out_dtype=out.dtype,
            scaling=self._keys.get("block", "1x128") if scaling == "block" else scaling,
        )
        values, *rest = result if isinstance(result, tuple | list) else (result,)
        self._take_output(values)
        if not is_given:
            if not rest:
                raise _Unfit("returns no scale, and so must be given one")
            found = torch.as_tensor(rest[0], device=x.device)
            if found.numel() != scales.numel():
                mistake = _BadResult if "scaling" in self._parameters else _Unfit
                raise mistake(f"returned {found.numel()} scales, and {scales.numel()} are needed")
            scales.copy_(found.reshape(scales.shape))
        if "amax" in self._tensors:
            if len(rest) < 2:
                raise _Unfit("returns no amax as a third value, so its cases need amax=none")
            self._take_amax(rest[1])

    def _amax(self) -> None:
        self._take_amax(self._call({}, x=self._tensors["x"]))

    def _take_amax(self, result: Any) -> None:
        if not isinstance(result, Tensor | float | int) or torch.as_tensor(result).numel() != 1:
            raise _BadResult(f"returned {type(result).__name__} that is not one number")
        self._tensors["amax"].copy_(torch.as_tensor(result, dtype=torch.float32).reshape(1, 1))
