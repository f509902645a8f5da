"""A task's memory and work, found on PyTorch's meta device, where tensors have shapes and no elements."""

import re
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from .._arguments import Nested, arrays_in, map_arrays
from .instance import cast
from .source import Sizes, Source

# The judge keeps several sets of inputs and answers, a process for each model, and a reference in float64.
_COPIES_OF_DATA = 8
_COPIES_OF_PARAMETERS = 5
# PyTorch counts only products and convolutions. These operators do at least one flop for each input.
_ONE_FLOP_AN_INPUT = re.compile("sum|mean|prod|max|min|var|std|norm|pool|loss")


class Footprint(NamedTuple):
    """In bytes, but for `flops`."""

    parameters: int
    inputs: int
    outputs: int
    activations: int
    """The most that a call has alive at once, with its outputs."""
    flops: float
    input_shapes: str
    init_inputs: str

    def need(self, all_copies: bool = True) -> int:
        """The memory that judging takes. Without `all_copies` the parameters count once."""
        copies = _COPIES_OF_PARAMETERS if all_copies else 1
        return copies * self.parameters + _COPIES_OF_DATA * (self.inputs + self.activations)


def _bytes_of(tensors: Iterable[torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def _stand_in(function: torch._ops.OpOverload, args: Nested) -> Nested:
    """For an operator whose result's shape or value depends on elements: the most that it can give."""
    aten = torch.ops.aten
    if function is aten._local_scalar_dense.default:
        return 0.0 if args[0].is_floating_point() else False if args[0].dtype == torch.bool else 1
    if function is aten.nonzero.default:
        return args[0].new_empty((args[0].numel(), args[0].dim()), dtype=torch.int64)
    if function is aten.masked_select.default:
        return args[0].new_empty(args[0].numel())
    return None


class _Meter(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.alive = self.peak = 0
        self.flops = 0.0

    def _release(self, size: int) -> None:
        self.alive -= size

    def __torch_dispatch__(
        self, function: torch._ops.OpOverload, types: Nested, args: Nested = (), kwargs: Nested = None
    ) -> Nested:
        args, kwargs = map_arrays(lambda tensor: tensor.to("meta"), (args, kwargs or {}))
        if (result := _stand_in(function, args)) is None:
            result = function(*args, **kwargs)
        if function.is_view:
            return result
        tensors = arrays_in(result)
        if formula := flop_registry.get(function.overloadpacket):
            self.flops += formula(*args, **kwargs, out_val=result)
        elif torch.Tag.pointwise in function.tags:
            self.flops += sum(tensor.numel() for tensor in tensors)
        elif _ONE_FLOP_AN_INPUT.search(function.overloadpacket.__name__):
            self.flops += max((tensor.numel() for tensor in arrays_in(args)), default=0)
        for tensor in () if function._schema.is_mutable else tensors:
            storage = tensor.untyped_storage()
            self.alive += storage.nbytes()
            weakref.finalize(storage, self._release, storage.nbytes())
        self.peak = max(self.peak, self.alive)
        return result


class Unmeasured(Exception):
    """The model's call does not run on the meta device. `footprint` has only its parameters and inputs."""

    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint


def measure(source: Source, sizes: Sizes, dtype: torch.dtype | None) -> Footprint:
    with torch.device("meta"), torch.no_grad():
        with _Meter():
            module = source.load(sizes)
            init_inputs = module.get_init_inputs()
            model = module.Model(*init_inputs)
            inputs = cast(list(module.get_inputs()), "meta", dtype)
        model = model.to(dtype) if dtype else model
        held = _bytes_of([*model.parameters(), *model.buffers()])
        given = _bytes_of(arrays_in(inputs))
        shapes = ", ".join("x".join(map(str, tensor.shape)) for tensor in arrays_in(inputs))
        found = Footprint(held, given, given, given, 0, shapes, repr(init_inputs))
        try:
            with _Meter() as meter:
                outputs = _bytes_of(arrays_in(model(*inputs)))
        except Exception as error:
            raise Unmeasured(found) from error
    return found._replace(outputs=outputs, activations=meter.peak, flops=meter.flops)
