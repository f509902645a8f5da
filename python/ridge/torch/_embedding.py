"""Modules that hold one table."""

from typing import Literal, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .._arrays import ArrayLike, as_integers
from .._embedding import EmbeddingTable, _Layout, _updating
from .._from_torch import is_quantized
from ._operators import BadInput, is_traced, pool, view_of, view_table
from ._replacement import Replacement, State, inherit, is_nested, map_nested, needs_gradient, place_of

BagMode: TypeAlias = Literal["sum", "mean", "max"]


def result_type(module: torch.nn.Module) -> torch.dtype:
    return torch.float32 if is_quantized(module) else module.weight.dtype


def table_arguments(state: State) -> State:
    """A state in its first form was this dictionary."""
    if "_extra_state" in state:
        return dict(state["_extra_state"])
    bits, dim, padding = state["format"].tolist()
    return {
        "rows": state["rows"],
        "bits": bits,
        "dim": dim,
        "mapping": state.get("mapping"),
        "padding_index": None if padding < 0 else padding,
    }


def table_in(state: State) -> EmbeddingTable:
    """With rows of its own. They are known to be in PyTorch's layout, so any scale is allowed."""
    given = table_arguments(state)
    rows, mapping = given["rows"].detach().cpu().numpy().copy(), given["mapping"]
    if rows.dtype != np.uint8 or rows.shape[1:] != (_core.row_bytes(given["bits"], given["dim"]),):
        raise ValueError(f"its rows are {rows.dtype} of shape {rows.shape}, which does not fit its format")
    mapping = None if mapping is None else as_integers(mapping, "mapping", np.int32).flatten()
    padding = -1 if given["padding_index"] is None else given["padding_index"]
    return EmbeddingTable(_Layout(given["bits"], given["dim"], rows, mapping, padding))


class TableModule(Replacement):
    # What PyTorch's modules have, and only training reads.
    max_norm, norm_type, scale_grad_by_freq, sparse = None, 2.0, False, False

    def __init__(self, table: EmbeddingTable, dtype: torch.dtype) -> None:
        super().__init__()
        self.table = table
        self.dtype = dtype

    @property
    def table(self) -> EmbeddingTable:
        """It stays the same object when a state is loaded, so all that hold it get the new rows."""
        return self._table

    @table.setter
    def table(self, table: EmbeddingTable) -> None:
        self._table = table
        self._make_views()

    def _make_views(self) -> None:
        self._table._watchers.add(self)
        self._form, rows, mapping = view_table(self._table)
        self.register_buffer("rows", rows, persistent=False)
        self.register_buffer("mapping", mapping, persistent=False)
        self._view_id, self._place = id(rows), place_of(self._table.device)
        self.num_embeddings, self.embedding_dim = len(self._table), self._table.dim

    @property
    def device(self) -> torch.device:
        return self._place

    def _move(self, device: str) -> None:
        with _updating:
            self._table._move_to_device(device)

    def _needs_operator(self, ids: Tensor) -> bool:
        """`functional_call` may have put other rows in the place of its own."""
        return is_traced(ids) or id(self._buffers["rows"]) != self._view_id

    def _table_has_moved(self) -> None:
        self._make_views()

    @property
    def _shape(self) -> tuple[int, int]:
        return self.num_embeddings, self.embedding_dim

    def _traced(
        self, ids: Tensor, offsets: Tensor | None, weights: Tensor | None, mode: str, with_end: bool
    ) -> Tensor:
        views = self._form, self.rows, self.mapping
        return torch.ops.ridge.lookup.default(*views, ids, offsets, weights, mode, with_end, self.dtype)

    def _dequantize(self) -> Tensor:
        if is_traced(self.rows):
            return self._traced(
                torch.arange(self.num_embeddings, device=self.device), None, None, "none", False
            )
        return torch.from_numpy(self._table.dequantize()).to(self.dtype)

    def _state(self) -> dict[str, Tensor]:
        layout = self._table._layout
        settings = np.array([layout.bits, layout.dim, layout.padding_index], np.int64)
        state = {"rows": view_of(self._table._pytorch_rows()), "format": view_of(settings)}
        return state if layout.mapping is None else {**state, "mapping": view_of(layout.mapping)}

    def _state_keys(self, state: State) -> tuple[list[str], list[str]]:
        lone: list[str] = [key for key in ("weight", "_extra_state") if key in state]
        return (lone[:1], []) if lone and "rows" not in state else (["rows", "format"], ["mapping"])

    def _shape_in(self, state: State) -> tuple[int, ...]:
        if "weight" in state and "rows" not in state:
            return tuple(state["weight"].shape)
        given = table_arguments(state)
        return len(given["rows"] if given["mapping"] is None else given["mapping"]), given["dim"]

    def _take_state(self, state: State) -> None:
        own = self._table
        if "weight" in state and "rows" not in state:
            keep = None if own.mapping is None else own.mapping >= 0
            new = EmbeddingTable.quantize(state["weight"], own.bits, keep, padding_index=own.padding_index)
        else:
            new = table_in(state)
        with _updating:
            own._move_to(new._layout._replace(unknown=own._layout.unknown))


