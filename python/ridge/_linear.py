"""Linear layers."""

import operator
import os
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import ArrayLike, FilePath, Floats, as_floats, contiguous
from ._floats import FloatType

Storage: TypeAlias = Literal["float32", "float16", "bfloat16", "int8", "int4"]
Compute: TypeAlias = Literal["float32", "int8"]
Activation: TypeAlias = Literal["relu", "gelu", "silu", "sigmoid"]


class _Form(NamedTuple):
    """The settings of ridge_linear_options."""

    outputs: int
    inputs: int
    storage: str
    compute: str
    activation: str
    group: int


class _Stored(NamedTuple):
    """All of a layer, in the form that is alike on every processor."""

    form: _Form
    codes: NDArray[np.uint8]
    scales: NDArray[np.uint8]
    bias: Floats | None


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}; it must be a string")
    return value


class Linear:
    """y = activation(x W' + bias), with W rounded to `storage` and packed once.

    `weight` is outputs by inputs, as in `torch.nn.Linear`. int8 has a scale for each output, and int4 one for
    each `group` of inputs: a multiple of 32, which is the default. With those two, `compute="int8"` also
    quantizes each row of x as it comes, which is up to four times as fast. Any number of threads may call a
    layer at once.

    >>> layer = ridge.Linear([[1, 2], [3, -4]], bias=[0, 1], storage="float16", activation="relu")
    >>> layer([[1, 1], [2, 0]])
    array([[3., 0.],
           [2., 7.]], dtype=float32)
    """

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike = None,
        storage: Storage = "float32",
        compute: Compute = "float32",
        activation: Activation | None = None,
        group: int | None = None,
        *,
        device: str = "cpu",
        variant: str | None = None,
    ) -> None:
        weight = as_floats(weight, "weight")
        if weight.ndim != 2:
            raise ValueError(f"weight has the shape {weight.shape}; it must be outputs by inputs")
        bias = None if bias is None else as_floats(bias, "bias")
        if bias is not None and bias.shape != weight.shape[:1]:
            raise ValueError(f"there are {len(weight)} outputs, but bias has the shape {bias.shape}")
        if group is not None and operator.index(group) < 1:
            raise ValueError(f"group is {group}; it must be a multiple of 32")
        names = _text(storage, "storage"), _text(compute, "compute")
        fused = "none" if activation is None else _text(activation, "activation")
        form = _Form(len(weight), weight.shape[1], *names, fused, group or 0)
        self._adopt(_core.create_layer(form, weight, None, None, bias, device, variant), device)

    def _adopt(self, handle: "_core._Layer", device: str) -> None:
        self._handle = handle
        self._device = device
        form, self._variant, self._bias, self._code_bytes, self._scale_bytes = _core.describe_layer(handle)
        self._form = _Form(*form)

    @classmethod
    def _of_handle(cls, handle: "_core._Layer", device: str) -> "Linear":
        layer = cls.__new__(cls)
        layer._adopt(handle, device)
        return layer

    @classmethod
    def _of_stored(cls, stored: _Stored, device: str, variant: str | None = None) -> "Linear":
        codes, scales = contiguous(stored.codes, np.uint8), contiguous(stored.scales, np.uint8)
        bias = None if stored.bias is None else contiguous(stored.bias, np.float32)
        return cls._of_handle(
            _core.create_layer(stored.form, None, codes, scales, bias, device, variant), device
        )

    def _stored(self) -> _Stored:
        codes, scales = np.empty(self._code_bytes, np.uint8), np.empty(self._scale_bytes, np.uint8)
        _core.read_layer(self._handle, None, codes, scales)
        return _Stored(self._form, codes, scales, self._bias)

    def __call__(self, x: ArrayLike, out: ArrayLike = None, *, dtype: FloatType = None) -> ArrayLike:
        """The last axis of `x` is the inputs. The result has the type of `dtype`, of `out`, or else of `x`.

        That is float32, float16 or bfloat16; other numbers are rounded to float32 first. numpy has no
        bfloat16, so such a result is a PyTorch tensor, or an array of ml_dtypes' type.

        >>> ridge.Linear(np.eye(3, 4))(np.ones((5, 2, 4), np.float16)).shape
        (5, 2, 3)
        """
        return _core.linear(self._handle, x, out, dtype, None, None)

    def dequantize(self) -> Floats:
        """The weights that the layer really uses.

        >>> ridge.Linear([[-8, 0.9, 3.2]], storage="int4").dequantize()
        array([[-8.,  1.,  3.]], dtype=float32)
        """
        weight = np.empty((self.out_features, self.in_features), np.float32)
        _core.read_layer(self._handle, weight, None, None)
        return weight

    def to(self, device: str, *, variant: str | None = None) -> "Linear":
        """The same layer, packed for a device that `ridge devices` lists."""
        return self._of_stored(self._stored(), device, variant)

    def save(self, path: FilePath, name: str = "weight") -> None:
        """Writes a table file with this one layer, for `ridge.load_tables`. It opens on any processor."""
        _core.save_tables(os.fsencode(path), (name,), (self._handle,))

    @property
    def in_features(self) -> int:
        return self._form.inputs

    @property
    def out_features(self) -> int:
        return self._form.outputs

    @property
    def bias(self) -> Floats | None:
        return self._bias

    @property
    def storage(self) -> str:
        return self._form.storage

    @property
    def compute(self) -> str:
        return self._form.compute

    @property
    def activation(self) -> str | None:
        return None if self._form.activation == "none" else self._form.activation

    @property
    def group(self) -> int | None:
        return self._form.group or None

    @property
    def device(self) -> str:
        return self._device

    @property
    def variant(self) -> str:
        """The kernels that it is packed for, such as "avx2"."""
        return self._variant

    @property
    def nbytes(self) -> int:
        """The size of the weights, their scales and the bias."""
        return self._code_bytes + self._scale_bytes + (0 if self._bias is None else self._bias.nbytes)

    def __repr__(self) -> str:
        settings = {name: getattr(self, name) for name in ("storage", "compute", "activation", "group")}
        stated = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value)
        return f"Linear({self.out_features} x {self.in_features}, {stated})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of_stored, (self._stored(), self._device)
