"""Embedding tables and lookups."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import ArrayLike, Floats, as_array, as_floats, as_integers, contiguous, lasting

Mode: TypeAlias = Literal["sum", "mean"]
FilePath: TypeAlias = str | os.PathLike[str]
TorchModule: TypeAlias = Any


class _Layout(NamedTuple):
    """ridge_embedding_layout. The arrays are contiguous, and the rows agree with bits and dim."""

    bits: int
    dim: int
    rows: NDArray[np.uint8]
    mapping: NDArray[np.int32] | None
    padding_index: int


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def _padding(index: int | None) -> int:
    if index is not None and index < 0:
        raise ValueError(f"padding_index is {index}; it cannot be negative")
    return -1 if index is None else index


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

    def __init__(self, layout: _Layout, device: str = "cpu") -> None:
        if not isinstance(layout, _Layout):
            raise TypeError("make a table with EmbeddingTable.quantize, from_packed or from_torch")
        self._layout = layout
        self._device = device
        self._handles = (_core.create_table(layout, device),)

    @classmethod
    def quantize(
        cls,
        weights: ArrayLike,
        bits: int = 4,
        keep: ArrayLike = None,
        *,
        prune: float = 0,
        padding_index: int | None = None,
    ) -> "EmbeddingTable":
        """Packs a 2-D array to the bytes that PyTorch would make.

        `keep` is a mask with a 0 for each row to drop; or `prune` is the share of rows to drop, those of
        least norm. A dropped row reads as zeros. Lookups skip `padding_index`, and do not count it in a mean.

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
        layout = _Layout(int(bits), dim, rows, None, _padding(padding_index))
        if mask is not None and not mask.all():
            layout = layout._replace(mapping=np.empty(count, np.int32))
            layout = layout._replace(rows=rows[: _core.prune(layout, mask)].copy())
        return cls(layout)

    @classmethod
    def from_packed(
        cls,
        rows: ArrayLike,
        bits: int,
        dim: int,
        mapping: ArrayLike = None,
        *,
        padding_index: int | None = None,
        borrow: bool = False,
    ) -> "EmbeddingTable":
        """Takes rows that are already packed, as by PyTorch's `embedding_bag_4bit_prepack`.

        `rows` is uint8 or, at 16 and 32 bits, may be the floats themselves. `mapping` gives each index's
        row, or -1 if it is pruned; as in PyTorch, `[0]` means that none is.

        Rows in numpy's own memory are shared. Those of a tensor or a mapped file are copied, since their
        memory can move. With `borrow` nothing is copied, and you must keep both arrays in place and the
        mapping unchanged.

        >>> rows = np.frombuffer(bytes.fromhex("e4 003c 00bc"), np.uint8).reshape(1, 5)
        >>> ridge.EmbeddingTable.from_packed(rows, bits=2, dim=4).dequantize()
        array([[-1.,  0.,  1.,  2.]], dtype=float32)
        """
        row_bytes = _core.row_bytes(bits, dim)
        given = rows = as_array(rows, "rows")
        if rows.ndim == 2 and rows.dtype.kind == "f" and rows.itemsize * 8 == bits:
            rows = contiguous(rows, rows.dtype.newbyteorder("=")).view(np.uint8)
        if rows.dtype != np.uint8 or rows.shape[1:] != (row_bytes,):
            raise ValueError(
                f"rows is {given.dtype} of shape {given.shape}, but {bits} bits and dimension {dim} "
                f"need uint8 rows of {row_bytes} bytes"
            )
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
        return cls(_Layout(int(bits), int(dim), rows, mapping, _padding(padding_index)))

    @classmethod
    def from_torch(
        cls,
        module: TorchModule,
        bits: int | None = None,
        keep: ArrayLike = None,
        *,
        prune: float = 0,
        borrow: bool = False,
    ) -> "EmbeddingTable":
        """The table of a `torch.nn.EmbeddingBag` or a `torch.ao.nn.quantized.EmbeddingBag`.

        With no `bits`, the rows stay as they are: float16 and float32 weights are copied, and a quantized
        module keeps its codes and scales. `borrow` shares the weights instead, which must then stay where
        they are: no `share_memory`, `resize_` or `torch.multiprocessing`. See `ridge.torch` for a module that
        takes its place.

        >>> ridge.EmbeddingTable.from_torch(torch.nn.EmbeddingBag(10, 8), bits=4)  # doctest: +SKIP
        EmbeddingTable(10 x 8, 4 bits, 80 bytes)
        """
        from .torch import _table_of

        return _table_of(module, bits, keep, prune, borrow)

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
        variant: str | None = None,
    ) -> Floats:
        """Pools each bag of indices into one row of the result, as `torch.nn.functional.embedding_bag` does.

        Bags start at `offsets`, or have `lengths`, or else are the rows of a 2-D `indices`. `weights` has one
        for each index or, if `positional`, for each position in a bag. A mean counts pruned rows too.
        `variant` names a kernel other than the best, such as "avx2".

        >>> table = ridge.EmbeddingTable.quantize([[1], [2], [6]], bits=32)
        >>> table.lookup([[0, 1], [1, 2]], mode="mean")
        array([[1.5],
               [4. ]], dtype=float32)
        """
        with_end = include_last_offset
        return _core.lookup(
            self._handles, indices, offsets, lengths, with_end, weights, positional, mode, out, variant
        )

    def dequantize(self) -> Floats:
        """The float32 row of every index; zeros for those that are pruned."""
        bits, dim, rows, mapping, _ = self._layout
        # The extra row, of zeros, is the one that -1 picks.
        values = np.zeros((len(rows) + 1, dim), np.float32)
        _core.dequantize(rows, bits, values[:-1])
        return values[:-1] if mapping is None else values[mapping]

    def to(self, device: str) -> "EmbeddingTable":
        """The same table, on a device that `ridge devices` lists. A GPU gets a copy of the rows."""
        return type(self)(self._layout, device)

    def save(self, path: FilePath, name: str = "weight") -> None:
        """Writes a table file with this one table, for `ridge.load_tables` and `ridge lookup`."""
        save_tables(path, {name: self})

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
        """The packed rows that are kept, in PyTorch's layout."""
        return _read_only(self._layout.rows)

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
        return self._unpickle, (self._layout, self._device)

    @classmethod
    def _unpickle(cls, layout: _Layout, device: str) -> "EmbeddingTable":
        """Protocol 5 hands over the caller's buffers, which may be a mapped file."""
        mapping = None if layout.mapping is None else layout.mapping.copy()
        return cls(layout._replace(rows=lasting(layout.rows), mapping=mapping), device)


