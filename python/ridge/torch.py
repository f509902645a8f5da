"""Ridge's tables in PyTorch models, for inference. Only this module needs PyTorch.

>>> import ridge.torch
>>> model = torch.nn.ModuleDict({"user": torch.nn.EmbeddingBag(1000, 64, mode="sum")})
>>> ridge.torch.replace_embedding_bags(model, bits=4)["user"]
EmbeddingBag(1000, 64, mode='sum', bits=4)
"""

from typing import Any, TypeVar

import numpy as np
import torch
from torch.ao.nn import quantized

from ._arrays import ArrayLike, as_array
from ._embedding import EmbeddingTable, Mode

__all__ = ["EmbeddingBag", "replace_embedding_bags"]

Model = TypeVar("Model", bound=torch.nn.Module)


def _table_of_quantized(module: quantized.EmbeddingBag) -> EmbeddingTable:
    """PyTorch hides a module's packed rows, so this packs its codes and scales again in the same way."""
    weight = module.weight()
    count, dim = weight.shape
    bits = 4 if weight.dtype == torch.quint4x2 else 8
    scale = weight.q_per_channel_scales().float()
    affine = torch.stack([scale, weight.q_per_channel_zero_points().float() * scale * -1], dim=1)
    codes = weight.int_repr().numpy().reshape(count, -1)
    trailers = (affine.half() if bits == 4 else affine).numpy().view(np.uint8)
    return EmbeddingTable.from_packed(np.hstack([codes, trailers]), bits, dim)


def _table_of(
    module: torch.nn.Module, bits: int | None, keep: ArrayLike, prune: float, borrow: bool
) -> EmbeddingTable:
    if isinstance(module, quantized.EmbeddingBag):
        table = _table_of_quantized(module)
        if bits in (None, table.bits) and keep is None and not prune:
            return table
        return EmbeddingTable.quantize(
            table.dequantize(), table.bits if bits is None else bits, keep, prune=prune
        )
    if not isinstance(module, torch.nn.EmbeddingBag):
        kind = f"{type(module).__module__}.{type(module).__name__}"
        raise TypeError(f"the module is a {kind}; it must be one of PyTorch's EmbeddingBags")
    if module.max_norm is not None:
        raise ValueError("max_norm rescales rows during lookups, which Ridge does not; apply it first")
    if "weight" in vars(module):
        module(torch.zeros((1, 1), dtype=torch.long))  # Pruning and weight_norm renew it in a hook.
    weight, padding = as_array(module.weight, "the module's weight"), module.padding_idx
    own_bits = 8 * weight.itemsize
    if bits is None and own_bits > 32:
        raise TypeError(
            f"the module's weight is {weight.dtype}, which no table holds; ask for bits=32 or fewer"
        )
    if bits in (None, own_bits) and keep is None and not prune:
        return EmbeddingTable.from_packed(
            weight, own_bits, weight.shape[1], padding_index=padding, borrow=borrow
        )
    return EmbeddingTable.quantize(
        weight, own_bits if bits is None else bits, keep, prune=prune, padding_index=padding
    )


class EmbeddingBag(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Takes the place of a `torch.nn.EmbeddingBag` on the CPU. Its results are float32, with no gradient.

    >>> bag = ridge.torch.EmbeddingBag.from_torch(torch.nn.EmbeddingBag(1000, 64), bits=4)
    >>> bag(torch.tensor([3, 14, 15]), torch.tensor([0, 2])).shape
    torch.Size([2, 64])
    """

    def __init__(self, table: EmbeddingTable, mode: Mode = "sum", include_last_offset: bool = False) -> None:
        super().__init__()
        if mode not in ("sum", "mean"):
            raise ValueError(f"mode is {mode!r}; it must be 'sum' or 'mean'")
        self.table = table
        self.mode = mode
        self.include_last_offset = include_last_offset

    @classmethod
    def from_torch(
        cls,
        module: torch.nn.Module,
        bits: int | None = None,
        keep: ArrayLike = None,
        *,
        prune: float = 0,
        borrow: bool = False,
    ) -> "EmbeddingBag":
        """As `EmbeddingTable.from_torch`, with the module's mode and form of offsets too."""
        table = _table_of(module, bits, keep, prune, borrow)
        # PyTorch's quantized module sums, whatever its mode says.
        mode: Mode = "sum" if isinstance(module, quantized.EmbeddingBag) else module.mode
        return cls(table, mode, module.include_last_offset)

    @property
    def num_embeddings(self) -> int:
        return len(self.table)

    @property
    def embedding_dim(self) -> int:
        return self.table.dim

    @property
    def padding_idx(self) -> int | None:
        return self.table.padding_index

    def forward(
        self,
        input: torch.Tensor,
        offsets: torch.Tensor | None = None,
        per_sample_weights: torch.Tensor | None = None,
    ) -> torch.Tensor:
        # A trace cannot see into the lookup, and would keep its result as a constant.
        if torch.jit.is_tracing():
            raise RuntimeError("ridge.torch.EmbeddingBag cannot be traced")
        return torch.from_numpy(
            self.table.lookup(input, offsets, per_sample_weights, self.mode, self.include_last_offset)
        )

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}, mode={self.mode!r}, bits={self.table.bits}"

    def get_extra_state(self) -> dict[str, Any]:
        table = self.table
        mapping = None if table.mapping is None else torch.tensor(table.mapping)
        return {
            "rows": torch.tensor(table._pytorch_rows()),
            "bits": table.bits,
            "dim": table.dim,
            "mapping": mapping,
            "padding_index": table.padding_index,
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.table = EmbeddingTable.from_packed(**state).to(self.table.device)


def replace_embedding_bags(model: Model, bits: int | None = None, *, prune: float = 0) -> Model:
    """Replaces every EmbeddingBag inside `model`, in place, and returns it. Shared ones stay shared."""
    found = [
        (name, module)
        for name, module in model.named_modules(remove_duplicate=False)
        if type(module) in (torch.nn.EmbeddingBag, quantized.EmbeddingBag)
    ]
    if found and found[0][1] is model:
        raise TypeError("the model is itself an EmbeddingBag; use ridge.torch.EmbeddingBag.from_torch")
    # All are made first, so that a refusal leaves the model as it was.
    replacements = {
        module: EmbeddingBag.from_torch(module, bits, prune=prune)
        for module in {module for _, module in found}
    }
    for name, module in found:
        parent, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(parent), attribute, replacements[module])
    return model
