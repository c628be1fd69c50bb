"""The scales of a layer's recent forward passes, for activation checkpointing to use again.

Nothing tells a recomputed pass which one it repeats, so it is known by its input. The search stays
on the device, so that it does not synchronize and can be captured in a graph.
"""

from collections import deque
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

_MAX_PASSES = 256
_SUMMED_COLUMNS = 8


class _Pass(NamedTuple):
    kind: tuple[object, ...]
    fingerprint: Tensor
    input_scale: Tensor
    weight_scale: Tensor


def _kind(x: Tensor) -> tuple[object, ...]:
    # A graph must not read what was allocated outside it, which may be freed.
    return x.shape, x.device, x.is_cuda and torch.cuda.is_current_stream_capturing()


def _fingerprint(x: Tensor) -> Tensor:
    return x.detach()[:, :: max(1, x.shape[1] // _SUMMED_COLUMNS)].sum(0, dtype=torch.float32)


class UsedScales:
    def __init__(self) -> None:
        self._newest_first: deque[_Pass] = deque(maxlen=_MAX_PASSES)

    def add(self, x: Tensor, input_scale: Tensor, weight_scale: Tensor) -> None:
        self._newest_first.appendleft(_Pass(_kind(x), _fingerprint(x), input_scale, weight_scale))

    def if_recomputing(self, x: Tensor) -> tuple[Tensor, Tensor] | None:
        """Inside a backward pass: those of the newest pass whose input was nearest to `x`."""
        if torch._C._current_graph_task_id() == -1:
            return None
        kind = _kind(x)
        passes = [each[1:] for each in self._newest_first if each.kind == kind]
        if not passes:
            return None
        fingerprints, input_scales, weight_scales = map(torch.stack, zip(*passes, strict=True))
        distances = (fingerprints.nan_to_num() - _fingerprint(x).nan_to_num()).abs().sum(1)
        nearest = distances.argmin(0, keepdim=True)
        return input_scales[nearest].reshape(()), weight_scales[nearest].reshape(())


#: Outside the layers, so that it is neither copied nor pickled with them.
_OF_LAYERS: WeakKeyDictionary[torch.nn.Module, UsedScales] = WeakKeyDictionary()


def used_scales_of(layer: torch.nn.Module) -> UsedScales:
    return _OF_LAYERS.setdefault(layer, UsedScales())
