"""Matrix multiply, repeat, and the number of threads."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import ArrayLike, Floats, as_array, as_output


def set_threads(count: int) -> None:
    """Lets each later call use at most `count` threads; 0 restores the default.

    The default is the least of the physical cores, the affinity mask and the cgroup's quota. Calls made at
    once from several Python threads each have their own.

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
    a: ArrayLike, b: ArrayLike, out: ArrayLike = None, device: str = "cpu", variant: str | None = None
) -> Floats:
    """The product in float32, with numpy.matmul's rules for vectors and batches.

    Transposed and sliced float32 operands are read in place; other types are converted. `out` is float32,
    with contiguous rows. `variant` names a kernel other than the best, such as "avx2".

    >>> ridge.matmul(np.ones((5, 2, 3)), np.eye(4, 3).T).shape
    (5, 2, 4)
    """
    result = _core.matmul(a, b, out, device, variant)
    return _matmul_of_any_rank(a, b, out, device, variant) if result is None else result


def _matmul_of_any_rank(
    a: ArrayLike, b: ArrayLike, out: ArrayLike, device: str, variant: str | None
) -> Floats:
    a, b = as_array(a, "a"), as_array(b, "b")
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"a of shape {a.shape} cannot be multiplied by b of shape {b.shape}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = batch + a.shape[-2:-1] + b.shape[1:][-1:]

    def stacked(matrices: NDArray[Any]) -> NDArray[Any]:
        if matrices.ndim == 2:
            return matrices
        return np.broadcast_to(matrices, batch + matrices.shape[-2:]).reshape(
            math.prod(batch), *matrices.shape[-2:]
        )

    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    result = matmul(stacked(left), stacked(right), None, device, variant).reshape(shape)
    if out is None:
        return result
    target = as_output(out, "out")
    if target.shape != shape:
        raise ValueError(f"out has the shape {target.shape}, and the result has {shape}")
    np.copyto(target, result, casting="no")
    return cast(Floats, out)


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
    the last axis. `x` may have any strides and any type but `object`; `out` is contiguous.

    >>> ridge.repeat([1, 2], inner=2, outer=(2, 1))
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]])
    """
    return _core.repeat(x, inner, outer, out, device, variant)
