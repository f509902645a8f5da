"""Turning what callers pass into numpy arrays. The extension calls these for what it cannot use as is."""

import os
import sys
from collections import UserList, deque
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

ArrayLike: TypeAlias = Any
"""A numpy array, a PyTorch tensor, anything else with a buffer or DLPack, or nested lists."""

Floats: TypeAlias = NDArray[np.float32]
FilePath: TypeAlias = str | os.PathLike[str]

_DLPACK_GPUS = (2, 10, 13)  # CUDA, ROCm, and CUDA's managed memory.
_PLAIN = frozenset({bool, int, float, complex, str, bytes, np.ndarray, *np.sctypeDict.values()})


def is_tensor(value: object) -> bool:
    # There can be no tensor unless the caller has imported PyTorch.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_cupy(value: object) -> bool:
    return "cupy" in sys.modules and isinstance(value, sys.modules["cupy"].ndarray)


def is_on_gpu(value: ArrayLike) -> bool:
    """Whether it is in the memory of a CUDA or HIP device."""
    if is_tensor(value):
        return bool(value.is_cuda)
    return (
        type(value) not in _PLAIN
        and hasattr(type(value), "__dlpack_device__")
        and value.__dlpack_device__()[0] in _DLPACK_GPUS
    )


def _overrides(kind: type, base: type, *names: str) -> bool:
    return any(name in vars(parent) for parent in kind.__mro__[: kind.__mro__.index(base)] for name in names)


def exchange_capsule(kind: type, attribute: str) -> object:
    """DLPack's C interface, for the types of tensor that mean no more than their elements; or None."""
    torch = sys.modules.get("torch")
    return getattr(kind, attribute, None) if torch and kind in (torch.Tensor, torch.nn.Parameter) else None


def check_meaning(value: ArrayLike, name: str) -> None:
    """A mask, a unit or a subclass's own arithmetic would be lost with the wrapper."""
    kind = type(value)
    if isinstance(value, list | tuple | deque | UserList):
        if not set(map(type, value)) <= _PLAIN:
            for part in value:
                check_meaning(part, name)
    elif "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray):
        if np.ma.flatten_mask(value.mask).any() if value.dtype.names else np.any(value.mask):
            raise TypeError(f"{name} has masked elements, and Ridge has no masks; pass its filled(value)")
    elif (
        (isinstance(value, np.ndarray) and _overrides(kind, np.ndarray, "__array_ufunc__"))
        or (is_tensor(value) and _overrides(kind, sys.modules["torch"].Tensor, "__torch_dispatch__"))
        or any(hasattr(kind, unit) or unit in getattr(value, "__dict__", ()) for unit in ("unit", "units"))
    ):
        raise TypeError(
            f"{name} is a {kind.__name__}, which means more than its elements; pass a plain array"
        )
    elif hasattr(kind, "__array__") and not (
        isinstance(value, np.ndarray) or is_tensor(value) or is_on_gpu(value)
    ):
        check_meaning(np.asanyarray(value), name)


def _refuse_missing_memory(tensor: ArrayLike, name: str) -> None:
    if tensor.numel() and tensor.layout == sys.modules["torch"].strided and not tensor.data_ptr():
        raise TypeError(f"{name} has no memory of its own: it is being traced, or its storage was freed")


def _from_tensor(tensor: ArrayLike, name: str) -> NDArray[Any]:
    torch = sys.modules["torch"]
    if tensor.is_cuda:
        tensor = tensor.detach().cpu()
    if not tensor.is_cpu:
        raise TypeError(
            f"{name} is on {tensor.device}; Ridge takes arrays on the CPU, CUDA and HIP, so call .cpu()"
        )
    _refuse_missing_memory(tensor, name)
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32, torch.float64):
        tensor = tensor.float()  # numpy has no bfloat16 or float8.
    return np.asarray(tensor.numpy(force=True))


