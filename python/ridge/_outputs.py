"""What benchmarked functions return, and how it becomes the harness's outputs."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import ArrayLike, contiguous, elements_of, is_tensor
from ._harness import WrongAnswer, plain_types


def parts_of(result: object) -> tuple[Any, ...]:
    if isinstance(result, Mapping):
        return tuple(result[key] for key in sorted(result))
    # A subclass's own methods are not asked, since they could compute.
    return tuple(tuple.__iter__(result)) if isinstance(result, tuple) else (result,)


def on_host(part: ArrayLike) -> NDArray[Any]:
    if "numpy.ma" in sys.modules and isinstance(part, np.ma.MaskedArray):
        # What a mask hides is no part of the answer, but its places are.
        part = part.filled(np.nan if part.dtype.kind in "fc" else np.ma.default_fill_value(part))
    if not is_tensor(part):
        return elements_of(part, "a result")
    tensor_type = sys.modules["torch"].Tensor
    # A detached tensor has none of the attributes that could hide its methods.
    return elements_of((tensor_type.detach(part) if type(part) is tensor_type else part).cpu(), "a result")


def refuse_lazy(part: object) -> None:
    """Other lazy results are read within the timer. Searching a list there would take too long."""
    if type(part) is not list and type(part) is not tuple:
        return
    for kind in set(map(type, part)) - plain_types():
        if kind not in (list, tuple):
            raise WrongAnswer(
                f"it returned a list that holds a {kind.__name__}, which could do its work after the clock "
                "has stopped; return a tuple, or arrays"
            )
        for inner in part:
            refuse_lazy(inner)


class Form(NamedTuple):
    """One of the reference's results, without its values."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_wide: bool = False
    """Floats are compared as float64."""

    @property
    def compared_type(self) -> np.dtype[Any]:
        if self.dtype.kind in "biu":
            return self.dtype.newbyteorder("=")
        return np.dtype(np.float64 if self.is_wide or np.finfo(self.dtype).bits > 32 else np.float32)

    @property
    def length(self) -> int:
        return int(np.prod(self.shape)) * (2 if self.dtype.kind == "c" else 1)

    def flatten(self, array: NDArray[Any]) -> NDArray[Any]:
        kind = self.compared_type
        with np.errstate(all="ignore"):
            whole = contiguous(
                array, np.promote_types(kind, np.complex64) if self.dtype.kind == "c" else kind
            )
        return whole.reshape(-1).view(kind)

    def admit(self, part: object) -> NDArray[Any]:
        """A variant's result as the harness compares it, if its form is right."""
        refuse_lazy(part)
        array = on_host(part)
        if array.dtype.kind not in "biuf" + self.dtype.kind:
            nothing = array.shape == () and array.item() is None
            raise WrongAnswer(f"it returned {'None' if nothing else array.dtype}, not {self.dtype}")
        if array.shape != self.shape:
            raise WrongAnswer(f"it returned the shape {array.shape}, not {self.shape}")
        flat = self.flatten(array)
        if self.dtype.kind in "biu" and array.dtype != self.dtype:
            for place in np.flatnonzero(array.reshape(-1) != flat)[:1]:
                raise WrongAnswer(f"element {place} is {array.flat[place]}, which {self.dtype} cannot hold")
        return flat
