"""The module that holds a linear layer."""

from typing import Self, get_args

import numpy as np
import torch
from torch import Tensor, nn

from .. import _linear
from .._arrays import as_floats
from .._from_torch import current_weight
from .._linear import Activation, Compute, Storage, _Stored
from ._gradients import ACTIVATIONS, Sums
from ._operators import is_traced, multiply, view_layer, view_of
from ._replacement import (
    Anything,
    Replacement,
    State,
    inherit,
    is_nested,
    map_nested,
    needs_gradient,
    place_of,
)

_is_autocast = torch.is_autocast_enabled


def layer_in(state: State, activation: str) -> _linear.Linear:
    outputs, inputs, storage, compute, group = state["format"].tolist()
    form = _linear._Form(
        outputs, inputs, get_args(Storage)[storage], get_args(Compute)[compute], activation, group
    )
    codes, scales = (state[key].detach().cpu().numpy() for key in ("codes", "scales"))
    bias = as_floats(state["bias"], "bias") if "bias" in state else None
    return _linear.Linear._of_stored(_Stored(form, codes, scales, bias), "cpu")


class Linear(Replacement):
    """Takes the place of a `torch.nn.Linear`. Its results have the type `dtype`, which `to` changes.

    >>> ridge.torch.Linear.from_torch(torch.nn.Linear(64, 8), "int4", "int8")(torch.ones(3, 64)).shape
    torch.Size([3, 8])
    """

    _device = "cpu"

    def __init__(self, layer: _linear.Linear, *, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self._device = layer.device if place_of(layer.device).type == "cuda" else "cpu"
        self._layer = layer if self._device == "cpu" else layer.to("cpu")
        self.dtype = dtype
        self._make_views()

    @classmethod
    def from_torch(
        cls,
        module: nn.Linear,
        storage: Storage = "float32",
        compute: Compute = "float32",
        activation: Activation | None = None,
        group: int | None = None,
    ) -> Self:
        """The settings are those of `ridge.Linear`."""
        if not isinstance(module, nn.Linear):
            raise TypeError(f"the module is a {type(module).__name__}; it must be a Linear")
        return cls._like(
            module, _linear.Linear(current_weight(module), module.bias, storage, compute, activation, group)
        )

    @classmethod
    def _like(cls, module: nn.Module, layer: _linear.Linear) -> Self:
        return inherit(cls(layer, dtype=module.weight.dtype), module)

    @property
    def layer(self) -> _linear.Linear:
        return self._layer

    def _make_views(self) -> None:
        layer = self._layer
        self._handle = (layer if self._device == "cpu" else layer.to(self._device))._handle
        self._form, packed = view_layer(layer, self._handle)
        self.register_buffer("packed", packed, persistent=False)
        self.out_features, self.in_features = layer.out_features, layer.in_features
        self._activation, self._has_bias = layer.activation or "none", layer.bias is not None
        self._view_id, self._place = id(packed), place_of(self._device)
        self._kind = self._place.type

    @property
    def device(self) -> torch.device:
        return self._place

    def _move(self, device: str) -> None:
        before, self._device = self._device, device
        try:
            self._make_views()
        except BaseException:
            self._device = before
            raise

    def __getstate__(self) -> State:
        return {**super().__getstate__(), "_handle": None}

    def _take_layer(self, layer: _linear.Linear) -> None:
        self._layer = layer
        self._make_views()

    def forward(self, input: Tensor) -> Tensor:
        return self._run(input, self._activation)

    def _run(self, x: Tensor, activation: str) -> Tensor:
        if not isinstance(x, Tensor | torch.fx.Proxy):
            raise TypeError(f"the input is a {type(x).__name__}; it must be a tensor")
        dtype = self.dtype
        if _is_autocast(self._kind) and dtype is not torch.float64:
            dtype = torch.get_autocast_dtype(self._kind)
        if not (
            is_traced(x) or needs_gradient(x) or x.is_nested or id(self._buffers["packed"]) != self._view_id
        ):
            return multiply(self._handle, x, activation, dtype)
        if is_nested(x):
            return map_nested(lambda part: self._run(part, activation), x)
        operators, views = torch.ops.ridge, (self._form, self.packed)
        if torch.compiler.is_compiling():
            is_inference = not (needs_gradient(x) or torch.compiler.is_exporting())
            return (operators.linear_for_inference if is_inference else operators.linear).default(
                *views, x, activation, dtype
            )
        if needs_gradient(x):
            return ACTIVATIONS[activation](Sums.apply(*views, x, "none", dtype))
        return operators.linear.default(*views, x, activation, dtype)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.out_features, self.in_features

    def _dequantize(self) -> Tensor:
        return torch.ops.ridge.linear_parameters.default(self._form, self.packed)[0].to(self.dtype)

    @property
    def bias(self) -> Tensor | None:
        """It cannot be written."""
        return self._read_only((self.out_features,), self._copy_bias) if self._has_bias else None

    def _copy_bias(self) -> Tensor:
        # The packed form starts with it.
        return self.packed[: 4 * self.out_features].view(torch.float32).to(self.dtype, copy=True)

    def _state(self) -> dict[str, Tensor]:
        form, codes, scales, bias = self._layer._stored()
        kinds = get_args(Storage).index(form.storage), get_args(Compute).index(form.compute)
        settings = np.array([form.outputs, form.inputs, *kinds, form.group], np.int64)
        state = {"codes": view_of(codes), "scales": view_of(scales), "format": view_of(settings)}
        return state if bias is None else {**state, "bias": view_of(bias.copy())}

    def _state_keys(self, state: State) -> tuple[list[str], list[str]]:
        keys = (
            ["weight"]
            if state and not {"codes", "scales", "format"} & set(state)
            else ["codes", "scales", "format"]
        )
        return keys + ["bias"] * self._has_bias, []

    def _shape_in(self, state: State) -> tuple[int, ...]:
        if "codes" in state:
            return tuple(state["format"].tolist()[:2])
        return tuple(state["weight"].shape) if "weight" in state else self._shape

    def _take_state(self, state: State) -> None:
        state = {key: state[key] for key in self._state_keys(state)[0] if key in state}
        own: Anything = self._layer
        if "weight" in state:
            bias = state.get("bias", own.bias)
            self._take_layer(
                _linear.Linear(state["weight"], bias, own.storage, own.compute, own.activation, own.group)
            )
        else:
            self._take_layer(layer_in(state if "codes" in state else self._state() | state, self._activation))

    def extra_repr(self) -> str:
        settings = {
            name: getattr(self._layer, name) for name in ("storage", "compute", "activation", "group")
        }
        stated = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value)
        return f"{self.in_features}, {self.out_features}, {stated}"
