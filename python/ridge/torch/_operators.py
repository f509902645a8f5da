"""Ridge's calls on tensors, and the same as PyTorch operators.

A module calls `pool` or `multiply` directly, unless something is tracing it. An operator takes a table or a
layer as tensors that view its memory, and a `form`: the rest of its settings, as text. So a graph is whole
in itself, and runs in another process too. Where the tensors are copies, as they are there, a native
object is made from them once, and kept on the first one's storage.
"""

import ctypes
import functools
import json
import os
import warnings
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _core
from .._arrays import ArrayLike
from .._embedding import EmbeddingTable, _Layout
from .._gpu import device_name
from .._linear import Linear, _Form

Native = TypeVar("Native")

PACKING = 1
"""The version of the packed form of layers (src/ops/linear/panels.h)."""

# With a PyTorch that has no OpenMP, calls use as many of Ridge's own threads.
_core.borrow_threads(os.fsencode(Path(torch.__file__).parent / "lib/libtorch_cpu.so"))

# Each of these saves an attribute lookup or two in every call.
_is_compiling = torch.compiler.is_compiling
_has_torch_function = torch.overrides.has_torch_function_unary
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_transformed = torch._C._are_functorch_transforms_active
_jit_trace = torch._C._get_tracing_state
_threads = torch.get_num_threads
_from_numpy = torch.from_numpy
_Array = np.ndarray
_NARROW = {torch.float16: "float16", torch.bfloat16: torch.bfloat16}


def is_traced(x: object) -> bool:
    """Whether PyTorch must see the call, or the argument is more than a plain tensor."""
    return bool(
        _is_compiling() or _has_torch_function(x) or _dispatch_modes() or _is_transformed() or _jit_trace()
    )


class BadInput(ValueError, TypeError, IndexError, RuntimeError):
    """For a bad index, type or shape, Ridge raises the first two, and PyTorch's modules the others."""


def _as_tensor(result: ArrayLike, dtype: torch.dtype) -> Tensor:
    tensor = _from_numpy(result) if type(result) is np.ndarray else result
    return tensor.double() if dtype is torch.float64 else tensor


def pool(
    tables: tuple["_core._Table", ...],
    indices: Tensor,
    offsets: Tensor | None,
    lengths: Tensor | None,
    with_end: bool,
    weights: Tensor | None,
    mode: str | tuple[str, ...],
    dtype: torch.dtype,
    names: tuple[str, ...] | None = None,
) -> Tensor:
    try:
        pooled = _core.lookup(
            tables, indices, offsets, lengths, with_end, weights, False,
            mode, None, None, _NARROW.get(dtype), names, None, _threads(),
        )  # fmt: skip
    except (ValueError, TypeError) as error:
        raise BadInput(*error.args) from None
    return (
        _from_numpy(pooled)
        if dtype is torch.float32 and type(pooled) is _Array
        else _as_tensor(pooled, dtype)
    )


def multiply(layer: "_core._Layer", x: Tensor, activation: str, dtype: torch.dtype) -> Tensor:
    try:
        if dtype is torch.float32 and x.dtype is dtype:
            y = _core.linear(layer, x, None, None, _threads(), activation)
            return _from_numpy(y) if type(y) is _Array else y
        asked = None if x.dtype is dtype else _NARROW.get(dtype, "float32")
        return _as_tensor(_core.linear(layer, x, None, asked, _threads(), activation), dtype)
    except (ValueError, TypeError) as error:
        raise BadInput(*error.args) from None


