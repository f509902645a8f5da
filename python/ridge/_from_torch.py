"""Reading the weights of PyTorch's modules. Whoever has such a module has imported PyTorch already."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import ArrayLike, as_array

TorchModule: TypeAlias = Any


def is_quantized(module: TorchModule) -> bool:
    """PyTorch is deprecating those modules, so nothing here imports them."""
    quantized = sys.modules.get("torch.ao.nn.quantized")
    return isinstance(module, getattr(quantized, "EmbeddingBag", ()))


def computes_weight(hook: object) -> bool:
    """Whether it is the hook of pruning, weight_norm or spectral_norm."""
    return any(kind.__module__.startswith("torch.nn.utils.") for kind in type(hook).__mro__)


def refresh(module: TorchModule) -> None:
    """A weight or a bias that a hook computes is as old as the last call."""
    for hook in filter(computes_weight, module._forward_pre_hooks.values()):
        hook(module, ())


def current_weight(module: TorchModule) -> ArrayLike:
    refresh(module)
    return module.weight


def packed_rows_of(module: TorchModule) -> tuple[NDArray[np.uint8], int, int]:
    """Rows, bits and dimension. PyTorch hides its packed rows, so this packs their parts again as it does."""
    torch, weight = sys.modules["torch"], module.weight()
    count, dim = weight.shape
    bits = 4 if weight.dtype == torch.quint4x2 else 8
    scale = weight.q_per_channel_scales().float()
    affine = torch.stack([scale, weight.q_per_channel_zero_points().float() * scale * -1], dim=1)
    codes = weight.int_repr().numpy().reshape(count, -1)
    return np.hstack([codes, (affine.half() if bits == 4 else affine).numpy().view(np.uint8)]), bits, dim


def float_rows_of(module: TorchModule) -> tuple[NDArray[Any], int | None]:
    """The weight, and the index that lookups skip. An Embedding skips none: it gives the padding's row."""
    nn = getattr(sys.modules.get("torch"), "nn", None)
    if not nn or not isinstance(module, nn.EmbeddingBag | nn.Embedding):
        kind = f"{type(module).__module__}.{type(module).__name__}"
        raise TypeError(f"the module is a {kind}; it must be one of PyTorch's EmbeddingBags, or an Embedding")
    if module.max_norm is not None:
        raise ValueError("max_norm rescales rows during lookups, which Ridge does not; apply it first")
    padding = module.padding_idx if isinstance(module, nn.EmbeddingBag) else None
    return as_array(current_weight(module), "the module's weight"), padding