class EmbeddingBag(TableModule):
    """Takes the place of a `torch.nn.EmbeddingBag`. Its results have the type `dtype`, which `to` changes.

    >>> bag = ridge.torch.EmbeddingBag.from_torch(torch.nn.EmbeddingBag(1000, 64), bits=8)
    >>> bag(torch.tensor([3, 14, 15]), torch.tensor([0, 2])).shape
    torch.Size([2, 64])
    """

    def __init__(
        self,
        table: EmbeddingTable,
        mode: BagMode = "sum",
        include_last_offset: bool = False,
        *,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        if mode not in ("sum", "mean", "max"):
            raise ValueError(f"mode is {mode!r}; it must be 'sum', 'mean' or 'max'")
        super().__init__(table, dtype)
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
    ) -> Self:
        """As `EmbeddingTable.from_torch`, with the module's mode, form of offsets, type and hooks too."""
        if isinstance(module, torch.nn.Embedding):
            raise TypeError("the module is an Embedding; use ridge.torch.Embedding.from_torch")
        return cls._like(module, EmbeddingTable.from_torch(module, bits, keep, prune=prune, borrow=borrow))

    @classmethod
    def _like(cls, module: torch.nn.Module, table: EmbeddingTable) -> Self:
        # PyTorch's quantized module sums, whatever its mode says.
        mode: BagMode = "sum" if is_quantized(module) else module.mode
        return inherit(cls(table, mode, module.include_last_offset, dtype=result_type(module)), module)

    @property
    def padding_idx(self) -> int | None:
        return self._table.padding_index

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        weights, with_end = per_sample_weights, self.include_last_offset
        if weights is not None:
            self._check_weights(input, weights)
        if not (self._needs_operator(input) or (weights is not None and needs_gradient(weights))):
            return pool(
                (self._table._handle,), input, offsets, None, with_end, weights, self.mode, self.dtype
            )
        if is_nested(input):
            input, offsets, with_end = input.values().reshape(-1), input.offsets(), True
            weights = None if weights is None else weights.values().reshape(-1)
        if weights is None or not needs_gradient(weights):
            return self._traced(input, offsets, weights, self.mode, with_end)
        # PyTorch pools the rows, and so knows the gradient of their weights.
        rows = self._traced(input.reshape(-1), None, None, "none", False)
        places = torch.arange(input.numel(), dtype=input.dtype, device=input.device).view(input.shape)
        return torch.nn.functional.embedding_bag(
            places, rows, offsets, mode=self.mode, per_sample_weights=weights, include_last_offset=with_end
        )

    def _check_weights(self, ids: Tensor, weights: Tensor) -> None:
        """Ridge could use these, but PyTorch refuses them."""
        if self.mode != "sum":
            raise NotImplementedError(f"per_sample_weights needs the mode 'sum', not {self.mode!r}")
        if isinstance(ids, Tensor) and isinstance(weights, Tensor) and weights.shape != ids.shape:
            raise BadInput(
                f"per_sample_weights has the shape {tuple(weights.shape)}, and input {tuple(ids.shape)}"
            )

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}, mode={self.mode!r}, bits={self._table.bits}"


class Embedding(TableModule):
    """Takes the place of a `torch.nn.Embedding`. Its results have the type `dtype`, which `to` changes.

    >>> ridge.torch.Embedding.from_torch(torch.nn.Embedding(1000, 64), bits=8)(torch.tensor([[3, 14]])).shape
    torch.Size([1, 2, 64])
    """

    def __init__(
        self, table: EmbeddingTable, padding_idx: int | None = None, *, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__(table, dtype)
        self.padding_idx = padding_idx

    @classmethod
    def from_torch(
        cls, module: torch.nn.Embedding, bits: int | None = None, keep: ArrayLike = None, *, prune: float = 0
    ) -> Self:
        if not isinstance(module, torch.nn.Embedding):
            raise TypeError(f"the module is a {type(module).__name__}; it must be an Embedding")
        return cls._like(module, EmbeddingTable.from_torch(module, bits, keep, prune=prune))

    @classmethod
    def _like(cls, module: torch.nn.Module, table: EmbeddingTable) -> Self:
        return inherit(cls(table, module.padding_idx, dtype=result_type(module)), module)

    def forward(self, input: Tensor) -> Tensor:
        if is_nested(input):
            return map_nested(self.forward, input)
        if self._needs_operator(input):
            return self._traced(input, None, None, "none", False)
        return pool((self._table._handle,), input, None, None, False, None, "none", self.dtype)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}, bits={self._table.bits}"
