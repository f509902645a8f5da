"""Matrix multiply, repeat, and the number of threads."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrays import ArrayLike, as_array, as_output, is_on_gpu

_MAX_RANK = 8


def set_threads(count: int) -> None:
    """Lets each later call use at most `count` threads; 0 restores the default.

    The default is the least of the physical cores, the affinity mask, the cgroup's quota and OMP_NUM_THREADS.
    Calls made at once from several Python threads each have their own.

    >>> ridge.set_threads(2)
    >>> ridge.get_threads()
    2
    >>> ridge.set_threads(0)
    """
    _core.set_threads(count)


def get_threads() -> int:
    """The most threads that one call may use."""
    return _core.get_threads()


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    out: ArrayLike = None,
    device: str = "cpu",
    variant: str | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray[Any]:
    """The product, with numpy.matmul's rules for vectors and batches.

    Float64 gives float64, and narrower floats give float32. Integers give an exact int64, and are refused if
    a sum could reach 2^53. `dtype`, float32 or float64, converts the operands to that type instead, and so
    does a float32 `out`. Transposed, sliced and broadcast operands are read in place. `variant` names a
    kernel other than the best, such as "avx2".

    >>> ridge.matmul(np.ones((5, 2, 3)), np.eye(4, 3).T).shape
    (5, 2, 4)
    >>> ridge.matmul([[16777217]], [[1]])
    array([[16777217]])
    """
    if dtype is not None:
        dtype = _float_name(dtype)
        a, b = (x.astype(dtype) if getattr(x, "dtype", None) == np.longdouble else x for x in (a, b))
    try:
        return _core.matmul(a, b, out, device, variant, dtype)
    except ValueError:
        if max(getattr(a, "ndim", 0), getattr(b, "ndim", 0)) <= _MAX_RANK or any(map(is_on_gpu, (a, b, out))):
            raise
    return _matmul_of_high_rank(as_array(a, "a"), as_array(b, "b"), out, (device, variant, dtype))


def _float_name(dtype: DTypeLike) -> str:
    name = str(dtype).removeprefix("torch.") if str(dtype).startswith("torch.") else np.dtype(dtype).name
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype is {name}; it must be float32 or float64")
    return name


def _matmul_of_high_rank(
    a: NDArray[Any], b: NDArray[Any], out: ArrayLike, settings: tuple[str, str | None, str | None]
) -> NDArray[Any]:
    """A matrix at a time, for more axes than the library's views have."""
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"a of shape {a.shape} cannot be multiplied by b of shape {b.shape}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = batch + a.shape[-2:-1] + b.shape[1:][-1:]
    a, b = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    if out is None:
        kind = _core.matmul(np.empty(0, a.dtype), np.empty(0, b.dtype), None, *settings).dtype
        target = np.empty(shape, kind)
    elif (target := as_output(out, "out")).shape != shape:
        raise ValueError(f"out has the shape {target.shape}, and the result has {shape}")
    elif _may_overlap_itself(target):
        raise ValueError("out overlaps itself: some of its elements share memory")
    result = target if out is None else np.empty_like(target)
    for place in np.ndindex(batch):
        _core.matmul(a[place], b[place], result[place], *settings)
    if out is None:
        return result
    target[...] = result
    return cast(NDArray[Any], out)


def _may_overlap_itself(array: NDArray[Any]) -> bool:
    reach = array.itemsize
    for step, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and step < reach and array.size:
            return True
        reach += step * (length - 1)
    return False


def repeat(
    x: ArrayLike,
    inner: int | Sequence[int] | None = None,
    outer: int | Sequence[int] | None = None,
    out: ArrayLike = None,
    device: str = "cpu",
    variant: str | None = None,
) -> NDArray[Any]:
    """numpy.repeat by `inner` on each axis, then numpy.tile by `outer`, in one pass.

    The shortest of the shape and the counts are padded with ones on the left, so a single number applies to
    the last axis. `x` may have any strides and any type but `object`.

    >>> ridge.repeat([1, 2], inner=2, outer=(2, 1))
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]])
    """
    return _core.repeat(x, inner, outer, out, device, variant)