class EmbeddingTables(Mapping[str, EmbeddingTable]):
    """Tables by name, which one call can look up in together.

    >>> user = ridge.EmbeddingTable.quantize([[1], [2]], bits=32)
    >>> item = ridge.EmbeddingTable.quantize([[10, 20], [30, 40]], bits=32)
    >>> tables = ridge.EmbeddingTables({"user": user, "item": item})
    >>> tables.lookup([0, 1, 0, 1], lengths=[1, 1, 2, 0], features=["user", "item"])
    array([[ 1., 40., 60.],
           [ 2.,  0.,  0.]], dtype=float32)
    """

    def __init__(self, tables: Mapping[str, EmbeddingTable]) -> None:
        self._tables = dict(tables)
        for name, table in self._tables.items():
            if not isinstance(table, EmbeddingTable):
                raise TypeError(f"{name!r} is a {type(table).__name__}; it must be an EmbeddingTable")
        self._handles = {name: table._handles[0] for name, table in self._tables.items()}

    def lookup(
        self,
        values: ArrayLike,
        lengths: ArrayLike = None,
        features: Iterable[str] | None = None,
        weights: ArrayLike = None,
        mode: Mode = "sum",
        out: ArrayLike = None,
        *,
        offsets: ArrayLike = None,
        variant: str | None = None,
    ) -> Floats:
        """Pools a batch in TorchRec's jagged layout into an array of shape (batch, sum of dimensions).

        `features` names each feature's table, and a name may come more than once; by default there is one
        feature for each table, in order. `lengths` has the whole batch of the first feature, then of the
        second, and so on. `offsets`, ending with the number of values, may take its place.
        """
        if isinstance(features, str):
            raise TypeError(f"features is a string; give a list of names, such as [{features!r}]")
        try:
            handles = tuple(
                self._handles.values() if features is None else map(self._handles.__getitem__, features)
            )
        except KeyError as missing:
            raise self._no_table(missing.args[0]) from None
        return _core.lookup(handles, values, offsets, lengths, True, weights, False, mode, out, variant)

    def _no_table(self, name: str) -> KeyError:
        return KeyError(f"there is no table {name!r}; there are {', '.join(map(str, self)) or 'none'}")

    def __getitem__(self, name: str) -> EmbeddingTable:
        if name not in self._tables:
            raise self._no_table(name)
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"EmbeddingTables({self._tables})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._tables,)


def load_tables(path: FilePath, device: str = "cpu", *, mmap: bool = False) -> EmbeddingTables:
    """Reads a table file, as `ridge quantize` or `save_tables` wrote it. The tables keep their order.

    `mmap` maps the file instead, so that processes share its memory. It must then not be written or shortened
    while the tables live; replacing it, as `save_tables` does, is safe. A file that would take more than
    three quarters of the available memory is always mapped.

    >>> ridge.save_tables(path, {"user": ridge.EmbeddingTable.quantize(np.ones((1000, 64)))})
    >>> ridge.load_tables(path)["user"]
    EmbeddingTable(1000 x 64, 4 bits, 36000 bytes)
    """
    layouts = _core.load_tables(os.fsencode(path), bool(mmap))
    tables = {}
    for name, layout in layouts.items():
        try:
            tables[name] = EmbeddingTable(_Layout(*layout), device)
        except ValueError as error:
            raise ValueError(f"{os.fsdecode(path)}: table {name!r}: {error}") from None
    return EmbeddingTables(tables)


def save_tables(path: FilePath, tables: Mapping[str, EmbeddingTable]) -> None:
    """Writes tables to one safetensors file. An old file is replaced only when all is written."""
    layouts = tuple(table._layout for table in EmbeddingTables(tables).values())
    _core.save_tables(os.fsencode(path), tuple(tables), layouts)
