from collections.abc import Sequence
from typing import Any, NewType, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import ArrayLike, Floats

_Bytes: TypeAlias = NDArray[np.uint8]
_Layout: TypeAlias = tuple[int, int, _Bytes, NDArray[np.int32] | None, int, bool, int]
_Form: TypeAlias = tuple[int, int, str, str, str, int]
_Counts: TypeAlias = int | Sequence[int] | None
_Table = NewType("_Table", object)

class _Layer: ...

_Kernel = NewType("_Kernel", object)

version: str

def set_threads(count: int, /) -> None: ...
def get_threads() -> int: ...
def borrow_threads(library: bytes, /) -> bool: ...
def synchronize(device: str, /) -> None: ...
def row_bytes(bits: int, dim: int, /) -> int: ...
def quantize(weights: Floats, bits: int, rows: _Bytes, /) -> None: ...
def dequantize(rows: _Bytes, bits: int, weights: Floats, /) -> None: ...
def keep_by_norm(weights: Floats, fraction: float, keep: NDArray[np.bool_], /) -> None: ...
def prune(layout: _Layout, keep: NDArray[np.bool_], /) -> int: ...
def repack(layout: _Layout, rows: _Bytes, /) -> None: ...
def create_table(layout: _Layout, device: str, is_trusted: bool, /) -> _Table: ...
def update_table(table: _Table, indices: NDArray[np.int64], weights: Floats, /) -> None: ...
def count_unknown(table: _Table, /) -> int: ...
def lookup(
    tables: tuple[_Table, ...],
    indices: ArrayLike,
    offsets: ArrayLike,
    lengths: ArrayLike,
    with_end: bool,
    weights: ArrayLike,
    positional: bool,
    mode: str | Sequence[str],
    out: ArrayLike,
    variant: str | None,
    dtype: object,
    names: tuple[str, ...] | None,
    parts: tuple[tuple[int, ArrayLike], ...] | None,
    pytorch_threads: int | None,
    /,
) -> ArrayLike: ...
def create_layer(
    form: _Form,
    weight: Floats | None,
    codes: _Bytes | None,
    scales: _Bytes | None,
    bias: Floats | None,
    device: str,
    variant: str | None,
    /,
) -> _Layer: ...
def describe_layer(layer: _Layer, /) -> tuple[_Form, str, Floats | None, int, int]: ...
def read_layer(
    layer: _Layer, weight: Floats | None, codes: _Bytes | None, scales: _Bytes | None, /
) -> None: ...
def view_packed(layer: _Layer, /) -> tuple[_Bytes, int, bool]: ...
def unpack_layer(form: _Form, packed: _Bytes, lanes: int, is_unsigned: bool, has_bias: bool, /) -> _Layer: ...
def linear(
    layer: _Layer,
    x: ArrayLike,
    out: ArrayLike,
    dtype: object,
    pytorch_threads: int | None,
    activation: str | None,
    /,
) -> ArrayLike: ...
def load_tables(path: bytes, mmap: bool, device: str, /) -> dict[str, _Layout | _Layer]: ...
def save_tables(path: bytes, names: tuple[str, ...], parts: tuple[_Layout | _Layer, ...], /) -> None: ...
def matmul(
    a: ArrayLike, b: ArrayLike, out: ArrayLike, device: str, variant: str | None, dtype: str | None, /
) -> NDArray[Any]: ...
def repeat(
    x: ArrayLike, inner: _Counts, outer: _Counts, out: ArrayLike, device: str, variant: str | None, /
) -> NDArray[Any]: ...
def create_kernel(source: str, options: tuple[Any, ...], /) -> _Kernel: ...
def run_kernel(
    kernel: _Kernel,
    arguments: tuple[ArrayLike, ...],
    constants: dict[str, ArrayLike],
    output: _Counts,
    variant: str | None,
    seed: int | None,
    out: ArrayLike,
    device: str,
    /,
) -> NDArray[Any] | dict[str, NDArray[Any]]: ...
def emit_kernel(
    kernel: _Kernel,
    arguments: tuple[ArrayLike, ...],
    constants: dict[str, ArrayLike],
    output: _Counts,
    variant: str | None,
    target: str,
    /,
) -> str: ...
def bench(
    case: object,
    parts: tuple[Any, ...],
    method: tuple[Any, ...],
    work: tuple[Any, ...],
    options: tuple[Any, ...],
    exchange: object,
    /,
) -> str: ...
def check_answer(arrays: tuple[Any, ...], tolerance: tuple[float, float, str | None], /) -> str | None: ...
def save_results(path: bytes, text: str, /) -> None: ...
def format_results(results: str, format: str, /) -> str: ...
