"""Turning what callers pass into numpy arrays. The extension calls these for what it cannot use as is."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

ArrayLike: TypeAlias = Any
"""A numpy array, a PyTorch tensor, anything else with a buffer or DLPack, or nested lists."""

Floats: TypeAlias = NDArray[np.float32]


def is_tensor(value: object) -> bool:
    # There can be no tensor unless the caller has imported PyTorch.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _from_tensor(tensor: ArrayLike, name: str) -> NDArray[Any]:
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise TypeError(f"{name} is on {tensor.device}; Ridge takes arrays in host memory, so call .cpu()")
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32, torch.float64):
        tensor = tensor.float()  # numpy has no bfloat16 or float8.
    return np.asarray(tensor.numpy(force=True))


def as_array(value: ArrayLike, name: str) -> NDArray[Any]:
    if is_tensor(value):
        return _from_tensor(value, name)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def as_output(value: ArrayLike, name: str) -> NDArray[Any]:
    """The value's own memory, never a copy."""
    if is_tensor(value):
        return np.asarray(value.numpy())
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{name} is a {type(value).__name__}; it must be a numpy array or a tensor")
    return value


def contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    return np.require(array, dtype, ["C", "ALIGNED", "ENSUREARRAY"])


def as_floats(value: ArrayLike, name: str) -> Floats:
    array = as_array(value, name)
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise TypeError(f"{name} holds {array.dtype}, where real numbers are needed")
    return contiguous(array, np.float32)


def as_numbers(value: ArrayLike, name: str) -> NDArray[Any]:
    """In its own type, where kernels can read that."""
    array = as_array(value, name)
    if array.dtype.kind in "biu" or array.dtype.char == "d":
        return contiguous(array, array.dtype.newbyteorder("="))
    return as_floats(array, name)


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
