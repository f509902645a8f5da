"""An embedding table, and lookups in it."""

import operator
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import ArrayLike, FilePath, Floats, as_array, as_floats, as_integers, contiguous, lasting
from ._floats import FloatType
from ._from_torch import TorchModule, float_rows_of, is_quantized, packed_rows_of
from ._linear import Linear

Mode: TypeAlias = Literal["sum", "mean", "max", "none"]
RowLayout: TypeAlias = Literal["pytorch", "tbe"]
Unknown: TypeAlias = Literal["error", "skip"] | int

_UNKNOWN_CODES: dict[Unknown, int] = {"error": -1, "skip": -2}
_updating = threading.Lock()
os.register_at_fork(
    before=_updating.acquire, after_in_parent=_updating.release, after_in_child=_updating.release
)


class _Layout(NamedTuple):
    """ridge_embedding_layout. The arrays are contiguous, and the rows agree with bits and dim."""

    bits: int
    dim: int
    rows: NDArray[np.uint8]
    mapping: NDArray[np.int32] | None
    padding_index: int
    is_tbe: bool = False
    unknown: int = _UNKNOWN_CODES["error"]


class _Watcher(Protocol):
    """It views a table's rows, and must hear when they are somewhere else."""

    def _table_has_moved(self) -> None: ...


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def _padding(index: int | None) -> int:
    if index is not None and index < 0:
        raise ValueError(f"padding_index is {index}; it cannot be negative")
    return -1 if index is None else index


def unknown_code(policy: Unknown) -> int:
    if isinstance(policy, str) and policy in _UNKNOWN_CODES:
        return _UNKNOWN_CODES[policy]
    if isinstance(policy, int | np.integer) and not isinstance(policy, bool) and 0 <= policy < 2**63:
        return operator.index(policy)
    raise ValueError(f"unknown is {policy!r}; it must be 'error', 'skip' or a row's index")


