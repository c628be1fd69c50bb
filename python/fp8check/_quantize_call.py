"""Calls of quantize and amax functions, which return their scales and their amax."""

from typing import Any

import torch
from torch import Tensor

from ._calls import Call
from ._refusals import BadResult, Unfit
from ._scales import from_e8m0


class AmaxCall(Call):
    def _run(self) -> None:
        self._take_amax(self._call())

    def _take_amax(self, result: Any) -> None:
        if not isinstance(result, Tensor | float | int) or torch.as_tensor(result).numel() != 1:
            raise BadResult(f"returned {type(result).__name__} that is not one number")
        self._tensors["amax"].copy_(torch.as_tensor(result, dtype=torch.float32).reshape(()))


class QuantizeCall(AmaxCall):
    def _run(self) -> None:
        # Only its results show what kind of scales it makes, and a refusal must leave no trace.
        written = self._tensors.keys() & {"out", "transposed", "scale"}
        before = {name: self._tensors[name].clone() for name in written}
        try:
            self._take_results(self._call())
        except Unfit:
            for name, saved in before.items():
                self._tensors[name].copy_(saved)
            raise

    def _keywords(self) -> dict[str, Any]:
        given = super()._keywords()
        if (transposed := self._tensors.get("transposed")) is None:
            return given
        if "transposed" not in self._parameters:
            raise Unfit("takes no transposed")
        further = {"transposed": transposed, "out_dtype": transposed.dtype}
        return given | {name: further[name] for name in further.keys() & self._parameters}

    def _take_results(self, result: Any) -> None:
        values, *rest = result if isinstance(result, tuple | list) else (result,)
        if "out" in self._tensors:
            self._take_output(values)
        if not any(each.name == "scale" and each.is_input for each in self._lent):
            if not rest:
                raise Unfit("returns no scale, and so must be given one")
            self._take_scales(rest[0])
        if "amax" in self._tensors:
            if len(rest) < 2:
                raise Unfit("returns no amax as a third value, so its cases need amax=none")
            self._take_amax(rest[1])

    def _take_scales(self, result: Any) -> None:
        scales = self._tensors["scale"]
        found = torch.as_tensor(result, device=scales.device)
        if found.numel() != scales.numel():
            mistake = BadResult if "scaling" in self._parameters else Unfit
            raise mistake(f"returned {found.numel()} scales, and {scales.numel()} are needed")
        if str(found.dtype) in ("torch.uint8", "torch.float8_e8m0fnu"):
            found = found.view(torch.uint8)
            if scales.dtype != torch.uint8:
                found = from_e8m0(found)
        elif scales.dtype == torch.uint8:
            raise Unfit(f"returned scales of {found.dtype}, and the case has E8M0")
        scales.copy_(found.reshape(scales.shape))


class RmsNormCall(QuantizeCall):
    def _keywords(self) -> dict[str, Any]:
        given = super()._keywords()
        return given | {"eps": float(str(self._options["eps"]))} if "eps" in given else given


class DelayedQuantizeCall(QuantizeCall):
    def _keywords(self) -> dict[str, Any]:
        given = super()._keywords()
        return given | {name: int(given[name]) for name in given.keys() & {"history", "margin"}}
