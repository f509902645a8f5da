"""Kernels written as JavaScript functions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import ArrayLike, as_numbers, is_on_gpu, lasting

Size: TypeAlias = int | Sequence[int]
Result: TypeAlias = Any
"""An array or, from a kernel that returns an object, a dictionary of arrays."""

_PRECISIONS = {"auto": None, "f32": "float32", "f64": "float64"}


def _on_host(value: ArrayLike) -> ArrayLike:
    return as_numbers(value, "an argument") if is_on_gpu(value) else value


class Kernel:
    """What `ridge.kernel` returns. Any number of threads may call one at once."""

    def __init__(
        self,
        source: str,
        options: tuple[Any, ...],
        constants: dict[str, ArrayLike],
        output: Size | None,
        device: str,
        variant: str | None,
    ) -> None:
        self._handle = _core.create_kernel(source, options)
        self._source, self._options, self._constants = source, options, constants
        self._output, self._device, self._variant = output, device, variant

    def __call__(
        self, *arguments: ArrayLike, output: Size | None = None, seed: int | None = None, out: Result = None
    ) -> Result:
        """Runs the kernel on numbers, booleans and arrays of 1 to 4 dimensions.

        The first call with each combination of types and shapes compiles it. `output` replaces the kernel's
        own for this call. Without a `seed`, Math.random differs from call to call. `out` is where to write.
        """
        output = self._output if output is None else output
        return _core.run_kernel(
            self._handle, arguments, self._constants, output, self._variant, seed, out, self._device
        )

    def emit(self, target: str, *arguments: ArrayLike, output: Size | None = None) -> str:
        """The code of such a call, for a target of `ridge emit`.

        >>> listing = ridge.kernel("function (x) { return 2 * x }", output=8).emit("ir", 1.5)
        """
        output = self._output if output is None else output
        constants = {name: _on_host(value) for name, value in self._constants.items()}
        return _core.emit_kernel(
            self._handle, tuple(map(_on_host, arguments)), constants, output, self._variant, target
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            self._source,
            self._options,
            self._constants,
            self._output,
            self._device,
            self._variant,
        )


def kernel(
    source: str | os.PathLike[str],
    output: Size | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    device: str = "cpu",
    *,
    dtype: DTypeLike = np.float32,
    precision: Literal["auto", "f32", "f64"] = "auto",
    fast_math: bool = False,
    checked: bool = False,
    max_iterations: int = 1 << 24,
    variant: str | None = None,
) -> Kernel:
    """Makes a callable from a gpu.js-style function that gives one cell of an array.

    `source` is the text, or a `pathlib.Path` to it. `output` is the number of cells along x, y and z, so
    (x, y) gives an array of shape (y, x). `constants` are the numbers and arrays of `this.constants`. The
    other options are those of `ridge run`.

    >>> add = ridge.kernel("function (a, n) { return a[this.thread.x] + n * this.thread.y }", output=(3, 2))
    >>> add([1, 2, 3], 10)
    array([[ 1.,  2.,  3.],
           [11., 12., 13.]], dtype=float32)
    """
    name = "kernel"
    if not isinstance(source, str):
        name, source = Path(source).name, Path(source).read_text(encoding="utf-8")
    elif source.endswith((".js", ".mjs")) and os.path.isfile(source):
        raise ValueError(f"a string is a kernel's text; for the file, pass pathlib.Path({source!r})")
    if precision not in _PRECISIONS:
        raise ValueError(f"precision is {precision!r}; it must be 'auto', 'f32' or 'f64'")
    options = (name, np.dtype(dtype).name, _PRECISIONS[precision], max_iterations, fast_math, checked)
    values = {
        key: value
        if isinstance(value, int | float) or is_on_gpu(value)
        else lasting(as_numbers(value, f"the constant {key}"))
        for key, value in (constants or {}).items()
    }
    return Kernel(source, options, values, output, device, variant)
