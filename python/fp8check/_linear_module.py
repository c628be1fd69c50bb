"""A torch.nn.Linear whose three products run in FP8."""

from typing import Any

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._gemm_ops import scaled_mm
from ._linear_ops import bias_gradient
from ._quantize_ops import quantize, quantize_delayed, require_margin
from ._used_scales import UsedScales, used_scales_of

_STATES = ("input_scaling", "weight_scaling", "grad_scaling")


def _to_fp8(
    x: Tensor, state: Tensor | None, dtype: torch.dtype, margin: int, transpose: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """(values, their transpose, scale), by delayed scaling or, without a state, current."""
    if state is not None:
        values, transposed, scale = quantize_delayed(x, state, dtype, margin, transpose)
        return values, transposed, scale
    values, scale = quantize(x, None, dtype, "tensor", margin)
    return values, values.t(), scale


def _to_fp8_again(x: Tensor, scale: Tensor, transpose: bool) -> tuple[Tensor, Tensor, Tensor]:
    """What delayed scaling gave with this scale."""
    values, scale = quantize(x, scale, t.E4M3)
    return values, values.t() if transpose else values.new_empty(0), scale


class _Fp8Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        x_state: Tensor | None,
        w_state: Tensor | None,
        g_state: Tensor | None,
        margin: int,
        grad_dtype: torch.dtype,
        out_dtype: torch.dtype,
        needs_grad_x: bool,
        needs_grad_w: bool,
        used: UsedScales | None,
    ) -> Tensor:
        # Each gradient multiplies by the transpose of the other operand, kept here as FP8.
        if used is not None and (scales := used.if_recomputing(x)):
            x8, x8_t, sx = _to_fp8_again(x, scales[0], needs_grad_w)
            w8, w8_t, sw = _to_fp8_again(w, scales[1], needs_grad_x)
        else:
            x8, x8_t, sx = _to_fp8(x, x_state, t.E4M3, margin, needs_grad_w)
            w8, w8_t, sw = _to_fp8(w, w_state, t.E4M3, margin, needs_grad_x)
            if used is not None:
                used.add(x, sx, sw)
        ctx.save_for_backward(x8_t, w8_t, sx, sw)
        # Not saved with them: each use of a shared layer advances it, which autograd would refuse.
        ctx.g_state = g_state
        ctx.options = margin, grad_dtype, needs_grad_x, needs_grad_w
        ctx.dtypes = x.dtype, w.dtype, None if bias is None else bias.dtype
        out: Tensor = scaled_mm(x8, w8, sx, sw, bias, out_dtype)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x8_t, w8_t, sx, sw = ctx.saved_tensors
        margin, grad_dtype, needs_grad_x, needs_grad_w = ctx.options
        x_dtype, w_dtype, bias_dtype = ctx.dtypes
        g8, g8_t, sg = _to_fp8(g, ctx.g_state, grad_dtype, margin, needs_grad_w)
        grad_x = scaled_mm(g8, w8_t, sg, sw, None, x_dtype) if needs_grad_x else None
        grad_w = scaled_mm(g8_t, x8_t, sg, sx, None, w_dtype) if needs_grad_w else None
        grad_bias = None
        if bias_dtype is not None:
            is_bf16 = g.dtype == torch.bfloat16
            grad_bias = bias_gradient(g, bias_dtype) if is_bf16 else g.sum(0).to(bias_dtype)
        return grad_x, grad_w, grad_bias, *[None] * 9


class Linear(torch.nn.Linear):
    """Stands in for torch.nn.Linear, with the same parameters and state_dict keys.

    In training, the input, the weight and the output's gradient each have a history of amax values
    and are quantized with the scale of its peak, times 2**margin. While a history is empty, and in
    evaluation, a tensor is quantized with its own scale.
    """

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
    ) -> None:
        if not 1 <= history <= _ops.max_history:
            raise ValueError(f"history is {history} but must be 1 to {_ops.max_history}")
        require_margin(margin)
        t.require_dtype("grad_dtype", grad_dtype, t.FP8)
        super().__init__(in_features, out_features, bias, device, dtype)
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
        out: Tensor = _Fp8Linear.apply(  # type: ignore[no-untyped-call]
            t.as_matrix(input),
            self.weight,
            self.bias,
            *(getattr(self, name) if self.training else None for name in _STATES),
            self.margin,
            self.grad_dtype,
            torch.get_autocast_dtype(kind) if autocasts else input.dtype,
            torch.is_grad_enabled() and input.requires_grad,
            torch.is_grad_enabled() and self.weight.requires_grad,
            used_scales_of(self) if self.training and not torch.compiler.is_compiling() else None,
        )
        return out.view(*input.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, history={self.history}, margin={self.margin}"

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
