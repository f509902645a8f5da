"""Many tables, in one lookup or in one file."""

import itertools
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._arrays import ArrayLike, FilePath, as_integers
from ._embedding import EmbeddingTable, Mode, Unknown, _Layout, save_contents, unknown_code
from ._floats import FloatType, new_floats
from ._linear import Linear

TableOrLayer: TypeAlias = Any
"""An EmbeddingTable or a Linear. The caller knows which a name stands for, and a type checker does not."""


def _index_counts(
    values: ArrayLike, lengths: ArrayLike, offsets: ArrayLike, batch_sizes: list[int]
) -> list[int]:
    """Of each feature. Bad bags give counts that are merely harmless, and the lookup says what is wrong."""
    if (lengths is None) == (offsets is None):
        raise ValueError("give offsets or lengths, and not both")
    if offsets is None:
        starts = np.concatenate([[0], np.cumsum(as_integers(lengths, "lengths"), axis=None)])
    else:
        starts = as_integers(offsets, "offsets").ravel()
    if len(starts) != sum(batch_sizes) + 1:
        raise ValueError(
            f"there are {len(starts) - 1} bags, and the batch sizes add up to {sum(batch_sizes)}"
        )
    edges = starts[list(itertools.accumulate(batch_sizes, initial=0))]
    return [int(count) for count in np.diff(edges).clip(0, len(values))]


