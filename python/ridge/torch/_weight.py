"""The `weight` of a converted module. Models often ask only for its type, so it is dequantized when used."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map, tree_map_only

Anything: TypeAlias = Any

READ_ONLY = (
    "a converted module's weight cannot be written; use load_state_dict, or change it before converting"
)
_NEED_NO_VALUES = (
    "__get__",
    "__set__",
    "__len__",
    "size",
    "dim",
    "numel",
    "is_floating_point",
    "element_size",
)


class ComputedWeight(Tensor):  # type: ignore[misc, unused-ignore]
    """A write to it, or to a view of it, would change only a copy, and so is an error."""

    compute: Callable[[], Tensor]
    computed: Tensor | None = None

    def __new__(
        cls, shape: Sequence[int], dtype: torch.dtype, device: torch.device, compute: Callable[[], Tensor]
    ) -> Self:
        with torch.inference_mode(False):
            self: Self = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)
        self.compute = compute
        return self

    @classmethod
    def __torch_function__(
        cls,
        function: Anything,
        types: Anything,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Anything:
        if function == Tensor.data.__set__ and isinstance(args[0], cls):
            raise RuntimeError(READ_ONLY)
        if function.__name__ not in _NEED_NO_VALUES:
            return _call_with_values(function, args, kwargs or {})
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(
        cls,
        operator: Anything,
        types: Anything,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Anything:
        """Properties such as `data` and `T` come this way."""
        if operator is torch.ops.aten.detach.default:
            return cls(args[0].shape, args[0].dtype, args[0].device, args[0].compute)
        return _call_with_values(operator, args, kwargs or {})


def _call_with_values(function: Anything, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Anything:
    versions: dict[Tensor, int] = {}

    def values_of(weight: ComputedWeight) -> Tensor:
        if weight.computed is None:
            with torch.inference_mode(False):  # Or it would not count its versions.
                weight.computed = weight.compute()
        versions[weight.computed] = weight.computed._version
        return weight.computed

    def guard(result: object) -> object:
        if isinstance(result, np.ndarray):
            result.flags.writeable = False
        elif type(result) is Tensor and any(torch._C._is_alias_of(result, values) for values in versions):
            view: Tensor = result
            return ComputedWeight(view.shape, view.dtype, view.device, lambda: view)
        return result

    args, kwargs = tree_map_only(ComputedWeight, values_of, (args, kwargs))
    results = function(*args, **kwargs)
    if any(values._version != version for values, version in versions.items()):
        raise RuntimeError(READ_ONLY)
    return results if function is Tensor.tolist else tree_map(guard, results)
