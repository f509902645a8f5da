"""What Ridge's modules share: a type that follows the model's, a state of plain tensors, and a `weight`."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._from_torch import computes_weight
from .._gpu import device_name, find_compiler
from ._weight import READ_ONLY, ComputedWeight

State: TypeAlias = dict[str, Any]
Anything: TypeAlias = Any

Module = TypeVar("Module", bound=torch.nn.Module)

_HOOKS = [
    f"_forward_{name}"
    for name in ("hooks", "hooks_with_kwargs", "hooks_always_called", "pre_hooks", "pre_hooks_with_kwargs")
]
_DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


class Rounding(NamedTuple):
    """What converting a module did to its weight. The errors are absolute, and `size` is the weight's RMS."""

    bytes_before: int
    size: float
    rms_error: float
    largest_error: float


def follow(move: Callable[[Tensor], Tensor], module: torch.nn.Module) -> tuple[torch.dtype, torch.device]:
    """The type and the device that `Module.to`, or a sibling of it, would give the module's parameters."""
    moved = move(torch.empty(0, dtype=module.dtype, device=module.device))
    if not (moved.is_cpu or moved.is_cuda) or moved.dtype not in _DTYPES:
        raise RuntimeError(
            f"ridge.torch.{type(module).__name__} works in real numbers on the CPU or a GPU, "
            f"not {moved.dtype} on {moved.device}"
        )
    return moved.dtype, moved.device


def place_of(device: str) -> torch.device:
    """Where the tensors are that a table or a layer on one of Ridge's devices takes."""
    kind, _, number = device.partition(":")
    return torch.device("cuda", int(number or 0)) if kind in ("cuda", "hip") else torch.device("cpu")


def inherit(replacement: Module, original: torch.nn.Module) -> Module:
    """Gives it the original's forward hooks, mode and device, and the attributes that users have set."""
    for name in _HOOKS:
        hooks = getattr(original, name)
        # The same dictionary, where it can be, so that the hooks' handles still remove them.
        kept = OrderedDict((key, hook) for key, hook in hooks.items() if not computes_weight(hook))
        setattr(replacement, name, hooks if len(kept) == len(hooks) else kept)
    for name, value in vars(original).items():
        is_taken = (
            name in vars(replacement)
            or name in ("weight", "bias")
            or isinstance(getattr(type(replacement), name, None), property)
        )
        if not is_taken and name != "_compiled_call_impl":
            setattr(replacement, name, value)
    replacement.training = original.training
    holder = original if isinstance(original, Replacement) else next(original.parameters(recurse=False), None)
    if holder is not None and holder.device.type == "cuda":
        replacement.to(holder.device)
    return replacement


def needs_gradient(x: object) -> bool:
    return isinstance(x, Tensor) and (
        (x.requires_grad and torch.is_grad_enabled()) or forward_ad._current_level >= 0
    )


def is_nested(x: object) -> bool:
    return isinstance(x, Tensor) and x.is_nested


def map_nested(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x.layout == torch.jagged:
        return torch.nested.nested_tensor_from_jagged(function(x.values()), x.offsets(), x.lengths())
    return torch.nested.as_nested_tensor([function(part) for part in x.unbind()])


class Replacement(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A module whose weight is in a table or a layer of Ridge's.

    Its buffers only view that in host memory, for tracing, even when `to` has put a copy on a GPU. Its
    state is made by `_state`, and taken by `_take_state`.
    """

    dtype = torch.float32
    """Of its results."""
    rounding: Rounding | None = None

    @property
    def device(self) -> torch.device:
        raise NotImplementedError

    def _move(self, device: str) -> None:
        raise NotImplementedError

    @property
    def _shape(self) -> tuple[int, int]:
        raise NotImplementedError

    def _dequantize(self) -> Tensor:
        raise NotImplementedError

    def _make_views(self) -> None:
        raise NotImplementedError

    def _state(self) -> dict[str, Tensor]:
        raise NotImplementedError

    def _state_keys(self, state: State) -> tuple[list[str], list[str]]:
        """Which keys a state of this kind must have, and which it may."""
        raise NotImplementedError

    def _shape_in(self, state: State) -> tuple[int, ...]:
        raise NotImplementedError

    def _take_state(self, state: State) -> None:
        raise NotImplementedError

    @property
    def weight(self) -> Tensor:
        """The values that the module really uses. They cannot be written."""
        return self._read_only(self._shape, self._dequantize)

    def _read_only(self, shape: Sequence[int], compute: Callable[[], Tensor]) -> Tensor:
        is_traced = torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack()
        device = self.device

        def on_device() -> Tensor:
            return compute().to(device)

        return on_device() if is_traced else ComputedWeight(shape, self.dtype, device, on_device)

    def __setattr__(self, name: str, value: Anything) -> None:
        if name in ("weight", "bias"):
            raise RuntimeError(READ_ONLY)
        if name == "max_norm" and value is not None:
            raise RuntimeError("max_norm rescales rows during lookups, which Ridge does not")
        super().__setattr__(name, value)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        dtype, place = follow(fn, self)
        if place != self.device:
            find_compiler()
            self._move(device_name(place))
        self.dtype = dtype
        return self

    def __getstate__(self) -> State:
        return {**super().__getstate__(), "_buffers": {}}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        self._make_views()

    def _save_to_state_dict(self, destination: State, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + key: value for key, value in self._state().items()})

    def _load_from_state_dict(
        self, state_dict: State, prefix: str, metadata: State, strict: bool,
        missing: list[str], unexpected: list[str], errors: list[str],
    ) -> None:  # fmt: skip
        for hook in self._load_state_dict_pre_hooks.values():
            hook(state_dict, prefix, metadata, strict, missing, unexpected, errors)
        state = {
            key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)
        }
        needed, optional = self._state_keys(state)
        unexpected += [prefix + key for key in state if key not in needed + optional]
        if absent := [prefix + key for key in needed if key not in state]:
            missing += absent
            if not state or "format" in needed:  # A part of a float state is of use by itself.
                return
        try:
            if (shape := self._shape_in(state)) != self._shape:
                errors.append(
                    f"size mismatch for {prefix}weight: copying a param with shape {torch.Size(shape)} from "
                    f"checkpoint, the shape in current model is {torch.Size(self._shape)}."
                )
            else:
                self._take_state(state)
                if metadata.get("assign_to_params_buffers") and "weight" in needed and "weight" in state:
                    self.dtype = state["weight"].dtype
        except (ValueError, TypeError, IndexError) as error:
            errors.append(f"cannot load {prefix.removesuffix('.') or 'the state'}: {error}")
