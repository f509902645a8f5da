"""A task's or a candidate's model, built and called in the same way in every process."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from .._arguments import Nested, map_arrays, seeded
from .._harness import WrongAnswer


def cast(values: Nested, device: str, dtype: torch.dtype | None) -> Nested:
    return map_arrays(lambda tensor: tensor.to(device, dtype if tensor.is_floating_point() else None), values)


def tensors_of(result: object) -> list[torch.Tensor]:
    """A model's results, in order. Anything but a plain tensor could do its work when it is read."""
    if type(result) in (torch.Tensor, torch.nn.Parameter):
        return [result]
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, tuple | list):
        return [tensor for part in result if part is not None for tensor in tensors_of(part)]
    if type(result) in (bool, int, float):
        return [torch.tensor(result)]
    kind = "None" if result is None else f"a {type(result).__name__}"
    raise WrongAnswer(f"it returned {kind}, where a plain torch.Tensor is needed")


class Summary(NamedTuple):
    """A tensor, as far as matching it needs. A wider type leaves it the same."""

    length: int
    digest: int
    unordered_digest: int
    constant: float | None
    """The value of every element, if they have one."""

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Summary":
        flat = tensor.detach().reshape(-1).cpu().float().contiguous().numpy()
        constant = float(flat[0]) if flat.min() == flat.max() else None
        return cls(len(flat), zlib.crc32(flat), int(flat.view(np.uint32).sum(dtype=np.uint64)), constant)


class Instance:
    def __init__(
        self,
        build: Callable[..., Any],
        init_inputs: Nested,
        seed: int,
        device: str,
        dtype: torch.dtype | None,
    ) -> None:
        with seeded(seed), torch.no_grad():
            self.model = build(*init_inputs)
        self.model = self.model.to(device, dtype)
        self.returns_one_tensor = False
        self._note_state()

    def _held(self) -> Iterator[tuple[str, Any, str, torch.Tensor]]:
        """Parameters, buffers and plain attributes: each one's full name, module, own name and value."""
        for prefix, module in self.model.named_modules():
            for name, value in (module._parameters | module._buffers | vars(module)).items():
                if isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value):
                    yield f"{prefix}.{name}".lstrip("."), module, name, value

    def tensors(self) -> dict[str, torch.Tensor]:
        """Those of floats, each once."""
        unique: dict[int, tuple[str, torch.Tensor]] = {}
        for name, _, _, tensor in self._held():
            if tensor.is_floating_point() and tensor.layout == torch.strided and tensor.numel():
                unique.setdefault(id(tensor), (name, tensor))
        return dict(unique.values())

    def inventory(self) -> dict[str, Summary]:
        return {name: Summary.of(tensor) for name, tensor in self.tensors().items()}

    def assign(self, values: Mapping[str, torch.Tensor]) -> None:
        tensors = self.tensors()
        with torch.no_grad():
            for name, value in values.items():
                tensors[name].copy_(value.reshape(tensors[name].shape))
        self._note_state()

    def _note_state(self) -> None:
        self._state = [
            (module, name, tensor, tensor.detach().clone())
            for _, module, name, tensor in self._held()
            if not isinstance(tensor, torch.nn.Parameter)
        ]

    def reset(self) -> None:
        """Undoes what calls have done to buffers and attributes, such as a hidden state."""
        with torch.no_grad():
            for module, name, tensor, value in self._state:
                setattr(module, name, tensor if torch.equal(tensor, value) else tensor.copy_(value))

    def __call__(self, inputs: list[Any]) -> list[torch.Tensor]:
        with torch.no_grad():
            result = self.model(*inputs)
        self.returns_one_tensor = isinstance(result, torch.Tensor)
        return tensors_of(result)