def _equal_batches(lengths: ArrayLike, offsets: ArrayLike, features: int) -> list[int]:
    bags = 0 if offsets is None else len(offsets) - 1
    if lengths is not None:
        bags = as_integers(lengths, "lengths").size
    if bags % features:
        raise ValueError(f"{bags} bags cannot be shared equally among {features} features")
    return [bags // features] * features


class EmbeddingTables(Mapping[str, TableOrLayer]):
    """Tables by name, which one call can look up in together. A table file's layers are kept beside them.

    >>> user = ridge.EmbeddingTable.quantize([[1], [2]], bits=32)
    >>> item = ridge.EmbeddingTable.quantize([[10, 20], [30, 40]], bits=32)
    >>> tables = ridge.EmbeddingTables({"user": user, "item": item})
    >>> tables.lookup([0, 1, 0, 1], lengths=[1, 1, 2, 0], features=["user", "item"])
    array([[ 1., 40., 60.],
           [ 2.,  0.,  0.]], dtype=float32)
    """

    def __init__(self, tables: Mapping[str, EmbeddingTable | Linear]) -> None:
        self._contents = dict(tables)
        for name, part in self._contents.items():
            if not isinstance(part, EmbeddingTable | Linear):
                raise TypeError(
                    f"{name!r} is a {type(part).__name__}; it must be an EmbeddingTable or a Linear"
                )
        self._tables = {
            name: part for name, part in self._contents.items() if isinstance(part, EmbeddingTable)
        }
        self._names = tuple(self._tables)

    def lookup(
        self,
        values: ArrayLike,
        lengths: ArrayLike = None,
        features: Iterable[str] | None = None,
        weights: ArrayLike = None,
        mode: Mode | Sequence[Mode] = "sum",
        out: ArrayLike = None,
        *,
        offsets: ArrayLike = None,
        batch_sizes: Sequence[int] | None = None,
        dtype: FloatType = None,
        variant: str | None = None,
    ) -> ArrayLike:
        """Pools a batch in TorchRec's jagged layout into an array of shape (batch, sum of dimensions).

        `features` names each feature's table, and a name may come more than once; by default there is one
        feature for each table, in order. `lengths` has the whole batch of the first feature, then of the
        second, and so on. `offsets`, ending with the number of values, may take its place.

        `mode="none"` gives a row for each value, from tables of one dimension. `mode` may also be a list,
        with one for each feature, and `batch_sizes` gives features numbers of bags of their own. With batch
        sizes, or with "none" in a list, the results cannot stand side by side, so there is a list of arrays.

        >>> tables = ridge.EmbeddingTables({"item": ridge.EmbeddingTable.quantize([[1], [5]], bits=32)})
        >>> tables.lookup([0, 1, 1], [2, 1], ["item", "item"], mode=["none", "max"])
        [array([[1.],
               [5.]], dtype=float32), array([[5.]], dtype=float32)]
        """
        if isinstance(features, str):
            raise TypeError(f"features is a string; give a list of names, such as [{features!r}]")
        names = self._names if features is None else tuple(features)
        try:
            handles = tuple([self._tables[name]._handle for name in names])
        except KeyError as missing:
            raise self._no_table(missing.args[0]) from None
        modes = tuple(mode) if isinstance(mode, list | tuple) else mode
        parts = None
        if names and (batch_sizes is not None or (isinstance(modes, tuple) and "none" in modes)):
            if out is not None:
                raise ValueError("these features have a result each, so there can be no out")
            modes = modes if isinstance(modes, tuple) else (modes,) * len(names)
            sizes = (
                _equal_batches(lengths, offsets, len(names))
                if batch_sizes is None
                else list(map(operator.index, batch_sizes))
            )
            if len(sizes) != len(names) or len(modes) != len(names) or min(sizes) < 0:
                raise ValueError(
                    f"{len(names)} features need a mode and a batch size each, not {list(modes)} and {sizes}"
                )
            counts = _index_counts(values, lengths, offsets, sizes)
            parts = tuple(
                (size, new_floats((count if own == "none" else size, self._tables[name].dim), dtype, values))
                for name, own, size, count in zip(names, modes, sizes, counts, strict=True)
            )
        pooled = _core.lookup(
            handles, values, offsets, lengths, True, weights, False,
            modes, out, variant, dtype, names, parts, None,
        )  # fmt: skip
        return pooled if parts is None else [output for _, output in parts]

    def _no_table(self, name: str) -> KeyError:
        return KeyError(
            f"there is no table {name!r}; there are {', '.join(map(str, self._tables)) or 'none'}"
        )

    def __getitem__(self, name: str) -> TableOrLayer:
        if name not in self._contents:
            raise self._no_table(name)
        return self._contents[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents)

    def __len__(self) -> int:
        return len(self._contents)

    def __repr__(self) -> str:
        return f"EmbeddingTables({self._contents})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._contents,)


def load_tables(
    path: FilePath, device: str = "cpu", *, mmap: bool = False, unknown: Unknown | None = None
) -> EmbeddingTables:
    """Reads a table file, as `ridge quantize` or `save_tables` wrote it. The tables keep their order.

    Linear layers come after them. `unknown` replaces the policy that each table was saved with.

    `mmap` maps the file instead, so that processes share its memory. It must then not be written or shortened
    while the tables live; replacing it, as `save_tables` does, is safe. A file that would take more than
    three quarters of the available memory is always mapped.

    >>> ridge.save_tables(path, {"user": ridge.EmbeddingTable.quantize(np.ones((1000, 64)))})
    >>> ridge.load_tables(path)["user"]
    EmbeddingTable(1000 x 64, 4 bits, 36000 bytes)
    """
    code = None if unknown is None else unknown_code(unknown)
    contents: dict[str, EmbeddingTable | Linear] = {}
    for name, part in _core.load_tables(os.fsencode(path), bool(mmap), device).items():
        if not isinstance(part, tuple):
            contents[name] = Linear._of_handle(part, device)
            continue
        layout = _Layout(*part)
        try:
            contents[name] = EmbeddingTable(layout if code is None else layout._replace(unknown=code), device)
        except ValueError as error:
            raise ValueError(f"{os.fsdecode(path)}: table {name!r}: {error}") from None
    return EmbeddingTables(contents)


def save_tables(path: FilePath, tables: Mapping[str, EmbeddingTable | Linear]) -> None:
    """Writes tables and layers to one safetensors file. An old file is replaced only when all is written."""
    save_contents(path, EmbeddingTables(tables))
