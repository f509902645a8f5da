"""Float32, float16 and bfloat16, for operators that read and write all three.

numpy has no bfloat16. PyTorch has one, and so has the package ml_dtypes. The extension gets either as uint16.
"""

import importlib
import importlib.util
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _gpu
from ._arrays import ArrayLike, as_array, as_floats, as_output, check_output, contiguous, is_on_gpu, is_tensor

FloatType: TypeAlias = Any
"""float32, float16 or bfloat16: its name, or numpy's or PyTorch's type."""


def _name_of(dtype: FloatType) -> str:
    spelled = str(dtype)
    if spelled == "bfloat16" or spelled.startswith("torch."):
        return spelled.removeprefix("torch.")
    return str(np.dtype(dtype).name)


def float_name(dtype: FloatType) -> str:
    if (name := _name_of(dtype)) not in ("float32", "float16", "bfloat16"):
        raise ValueError(f"dtype is {name}; it must be float32, float16 or bfloat16")
    return name


def _is_bfloat16_tensor(value: ArrayLike) -> bool:
    return is_tensor(value) and value.dtype == sys.modules["torch"].bfloat16


def as_float_bits(value: ArrayLike, name: str) -> NDArray[Any]:
    """A narrow float stays as it is. Any other number is rounded to float32."""
    if _is_bfloat16_tensor(value):
        bits = value.detach().resolve_neg().view(sys.modules["torch"].int16)
        return as_array(bits, name).view(np.uint16)
    array = as_array(value, name)
    if array.dtype.name == "bfloat16":
        return contiguous(array, array.dtype).view(np.uint16)
    return contiguous(array, np.float16) if array.dtype.name == "float16" else as_floats(array, name)


def as_output_bits(out: ArrayLike) -> NDArray[Any]:
    if _is_bfloat16_tensor(out):
        check_output(out, "out")
        return as_output(out.view(sys.modules["torch"].int16), "out").view(np.uint16)
    array = as_output(out, "out")
    if array.dtype.name not in ("float32", "float16", "bfloat16") or not array.dtype.isnative:
        raise TypeError(f"out holds {array.dtype}, and the result is float32, float16 or bfloat16")
    return array.view(np.uint16) if array.dtype.name == "bfloat16" else array


def new_bfloat16(shape: tuple[int, ...], dtype: FloatType, source: ArrayLike) -> ArrayLike:
    """From the library that the type or the input belongs to, or else from one that is installed."""
    wants_tensor = str(dtype).startswith("torch.") or (is_tensor(source) and isinstance(dtype, str | None))
    if not wants_tensor and importlib.util.find_spec("ml_dtypes"):
        return np.empty(shape, importlib.import_module("ml_dtypes").bfloat16)
    if not importlib.util.find_spec("torch"):
        raise TypeError("numpy has no bfloat16; install PyTorch or ml_dtypes for a result of that type")
    torch = importlib.import_module("torch")
    return torch.empty(shape, dtype=torch.bfloat16, device="cpu")


def new_floats(shape: tuple[int, ...], dtype: FloatType, source: ArrayLike) -> ArrayLike:
    name = "float32" if dtype is None else float_name(dtype)
    if is_on_gpu(source):
        return _gpu.empty(_gpu.site_of(source), shape, name)
    return new_bfloat16(shape, dtype, source) if name == "bfloat16" else np.empty(shape, name)
