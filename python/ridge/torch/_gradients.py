"""A layer's derivatives with respect to x: those of the product with its dequantized weights."""

from typing import Any

import torch
from torch import Tensor, nn

from ._operators import library
from ._replacement import Anything

ACTIVATIONS = {
    "none": lambda sums: sums,
    "relu": torch.relu,
    "gelu": nn.functional.gelu,
    "silu": nn.functional.silu,
    "sigmoid": torch.sigmoid,
}


def _weight(ctx: Anything, beside: Tensor) -> Tensor:
    return torch.ops.ridge.linear_parameters.default(ctx.form, ctx.packed)[0].to(beside.device)


def _keep(ctx: Anything, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.form, ctx.packed, x, ctx.activation, ctx.dtype = inputs
    ctx.save_for_backward(x)
    ctx.save_for_forward(x)


def _backward(ctx: Anything, gradient: Tensor) -> tuple[Tensor | None, ...]:
    (x,), gradient = ctx.saved_tensors, gradient.float()
    if ctx.activation != "none":
        sums = torch.ops.ridge.linear.default(ctx.form, ctx.packed, x, "none", torch.float32)
        (gradient,) = torch.func.vjp(ACTIVATIONS[ctx.activation], sums)[1](gradient)
    return None, None, (gradient @ _weight(ctx, x)).to(x.dtype), None, None


torch.library.register_autograd("ridge::linear", _backward, setup_context=_keep, lib=library)


class Sums(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """The operator with no activation, for torch.func and forward mode, which know only this kind of rule."""

    generate_vmap_rule = True
    setup_context = staticmethod(_keep)
    backward = staticmethod(_backward)

    @staticmethod
    def forward(form: str, packed: Tensor, x: Tensor, activation: str, dtype: torch.dtype) -> Tensor:
        return torch.ops.ridge.linear.default(form, packed, x, activation, dtype)

    @staticmethod
    def jvp(ctx: Anything, *tangents: Tensor) -> Tensor:
        return (tangents[2].float() @ _weight(ctx, tangents[2]).T).to(ctx.dtype)
