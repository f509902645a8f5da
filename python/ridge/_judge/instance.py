"""A task's or a candidate's model, built and called in the same way in every process."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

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

    def inventory(self) -> dict[str, tuple[int, int]]:
        """Each tensor's length and a digest of its elements, which a wider type leaves the same."""
        flat = {name: tensor.detach().reshape(-1) for name, tensor in self.tensors().items()}
        return {name: (len(x), zlib.crc32(x.cpu().float().contiguous().numpy())) for name, x in flat.items()}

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
            return tensors_of(self.model(*inputs))