def choose_features(
    values: Tensor, lengths: Tensor, weights: Tensor | None, given: int, order: Sequence[int]
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Of a jagged batch of `given` features, those in `order`."""
    if lengths.numel() % given or int(lengths.sum()) != len(values) or bool((lengths < 0).any()):
        raise BadInput(f"the {lengths.numel()} lengths do not cut {len(values)} values into {given} features")
    lengths = lengths.reshape(given, lengths.numel() // given)
    counts = lengths.sum(1).tolist()

    def choose(all_features: Tensor) -> Tensor:
        parts = all_features.split(counts)
        return torch.cat([parts[number] for number in order])

    return choose(values), lengths[list(order)], None if weights is None else choose(weights)


# ---- Tables and layers as tensors ----


def view_of(array: NDArray[Any]) -> Tensor:
    """The memory stays numpy's, so it outlives any move of the tensor's storage."""
    with warnings.catch_warnings(), torch.inference_mode(False):
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return _from_numpy(array)


_viewed: dict[int, tuple[str, Any]] = {}
"""The form and the native object that a live tensor views, by the tensor's id."""


def _remember(form: str, view: Tensor, native: object) -> None:
    _viewed[id(view)] = form, native
    weakref.finalize(view, _viewed.pop, id(view))


def _identity(form: str, *tensors: Tensor | None) -> tuple[object, ...]:
    """What changes when a native object would be out of date."""
    return form, *[
        each is not None and (each.data_ptr(), each.is_inference() or each._version) for each in tensors
    ]


def _native(
    make: Callable[..., Native], form: str, beside: Tensor, first: Tensor, second: Tensor | None = None
) -> Native:
    """One that has to be made is for the device of `beside`."""
    viewed = _viewed.get(id(first))
    if viewed is not None and viewed[0] == form:
        native: Native = viewed[1]
        return native
    device = device_name(beside.device)
    storage, identity = first.untyped_storage(), (device, *_identity(form, first, second))
    kept: tuple[object, Native] | None = getattr(storage, "_ridge", None)
    if kept is None or kept[0] != identity:
        kept = storage._ridge = identity, make(form, device, first, second)
    return kept[1]


class TableViews(NamedTuple):
    form: str
    rows: Tensor
    mapping: Tensor | None


def view_table(table: EmbeddingTable) -> TableViews:
    layout = table._layout
    form = json.dumps(
        [
            layout.bits,
            layout.dim,
            layout.mapping is not None,
            layout.padding_index,
            layout.is_tbe,
            layout.unknown,
        ]
    )
    views = TableViews(
        form, view_of(layout.rows), None if layout.mapping is None else view_of(layout.mapping)
    )
    _remember(form, views.rows, table._handle)
    return views


def _make_table(form: str, device: str, rows: Tensor, mapping: Tensor | None) -> "_core._Table":
    bits, dim, _, *settings = json.loads(form)
    if rows.dtype != torch.uint8 or rows.dim() != 2 or not rows.is_contiguous():
        raise BadInput("a table's rows must be a contiguous matrix of uint8")
    if not rows.is_cpu and (not rows.is_cuda or device == "cpu"):
        raise BadInput(f"a table's rows are on {rows.device}, and its indices on {device}")
    rows = rows.cpu()  # A table on a GPU keeps a copy of its own.
    # A view that owned the storage would keep it alive for ever, since the storage keeps the table.
    memory = np.frombuffer((ctypes.c_uint8 * rows.numel()).from_address(rows.data_ptr()), np.uint8)
    places = None if mapping is None else mapping.to(torch.int32).flatten().cpu().numpy().copy()
    return _core.create_table(_Layout(bits, dim, memory.reshape(rows.shape), places, *settings), device, True)


def view_layer(layer: Linear, handle: "_core._Layer") -> tuple[str, Tensor]:
    """`handle` is what runs: the layer's own, or that of its copy on a GPU."""
    packed, lanes, is_unsigned = _core.view_packed(layer._handle)
    views = json.dumps([PACKING, layer._form, lanes, is_unsigned, layer.bias is not None]), view_of(packed)
    _remember(*views, handle)
    return views


def _make_layer(form: str, device: str, packed: Tensor, _: None) -> "_core._Layer":
    packing, settings, *rest = json.loads(form)
    if packing != PACKING:
        raise RuntimeError(f"this layer is packed in form {packing}; export the model again with this Ridge")
    handle = _core.unpack_layer(tuple(settings), packed.cpu().contiguous().numpy(), *rest)
    return handle if device == "cpu" else Linear._of_handle(handle, "cpu").to(device)._handle


@functools.cache
def layer_form(form: str) -> _Form:
    return _Form(*json.loads(form)[1])


@functools.cache
def _dim(form: str) -> int:
    return int(json.loads(form)[1])


@functools.cache
def _is_pruned(form: str) -> bool:
    return bool(json.loads(form)[2])


# ---- Operators ----

library = torch.library.Library("ridge", "DEF")


def _define(schema: str, run: Callable[..., Any], shape: Callable[..., Any]) -> None:
    """`torch.library.custom_op` would wrap each call in several more of Python's."""
    name = library.define(schema)
    library.impl(name, run, "CPU")
    library.impl(name, run, "CUDA")
    torch.library.register_fake(f"ridge::{name}", shape, lib=library)


def _lookup(
    form: str, rows: Tensor, mapping: Tensor | None, indices: Tensor, offsets: Tensor | None,
    weights: Tensor | None, mode: str, with_end: bool, dtype: torch.dtype,
) -> Tensor:  # fmt: skip
    return pool(
        (_native(_make_table, form, indices, rows, mapping),),
        indices,
        offsets,
        None,
        with_end,
        weights,
        mode,
        dtype,
    )


def _lookup_shape(
    form: str, rows: Tensor, mapping: Tensor | None, indices: Tensor, offsets: Tensor | None,
    weights: Tensor | None, mode: str, with_end: bool, dtype: torch.dtype,
) -> Tensor:  # fmt: skip
    bags = indices.shape[:1] if offsets is None else (offsets.shape[0] - int(with_end),)
    return indices.new_empty((*(indices.shape if mode == "none" else bags), _dim(form)), dtype=dtype)


def _lookup_many(
    forms: str, rows: list[Tensor], mappings: list[Tensor], modes: str, values: Tensor,
    lengths: Tensor, weights: Tensor | None, given: int, order: list[int], dtype: torch.dtype,
) -> Tensor:  # fmt: skip
    """`forms` and `modes` have a line for each table, and `mappings` a tensor for each that is pruned."""
    each, places = zip(forms.splitlines(), rows, strict=True), iter(mappings)
    tables = tuple(
        [
            _native(_make_table, form, values, own, next(places) if _is_pruned(form) else None)
            for form, own in each
        ]
    )
    if order != list(range(given)):
        values, lengths, weights = choose_features(values, lengths, weights, given, order)
    return pool(tables, values, None, lengths, False, weights, tuple(modes.splitlines()), dtype)


def _lookup_many_shape(
    forms: str, rows: list[Tensor], mappings: list[Tensor], modes: str, values: Tensor,
    lengths: Tensor, weights: Tensor | None, given: int, order: list[int], dtype: torch.dtype,
) -> Tensor:  # fmt: skip
    return values.new_empty((lengths.numel() // given, sum(map(_dim, forms.splitlines()))), dtype=dtype)


def _linear(form: str, packed: Tensor, x: Tensor, activation: str, dtype: torch.dtype) -> Tensor:
    return multiply(_native(_make_layer, form, x, packed), x, activation, dtype)


def _linear_shape(form: str, packed: Tensor, x: Tensor, activation: str, dtype: torch.dtype) -> Tensor:
    outputs, inputs = layer_form(form)[:2]
    torch._check(x.shape[-1] == inputs, lambda: f"x has the shape {tuple(x.shape)}, for {inputs} inputs")
    return x.new_empty((*x.shape[:-1], outputs), dtype=dtype)


def _linear_parameters(form: str, packed: Tensor) -> tuple[Tensor, Tensor]:
    layer = Linear._of_handle(_native(_make_layer, form, packed, packed), "cpu")
    bias = np.zeros(layer.out_features, np.float32) if layer.bias is None else layer.bias.copy()
    return _from_numpy(layer.dequantize()).to(packed.device), _from_numpy(bias).to(packed.device)


def _linear_parameters_shape(form: str, packed: Tensor) -> tuple[Tensor, Tensor]:
    shape = layer_form(form)[:2]
    return packed.new_empty(shape, dtype=torch.float32), packed.new_empty(shape[:1], dtype=torch.float32)


_define(
    "lookup(str form, Tensor rows, Tensor? mapping, Tensor indices, Tensor? offsets, Tensor? weights, "
    "str mode, bool with_end, ScalarType dtype) -> Tensor",
    _lookup,
    _lookup_shape,
)
_define(
    "lookup_many(str forms, Tensor[] rows, Tensor[] mappings, str modes, Tensor values, Tensor lengths, "
    "Tensor? weights, int given, int[] order, ScalarType dtype) -> Tensor",
    _lookup_many,
    _lookup_many_shape,
)
# The first has a gradient (_gradients.py). Compiled code that needs none is spared the cost of asking.
for _name in ("linear", "linear_for_inference"):
    _define(
        f"{_name}(str form, Tensor packed, Tensor x, str activation, ScalarType dtype) -> Tensor",
        _linear,
        _linear_shape,
    )
_define(
    "linear_parameters(str form, Tensor packed) -> (Tensor, Tensor)",
    _linear_parameters,
    _linear_parameters_shape,
)


def _linear_over_batch(
    _info: object,
    dims: tuple[int | None, ...],
    form: str,
    packed: Tensor,
    x: Tensor,
    activation: str,
    dtype: torch.dtype,
) -> tuple[Tensor, int]:
    return torch.ops.ridge.linear(form, packed, x.movedim(dims[2], 0), activation, dtype), 0


torch.library.register_vmap("ridge::linear", _linear_over_batch, lib=library)
