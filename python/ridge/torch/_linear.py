"""The module that holds a linear layer, and the one that stands for an activation fused into it."""

from typing import Any, Self, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from .. import _linear
from .._arrays import as_floats
from .._from_torch import current_weight
from .._linear import Activation, Compute, Storage, _Stored
from ._operators import is_traced, multiply, view_layer, view_of
from ._replacement import Anything, Replacement, State, inherit, is_nested, map_nested, needs_gradient

_ACTIVATIONS: dict[type, Activation] = {
    nn.ReLU: "relu",
    nn.GELU: "gelu",
    nn.SiLU: "silu",
    nn.Sigmoid: "sigmoid",
}
_is_autocast = torch.is_autocast_enabled


def activation_of(module: nn.Module) -> Activation | None:
    """None unless a layer can do all that the module does."""
    is_plain = not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
    return (
        _ACTIVATIONS.get(type(module))
        if is_plain and getattr(module, "approximate", "none") == "none"
        else None
    )


class _WithGradient(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """The gradient of x, as if the layer were the product with its dequantized weights."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, packed: Tensor, form: str, activation: str | None, dtype: torch.dtype) -> Tensor:
        return torch.ops.ridge.linear.default(form, packed, x, dtype)

    @staticmethod
    def setup_context(ctx: Anything, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.form, ctx.activation = inputs[2:4]

    @staticmethod
    def backward(ctx: Anything, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, packed = ctx.saved_tensors
        weight, bias = torch.ops.ridge.linear_parameters.default(ctx.form, packed)
        gradient = gradient.float()
        if ctx.activation:
            sums, aten = nn.functional.linear(x.float(), weight, bias), torch.ops.aten
            if ctx.activation == "relu":
                gradient = aten.threshold_backward(gradient, sums, 0)
            elif ctx.activation == "gelu":
                gradient = aten.gelu_backward(gradient, sums)
            elif ctx.activation == "silu":
                gradient = aten.silu_backward(gradient, sums)
            else:
                gradient = aten.sigmoid_backward(gradient, sums.sigmoid())
        return (gradient @ weight).to(x.dtype), None, None, None, None


def layer_in(state: State, activation: str | None) -> _linear.Linear:
    outputs, inputs, storage, compute, group = state["format"].tolist()
    form = _linear._Form(
        outputs, inputs, get_args(Storage)[storage], get_args(Compute)[compute], activation or "none", group
    )
    codes, scales = (state[key].detach().cpu().numpy() for key in ("codes", "scales"))
    bias = as_floats(state["bias"], "bias") if "bias" in state else None
    return _linear.Linear._of_stored(_Stored(form, codes, scales, bias), "cpu")


class Linear(Replacement):
    """Takes the place of a `torch.nn.Linear`. Its results have the type `dtype`, which `to` changes.

    >>> ridge.torch.Linear.from_torch(torch.nn.Linear(64, 8), "int4", "int8")(torch.ones(3, 64)).shape
    torch.Size([3, 8])
    """

    def __init__(self, layer: _linear.Linear, *, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self._layer = layer
        self._followers: list[FusedActivation] = []  # In a list, which keeps it from being a child.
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
        self._form, packed = view_layer(layer)
        self.register_buffer("packed", packed, persistent=False)
        self.out_features, self.in_features = layer.out_features, layer.in_features
        self._activation, self._has_bias = layer.activation, layer.bias is not None

    def _take_layer(self, layer: _linear.Linear) -> None:
        self._layer = layer
        self._make_views()

    def forward(self, input: Tensor) -> Tensor:
        dtype = self.dtype
        if _is_autocast("cpu") and dtype is not torch.float64:
            dtype = torch.get_autocast_dtype("cpu")
        if not (is_traced(input) or input.requires_grad or input.is_nested):
            return multiply(self._layer._handle, input, dtype)
        if is_nested(input):
            return map_nested(self.forward, input)
        if needs_gradient(input):
            return _WithGradient.apply(input, self.packed, self._form, self._activation, dtype)
        return torch.ops.ridge.linear.default(self._form, self.packed, input, dtype)

    def _unfuse(self) -> None:
        """A hook between the layer and its activation must see the sums."""
        if self._followers:
            stored = self._layer._stored()
            self._take_layer(
                _linear.Linear._of_stored(
                    stored._replace(form=stored.form._replace(activation="none")), "cpu"
                )
            )
            self._followers.pop()._leaders.clear()

    def register_forward_hook(self, *arguments: Anything, **options: Anything) -> RemovableHandle:
        self._unfuse()
        return super().register_forward_hook(*arguments, **options)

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
        keys = ["weight"] if "weight" in state and "codes" not in state else ["codes", "scales", "format"]
        return keys + ["bias"] * self._has_bias, []

    def _shape_in(self, state: State) -> tuple[int, ...]:
        return tuple(state["format"].tolist()[:2] if "codes" in state else state["weight"].shape)

    def _take_state(self, state: State) -> None:
        state = {key: state[key] for key in self._state_keys(state)[0]}
        if "codes" in state:
            self._take_layer(layer_in(state, self._activation))
            return
        own: Anything = self._layer
        self._take_layer(
            _linear.Linear(
                state["weight"], state.get("bias"), own.storage, own.compute, own.activation, own.group
            )
        )

    def extra_repr(self) -> str:
        settings = {
            name: getattr(self._layer, name) for name in ("storage", "compute", "activation", "group")
        }
        stated = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value)
        return f"{self.in_features}, {self.out_features}, {stated}"


class FusedActivation(nn.Module):  # type: ignore[misc, unused-ignore]
    """Keeps the place of an activation that the layer before it now does, and passes its input on.

    A hook on the layer's result, or on this module, parts the two again.
    """

    def __init__(self, layer: Linear, activation: nn.Module) -> None:
        super().__init__()
        self._leaders, self._originals = (
            [layer],
            [activation],
        )  # In lists, which keep them from being children.
        layer._followers.append(self)
        self.training = activation.training

    def forward(self, input: Tensor) -> Tensor:
        return input if self._leaders else self._originals[0](input)

    def _unfuse(self) -> None:
        if self._leaders:
            self._leaders[0]._unfuse()

    def register_forward_hook(self, *arguments: Anything, **options: Anything) -> RemovableHandle:
        self._unfuse()
        return super().register_forward_hook(*arguments, **options)

    def register_forward_pre_hook(self, *arguments: Anything, **options: Anything) -> RemovableHandle:
        self._unfuse()
        return super().register_forward_pre_hook(*arguments, **options)

    def extra_repr(self) -> str:
        return repr(self._originals[0])