def elements_of(value: ArrayLike, name: str) -> NDArray[Any]:
    """On the host. Only what is prepared there, such as weights to quantize, is copied from a GPU."""
    if is_tensor(value):
        return _from_tensor(value, name)
    if is_cupy(value):
        return np.asarray(value.get())
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def as_array(value: ArrayLike, name: str) -> NDArray[Any]:
    if type(value) not in _PLAIN:
        check_meaning(value, name)
    return elements_of(value, name)


def check_output(value: ArrayLike, name: str) -> None:
    if not (is_tensor(value) or isinstance(value, np.ndarray) or is_on_gpu(value)):
        raise TypeError(f"{name} is a {type(value).__name__}; it must be a numpy array or a tensor")
    check_meaning(value, name)
    if is_tensor(value) and value.requires_grad:
        raise TypeError(f"{name} requires a gradient, and PyTorch would not know that it was written")
    if is_on_gpu(value) and is_tensor(value) and (value.is_neg() or value.is_conj()):
        raise TypeError(f"{name} is lazily negated or conjugated, so it cannot be written")
    if is_tensor(value) and (value.is_cpu or value.is_cuda):
        _refuse_missing_memory(value, name)


def as_output(value: ArrayLike, name: str) -> NDArray[Any]:
    """The value's own memory, never a copy."""
    check_output(value, name)
    return np.asarray(value.numpy() if is_tensor(value) else value)


def note_written(tensor: ArrayLike) -> None:
    """So that PyTorch refuses a gradient that needs the old contents, as it does after its own `out=`."""
    if is_tensor(tensor):
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    return np.require(array, dtype, ["C", "ALIGNED", "ENSUREARRAY"])


def lasting(array: NDArray[Any]) -> NDArray[Any]:
    """The array, or a copy if its memory is not numpy's own. PyTorch moves a tensor's storage in
    share_memory_ and resize_, and a mapped file can shrink."""
    owner: object = array
    while isinstance(owner, np.ndarray) and not owner.flags.owndata:
        owner = owner.base
    return array.view() if isinstance(owner, np.ndarray | bytes) else array.copy()


def as_reals(value: ArrayLike, name: str) -> NDArray[Any]:
    """In a type that the library has, and that loses nothing."""
    array = as_array(value, name)
    if array.dtype.kind in "biu" or array.dtype.char in "efd":
        return array
    if np.can_cast(array.dtype, np.float32):  # Such as the bfloat16 of ml_dtypes.
        return array.astype(np.float32)
    if array.dtype.char == "g":
        raise TypeError(f"{name} holds {array.dtype}, which is wider than Ridge's types; convert it first")
    raise TypeError(f"{name} holds {array.dtype}, where real numbers are needed")


def as_floats(value: ArrayLike, name: str) -> Floats:
    """Rounded, for an operator that works in float32."""
    array = as_array(value, name)
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise TypeError(f"{name} holds {array.dtype}, where real numbers are needed")
    try:
        with np.errstate(over="raise"):
            return contiguous(array, np.float32)
    except FloatingPointError:
        largest = abs(array[np.isfinite(array)]).max()
        raise ValueError(f"{name} has a value of size {largest:g}, which is infinite in float32") from None


def as_numbers(value: ArrayLike, name: str) -> NDArray[Any]:
    """In its own type, where kernels can read that."""
    array = as_array(value, name)
    if array.dtype.char == "g" and np.array_equal(array, array.astype(np.float64), equal_nan=True):
        return contiguous(array, np.float64)
    array = as_reals(array, name)
    return contiguous(array, np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("="))


def as_integers(value: ArrayLike, name: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
    array = as_array(value, name)
    # numpy makes an empty list float64.
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} holds {array.dtype}, where integers are needed")
    converted = contiguous(array, dtype)
    if not np.can_cast(array.dtype, dtype) and (changed := np.flatnonzero(converted != array)).size:
        raise ValueError(
            f"{name}[{changed[0]}] is {array.flat[changed[0]]}, which does not fit {converted.dtype}"
        )
    return converted
