"""Layers that apply the activation that follows them in a Sequential.

The Sequential does the fusing, in each call, and its children keep their own meanings. So it can be sliced
and edited, and its children can be called by themselves.
"""

import itertools

from torch import Tensor, nn
from torch.nn.modules.module import _has_any_global_hook

from ._linear import Linear

_NAMES: dict[type, str] = {nn.ReLU: "relu", nn.GELU: "gelu", nn.SiLU: "silu", nn.Sigmoid: "sigmoid"}


def _is_plain(module: nn.Module) -> bool:
    """Whether calling it does nothing but what its class's forward method does."""
    return not (
        module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
        or module._backward_pre_hooks or "forward" in module.__dict__
    )  # fmt: skip


class FusedActivation(nn.Module):  # type: ignore[misc, unused-ignore]
    """An activation that its Sequential leaves to the layer before it. By itself it is what it was."""

    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self._originals = [activation]  # In a list, which keeps it from being a child.
        self.name = _NAMES[type(activation)]
        self.training = activation.training

    def forward(self, input: Tensor) -> Tensor:
        original = self._originals[0]  # A global hook has run for this module already.
        return original.forward(input) if _is_plain(original) else original(input)

    def extra_repr(self) -> str:
        return repr(self._originals[0])


def are_fused(layer: nn.Module | None, follower: nn.Module | None) -> bool:
    if type(follower) is not FusedActivation or type(layer) is not Linear or layer._activation != "none":
        return False
    return (
        _is_plain(layer)
        and _is_plain(follower)
        and _is_plain(follower._originals[0])
        and not _has_any_global_hook()
    )


class Sequential(nn.Sequential):  # type: ignore[misc, unused-ignore]
    """What `convert` makes of a `torch.nn.Sequential` in which an activation follows a layer."""

    def forward(self, input: Tensor) -> Tensor:
        modules, is_done = list(self), False
        for module, follower in zip(modules, [*modules[1:], None], strict=False):
            if is_done:
                is_done = False
            elif follower is not None and are_fused(module, follower):
                input, is_done = module._run(input, follower.name), True
            else:
                input = module(input)
        return input


def fuse_activations(model: nn.Module) -> None:
    """Changes no result, so it needs no undoing. A subclass of Sequential is left as it is."""
    for sequence in [module for module in model.modules() if type(module) in (nn.Sequential, Sequential)]:
        for (_, layer), (key, follower) in itertools.pairwise(list(sequence._modules.items())):
            is_exact = type(follower) in _NAMES and getattr(follower, "approximate", "none") == "none"
            if type(layer) is Linear and is_exact and _is_plain(follower):
                sequence._modules[key] = FusedActivation(follower)
                sequence.__class__ = Sequential


def fused_names(model: nn.Module) -> dict[nn.Module, str]:
    """The activation that each layer applies for its Sequential."""
    pairs = (
        pair
        for module in model.modules()
        if type(module) is Sequential
        for pair in itertools.pairwise(module)
    )
    return {layer: follower.name for layer, follower in pairs if are_fused(layer, follower)}
