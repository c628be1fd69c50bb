"""A torch.nn.Linear whose three products run in FP8."""

from typing import Any

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._linear_recipes import BlockRecipe, DelayedRecipe
from ._quantize_ops import require_margin
from ._used_scales import used_scales_of

_STATES = ("input_scaling", "weight_scaling", "grad_scaling")


class Linear(torch.nn.Linear):
    """Stands in for torch.nn.Linear, with the same parameters and state_dict keys.

    In training, the input, the weight and the output's gradient each have a history of amax values
    and are quantized with the scale of its peak, times 2**margin. While a history is empty, and in
    evaluation, a tensor is quantized with its own scale. With recipe="block" there are no
    histories, and each block of 128 has its own scale.
    """

    recipe = "delayed"  # For a module that was pickled whole without one.
    input_scaling: Tensor
    weight_scaling: Tensor
    grad_scaling: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        history: int = 16,
        margin: int = 0,
        grad_dtype: torch.dtype = t.E5M2,
        recipe: str = "delayed",
    ) -> None:
        if not 1 <= history <= _ops.max_history:
            raise ValueError(f"history is {history} but must be 1 to {_ops.max_history}")
        require_margin(margin)
        t.require_dtype("grad_dtype", grad_dtype, t.FP8)
        t.require_choice("recipe", recipe, ("delayed", "block"))
        super().__init__(in_features, out_features, bias, device, dtype)
        self.recipe = recipe
        self.history = history
        self.margin = margin
        self.grad_dtype = grad_dtype
        # As integers, so that casting the module leaves them alone.
        words = _ops.delayed_state_words + history
        for name in _STATES:
            state = torch.zeros(words, dtype=torch.int32, device=device)
            self.register_buffer(name, state, persistent=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for state in self.buffers(recurse=False):
            state.zero_()

    def forward(self, input: Tensor) -> Tensor:
        t.require("weight", self.weight, t.WIDE, self.weight.device)
        t.require("input", input, t.WIDE, self.weight.device)
        fits = input.dim() >= 1 and input.shape[-1] == self.in_features
        t.require_shape("input", input, fits, f"[..., {self.in_features}]")

        kind = input.device.type
        autocasts = kind != "meta" and torch.is_autocast_enabled(kind)
        operands = t.as_matrix(input), self.weight, self.bias
        options = (
            self.margin,
            self.grad_dtype,
            torch.get_autocast_dtype(kind) if autocasts else input.dtype,
            torch.is_grad_enabled() and input.requires_grad,
            torch.is_grad_enabled() and self.weight.requires_grad,
        )
        out: Tensor
        if self.recipe == "block":
            out = BlockRecipe.apply(*operands, *options)  # type: ignore[no-untyped-call]
        else:
            states = (getattr(self, name) if self.training else None for name in _STATES)
            notes_scales = self.training and not torch.compiler.is_compiling()
            used = used_scales_of(self) if notes_scales else None
            out = DelayedRecipe.apply(*operands, *states, *options, used)  # type: ignore[no-untyped-call]
        return out.view(*input.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        scales = "recipe=block" if self.recipe == "block" else f"history={self.history}"
        return f"{super().extra_repr()}, {scales}, margin={self.margin}"

    # The histories travel in the state_dict's metadata, which torch.save keeps and torch.nn.Linear
    # ignores. So checkpoints load both ways, and a resumed run has the bits of an unbroken one.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if hasattr(destination, "_metadata"):
            states = {name: getattr(self, name) for name in _STATES}
            destination._metadata.setdefault(prefix[:-1], {}).update(states)

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, local_metadata: Any, *rest: Any, **named: Any
    ) -> None:
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest, **named)
        if prefix + "weight" not in state_dict:
            return
        for name in _STATES:
            state, saved = getattr(self, name), local_metadata.get(name)
            if state.device != self.weight.device:  # The weight was assigned, not copied.
                state = torch.empty_like(state, device=self.weight.device)
                setattr(self, name, state)
            if saved is not None and saved.shape == state.shape and not saved.is_meta:
                state.copy_(saved)
            else:
                state.zero_()
