"""Running a reference in float64, to learn how large its own error is."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ._arguments import Nested, map_arrays
from ._arrays import ArrayLike, is_cupy, is_tensor

PRECISIONS = ("bfloat16", "float16", "float32", "float64")
"""From the least precise."""


def precision_of(array: ArrayLike) -> str:
    """Integers lose nothing, so they count as the most precise."""
    if is_tensor(array):
        if not (array.is_floating_point() or array.is_complex()):
            return "float64"
        epsilon = sys.modules["torch"].finfo(array.dtype).eps
    else:
        dtype = array.dtype if is_cupy(array) else np.asarray(array).dtype
        epsilon = np.finfo(dtype).eps if dtype.kind in "fc" else 0
    return PRECISIONS[sum(epsilon < bound for bound in (1e-3, 1e-6, 1e-15))]


def least_precision(arrays: list[ArrayLike]) -> str:
    return min(map(precision_of, arrays), key=PRECISIONS.index, default="float64")


def _widened(array: ArrayLike) -> ArrayLike:
    if is_tensor(array):
        return (
            array.cdouble() if array.is_complex() else array.double() if array.is_floating_point() else array
        )
    return array.astype(np.promote_types(array.dtype, np.float64)) if array.dtype.kind in "fc" else array


@contextlib.contextmanager
def _limits_of(library: ModuleType, precision: str) -> Iterator[None]:
    """A constant such as `finfo(x.dtype).eps` is part of the function, and not of its rounding."""
    finfo, narrow = library.finfo, getattr(library, precision, library.float32)
    vars(library)["finfo"] = lambda dtype=library.float64: finfo(
        narrow if dtype == library.float64 else dtype
    )
    try:
        yield
    finally:
        vars(library)["finfo"] = finfo


def _widening_mode(torch: ModuleType) -> contextlib.AbstractContextManager[None]:
    """Widens the operands of every PyTorch function, and so reaches weights that are no arguments."""
    narrow = (torch.float32, torch.float16, torch.bfloat16)
    casts = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)

    def widen(operand: Nested) -> Nested:
        return torch.float64 if any(operand is dtype for dtype in narrow) else map_arrays(_widened, operand)

    class Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc, name-defined]
        def __torch_function__(
            self, function: Callable[..., Any], types: Nested, args: Nested = (), kwargs: Nested = None
        ) -> Nested:
            name = getattr(function, "__name__", "")
            if function in casts:
                return args[0].double()
            if name in ("__get__", "__set__", "size", "dim"):
                return function(*args)
            # What is written in place must stay itself.
            writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
            operands = (*args[:writes], *map(widen, args[writes:]))
            named = {key: value if key == "out" else widen(value) for key, value in (kwargs or {}).items()}
            if name == "rms_norm" and len(operands) < 4 and named.get("eps") is None:
                named["eps"] = torch.finfo(torch.float32).eps  # Its default follows the type too.
            return function(*operands, **named)

    return Widening()


def call_in_float64(function: Callable[..., Any], arguments: tuple[Any, ...], precision: str) -> Nested:
    """`precision` is the one that the function usually has."""
    wide = map_arrays(_widened, arguments)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_limits_of(np, precision))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float64)
            stack.enter_context(_limits_of(torch, precision))
            stack.enter_context(_widening_mode(torch))
        return function(*wide)