def _row_widths(bits: int, dim: int, layout: str) -> list[int]:
    """The bytes that a row may have. TBE pads to a power of two."""
    if layout not in ("pytorch", "tbe"):
        raise ValueError(f"layout is {layout!r}; it must be 'pytorch' or 'tbe'")
    width = _core.row_bytes(bits, dim)
    if layout == "pytorch":
        return [width]
    width -= 4 if bits == 8 else 0
    return sorted({-(-width // 2**power) * 2**power for power in range(8)})


def _check_width(given: NDArray[Any], rows: NDArray[Any], bits: int, dim: int, layout: str) -> None:
    widths = _row_widths(bits, dim, layout)
    width = rows.shape[1] if rows.dtype == np.uint8 and rows.ndim == 2 else None
    if width not in widths:
        other = "tbe" if layout == "pytorch" else "pytorch"
        raise ValueError(
            f"rows is {given.dtype} of shape {given.shape}, but {bits} bits and dimension {dim} "
            f"need uint8 rows of {widths[0]} bytes"
            + (", perhaps padded to a multiple of a power of two" if layout == "tbe" else "")
            + (f"; they would fit layout={other!r}" if width in _row_widths(bits, dim, other) else "")
        )


def _rows_to_keep(weights: Floats, keep: ArrayLike, prune: float) -> NDArray[np.bool_]:
    if keep is None:
        mask = np.empty(len(weights), bool)
        _core.keep_by_norm(weights, prune, mask)
        return mask
    if prune:
        raise ValueError("give keep or prune, not both")
    keep = as_array(keep, "keep")
    if keep.shape != weights.shape[:1]:
        raise ValueError(f"there are {len(weights)} rows, but keep has the shape {keep.shape}")
    if (others := np.flatnonzero((keep != 0) & (keep != 1))).size:
        raise ValueError(f"keep[{others[0]}] is {keep[others[0]]}; a mask holds only 0 and 1")
    return contiguous(keep, bool)


class EmbeddingTable:
    """Rows of 2, 4, 8, 16 (float16) or 32 (float32) bits an element, perhaps pruned.

    Make one with `quantize`, `from_packed`, `from_torch` or `ridge.load_tables`. Any number of threads may
    look up in it at once.

    >>> table = ridge.EmbeddingTable.quantize([[0, 1, 15], [0, 30, 10]], bits=4)
    >>> table.lookup([0, 1, 1], offsets=[0, 2])
    array([[ 0., 31., 25.],
           [ 0., 30., 10.]], dtype=float32)
    """

    def __init__(self, layout: _Layout, device: str = "cpu", *, is_trusted: bool = True) -> None:
        if not isinstance(layout, _Layout):
            raise TypeError("make a table with EmbeddingTable.quantize, from_packed or from_torch")
        self._layout = layout
        self._device = device
        self._handle = _core.create_table(layout, device, is_trusted)
        self._owns_rows = False  # Nothing else sees them, so an update may write there.
        self._earlier_unknown = 0  # Counted by handles that have been replaced.
        self._watchers: weakref.WeakSet[_Watcher] = weakref.WeakSet()

    @classmethod
    def quantize(
        cls,
        weights: ArrayLike,
        bits: int = 4,
        keep: ArrayLike = None,
        *,
        prune: float = 0,
        padding_index: int | None = None,
        unknown: Unknown = "error",
    ) -> "EmbeddingTable":
        """Packs a 2-D array to the bytes that PyTorch would make.

        `keep` is a mask with a 0 for each row to drop; or `prune` is the share of rows to drop, those of
        least norm. A dropped row reads as zeros. Lookups skip `padding_index`, and do not count it in a mean.
        An index out of range is an error, unless `unknown` is "skip", or an index to read in its place.

        >>> ridge.EmbeddingTable.quantize(np.arange(40).reshape(4, 10), bits=8, prune=0.5).mapping
        array([-1, -1,  0,  1], dtype=int32)
        """
        weights = as_floats(weights, "weights")
        if weights.ndim != 2:
            raise ValueError(f"weights has the shape {weights.shape}; it must be rows by columns")
        count, dim = weights.shape
        rows = np.empty((count, _core.row_bytes(bits, dim)), np.uint8)
        mask = _rows_to_keep(weights, keep, prune) if keep is not None or prune else None
        _core.quantize(weights, bits, rows)
        layout = _Layout(int(bits), dim, rows, None, _padding(padding_index), False, unknown_code(unknown))
        if mask is not None and not mask.all():
            layout = layout._replace(mapping=np.empty(count, np.int32))
            layout = layout._replace(rows=rows[: _core.prune(layout, mask)].copy())
        table = cls(layout)
        table._owns_rows = True
        return table

    @classmethod
    def from_packed(
        cls,
        rows: ArrayLike,
        bits: int,
        dim: int,
        mapping: ArrayLike = None,
        *,
        layout: RowLayout = "pytorch",
        padding_index: int | None = None,
        unknown: Unknown = "error",
        borrow: bool = False,
    ) -> "EmbeddingTable":
        """Takes rows that are already packed, as by PyTorch's `embedding_bag_4bit_prepack`.

        `rows` is uint8 or, at 16 and 32 bits, may be the floats themselves. `mapping` gives each index's
        row, or -1 if it is pruned; as in PyTorch, `[0]` means that none is.

        `layout="tbe"` is for the rows of TorchRec and of FBGEMM's table-batched embeddings, padded or not.
        Rows whose scales show that they are in the other layout are refused.

        Rows in numpy's own memory are shared. Those of a tensor or a mapped file are copied, since their
        memory can move. With `borrow` nothing is copied, and you must keep both arrays in place and the
        mapping unchanged.

        >>> rows = np.frombuffer(bytes.fromhex("e4 003c 00bc"), np.uint8).reshape(1, 5)
        >>> ridge.EmbeddingTable.from_packed(rows, bits=2, dim=4).dequantize()
        array([[-1.,  0.,  1.,  2.]], dtype=float32)
        """
        given = rows = as_array(rows, "rows")
        if rows.ndim == 2 and rows.dtype.kind == "f" and rows.itemsize * 8 == bits:
            rows = contiguous(rows, rows.dtype.newbyteorder("=")).view(np.uint8)
        _check_width(given, rows, bits, dim, layout)
        if mapping is not None:
            mapping = as_integers(mapping, "mapping", np.int32)
            if mapping.ndim != 1:
                raise ValueError(f"mapping has the shape {mapping.shape}; it must be 1-D")
            mapping = None if len(mapping) == 1 and mapping[0] == 0 and len(rows) else mapping
        if borrow and not given.flags.c_contiguous:
            raise ValueError("rows is not contiguous, so it cannot be borrowed")
        # Even borrowed ones are views, whose shapes the caller cannot change.
        rows = contiguous(rows, np.uint8).view() if borrow else lasting(contiguous(rows, np.uint8))
        if mapping is not None:
            mapping = mapping.view() if borrow else mapping.copy()
        policy = _padding(padding_index), layout == "tbe", unknown_code(unknown)
        return cls(_Layout(int(bits), int(dim), rows, mapping, *policy), is_trusted=False)

    @classmethod
    def from_torch(
        cls,
        module: TorchModule,
        bits: int | None = None,
        keep: ArrayLike = None,
        *,
        prune: float = 0,
        unknown: Unknown = "error",
        borrow: bool = False,
    ) -> "EmbeddingTable":
        """The table of a `torch.nn.EmbeddingBag` or `Embedding`, or of a quantized `EmbeddingBag`.

        With no `bits`, the rows stay as they are: float16 and float32 weights are copied, and a quantized
        module keeps its codes and scales. `borrow` shares the weights instead, which must then stay where
        they are: no `share_memory`, `resize_` or `torch.multiprocessing`. See `ridge.torch` for a module that
        takes its place.

        >>> ridge.EmbeddingTable.from_torch(torch.nn.EmbeddingBag(10, 8), bits=4)  # doctest: +SKIP
        EmbeddingTable(10 x 8, 4 bits, 80 bytes)
        """
        is_whole = keep is None and not prune
        if is_quantized(module):
            table = cls.from_packed(*packed_rows_of(module), unknown=unknown)
            if is_whole and bits in (None, table.bits):
                return table
            weight, own_bits, padding = table.dequantize(), table.bits, None
        else:
            weight, padding = float_rows_of(module)
            own_bits = 8 * weight.itemsize
            if bits is None and own_bits > 32:
                raise TypeError(
                    f"the module's weight is {weight.dtype}, which no table holds; ask for bits=32 or fewer"
                )
            if is_whole and bits in (None, own_bits) and own_bits <= 32:
                return cls.from_packed(
                    weight, own_bits, weight.shape[1], padding_index=padding, unknown=unknown, borrow=borrow
                )
        bits = own_bits if bits is None else bits
        return cls.quantize(weight, bits, keep, prune=prune, padding_index=padding, unknown=unknown)

    def lookup(
        self,
        indices: ArrayLike,
        offsets: ArrayLike = None,
        weights: ArrayLike = None,
        mode: Mode = "sum",
        include_last_offset: bool = False,
        out: ArrayLike = None,
        *,
        lengths: ArrayLike = None,
        positional: bool = False,
        dtype: FloatType = None,
        variant: str | None = None,
    ) -> ArrayLike:
        """Pools each bag of indices into one row of the result, as `torch.nn.functional.embedding_bag` does.

        Bags start at `offsets`, or have `lengths`, or else are the rows of a 2-D `indices`. `weights` has one
        for each index or, if `positional`, for each position in a bag. A mean counts pruned rows too.
        `mode="none"` gives a row for each index instead, and needs no bags. The result is float32, unless
        `dtype` or `out` is float16 or bfloat16. `variant` names a kernel other than the best, such as "avx2".

        >>> table = ridge.EmbeddingTable.quantize([[1], [2], [6]], bits=32)
        >>> table.lookup([[0, 1], [1, 2]], mode="mean")
        array([[1.5],
               [4. ]], dtype=float32)
        """
        return _core.lookup(
            (self._handle,), indices, offsets, lengths, include_last_offset, weights, positional,
            mode, out, variant, dtype, None, None, None,
        )  # fmt: skip

    def update(self, ids: ArrayLike, weights: ArrayLike) -> None:
        """Quantizes a row of `weights` for each of `ids`, and puts it in place of the old one.

        Nothing changes unless all can. A lookup in another thread sees all of an update or none of it. A
        table that shares its rows with an array, a file or another table copies them first, once.

        >>> table = ridge.EmbeddingTable.quantize([[1, 2], [3, 4]], bits=16)
        >>> table.update([1], [[5, 6]])
        >>> table.lookup([1, 0], mode="none")
        array([[5., 6.],
               [1., 2.]], dtype=float32)
        """
        ids, weights = as_integers(ids, "ids"), as_floats(weights, "weights")
        if weights.shape != (*ids.shape, self.dim) and (ids.size or weights.size):
            raise ValueError(
                f"ids has the shape {ids.shape}, so weights must have {(*ids.shape, self.dim)}, "
                f"not {weights.shape}"
            )
        with _updating:
            if not self._owns_rows:
                self._move_to(self._layout._replace(rows=self._layout.rows.copy()))
            if self._device not in ("cpu", "reference"):
                _core.update_table(_core.create_table(self._layout, "cpu", True), ids, weights)
            _core.update_table(self._handle, ids, weights)

    def _move_to(self, layout: _Layout) -> None:
        """Takes rows that nothing else sees. The caller holds `_updating`."""
        self._replace_handle(layout, self._device)
        self._owns_rows = True

    def _move_to_device(self, device: str) -> None:
        """The caller holds `_updating`."""
        self._replace_handle(self._layout, device)

    def _replace_handle(self, layout: _Layout, device: str) -> None:
        handle = _core.create_table(layout, device, True)
        self._earlier_unknown = self.unknown_count
        self._handle, self._layout, self._device = handle, layout, device
        for watcher in list(self._watchers):
            watcher._table_has_moved()

    def _shared_layout(self) -> _Layout:
        """For another table, which later updates of this one must leave alone."""
        with _updating:
            self._owns_rows = False
            return self._layout

    def _pytorch_rows(self) -> NDArray[np.uint8]:
        if not self._layout.is_tbe:
            return self._layout.rows
        rows = np.empty((len(self._layout.rows), _core.row_bytes(self.bits, self.dim)), np.uint8)
        _core.repack(self._layout, rows)
        return rows

    def dequantize(self) -> Floats:
        """The float32 row of every index; zeros for those that are pruned."""
        # The extra row, of zeros, is the one that -1 picks.
        values = np.zeros((len(self.rows) + 1, self.dim), np.float32)
        with _updating:
            _core.dequantize(self._pytorch_rows(), self.bits, values[:-1])
        return values[:-1] if self.mapping is None else values[self.mapping]

    def to(self, device: str) -> "EmbeddingTable":
        """The same table, on a device that `ridge devices` lists. A GPU gets a copy of the rows."""
        return type(self)(self._shared_layout(), device)

    def save(self, path: FilePath, name: str = "weight") -> None:
        """Writes a table file with this one table, for `ridge.load_tables` and `ridge lookup`."""
        save_contents(path, {name: self})

    @property
    def bits(self) -> int:
        return self._layout.bits

    @property
    def dim(self) -> int:
        return self._layout.dim

    @property
    def device(self) -> str:
        return self._device

    @property
    def rows(self) -> NDArray[np.uint8]:
        """The packed rows that are kept, in the table's `layout`."""
        return _read_only(self._layout.rows)

    @property
    def layout(self) -> RowLayout:
        return "tbe" if self._layout.is_tbe else "pytorch"

    @property
    def unknown(self) -> Unknown:
        code = self._layout.unknown
        return next((policy for policy, its_code in _UNKNOWN_CODES.items() if its_code == code), code)

    @property
    def unknown_count(self) -> int:
        """How many indices out of range its lookups have skipped or replaced so far."""
        return self._earlier_unknown + _core.count_unknown(self._handle)

    @property
    def mapping(self) -> NDArray[np.int32] | None:
        """Each index's place in `rows`, or -1; None if the table is not pruned."""
        return None if self._layout.mapping is None else _read_only(self._layout.mapping)

    @property
    def padding_index(self) -> int | None:
        return None if self._layout.padding_index < 0 else self._layout.padding_index

    @property
    def nbytes(self) -> int:
        """The size of the rows and the mapping."""
        return self.rows.nbytes + (0 if self.mapping is None else self.mapping.nbytes)

    def __len__(self) -> int:
        """The number of valid indices, pruned or not."""
        return len(self.rows if self.mapping is None else self.mapping)

    def __repr__(self) -> str:
        kept = "" if self.mapping is None else f"{len(self.rows)} rows kept, "
        return f"EmbeddingTable({len(self)} x {self.dim}, {self.bits} bits, {kept}{self.nbytes} bytes)"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickle, (self._shared_layout(), self._device)

    @classmethod
    def _unpickle(cls, layout: _Layout, device: str) -> "EmbeddingTable":
        """Protocol 5 hands over the caller's buffers, which may be a mapped file."""
        mapping = None if layout.mapping is None else layout.mapping.copy()
        return cls(layout._replace(rows=lasting(layout.rows), mapping=mapping), device)


def save_contents(path: FilePath, contents: Mapping[str, "EmbeddingTable | Linear"]) -> None:
    with _updating:
        parts = tuple(
            part._handle if isinstance(part, Linear) else part._layout for part in contents.values()
        )
        _core.save_tables(os.fsencode(path), tuple(contents), parts)
