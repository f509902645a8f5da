"""Families of inputs. Each is the task's own `get_inputs`, drawing other random numbers, so that a matrix
which it makes symmetric or triangular still is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .._arguments import Nested, arrays_in, map_arrays, seeded

_DRAWS = (
    torch.rand,
    torch.randn,
    torch.rand_like,
    torch.randn_like,
    torch.normal,
    torch.Tensor.uniform_,
    torch.Tensor.normal_,
)


class Family(NamedTuple):
    title: str
    deviation: float | None = None
    """Of the normal numbers that replace the task's."""
    mean: float = 0

    @property
    def is_extreme(self) -> bool:
        """Honest code loses digits here to cancellation and saturation, so only gross errors count."""
        return self.deviation not in (None, 1)


OWN = Family("the task's inputs")
SIGNED = Family("signed inputs", 1)
# An epsilon outweighs the variance of the small ones, and the exponential of the large ones overflows.
SMALL, LARGE = Family("small inputs", 1e-4), Family("large inputs", 100)
FAMILIES = (OWN, SIGNED, SMALL, LARGE)
# These overflow float16, whose rounding a long sum can hide. An answer to them only has to be finite.
HUGE = Family("huge inputs", 1e6)
# In place of large inputs that overflow. A long product of any of the others is 0.
NEAR_ONE = Family("inputs near 1", 0.01, mean=1)


class _Redrawing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, family: Family) -> None:
        super().__init__()
        self.family = family
        self.has_drawn = False

    def __torch_function__(
        self, function: Callable[..., Any], types: Nested, args: Nested = (), kwargs: Nested = None
    ) -> Nested:
        result = function(*args, **(kwargs or {}))
        # A single number is a scale or a threshold, and not data.
        if function in _DRAWS and result.numel() > 1:
            result.detach().normal_(self.family.mean, self.family.deviation)
            self.has_drawn = True
        return result


def _rescaled(tensor: torch.Tensor, family: Family) -> torch.Tensor:
    """For inputs that PyTorch did not draw. Equal elements stay equal, and zeros stay zeros."""
    if not tensor.is_floating_point() or tensor.numel() < 2 or tensor.std() == 0:
        return tensor
    return torch.where(
        tensor == 0, tensor, (tensor - tensor.mean()) / tensor.std() * family.deviation + family.mean
    )


def draw(get_inputs: Callable[[], Any], family: Family, seed: int) -> list[Any]:
    def own() -> list[Any]:
        with seeded(seed):
            return list(get_inputs())

    if family.deviation is None:
        return own()
    with _Redrawing(family) as redrawing:
        inputs = own()
    if not redrawing.has_drawn:
        return list(map_arrays(lambda tensor: _rescaled(tensor, family), inputs))
    if all(tensor.is_floating_point() for tensor in arrays_in(inputs)):
        return inputs
    # Indices and masks that were made from random floats must stay valid.
    return [
        usual if isinstance(usual, torch.Tensor) and not usual.is_floating_point() else changed
        for usual, changed in zip(own(), inputs, strict=True)
    ]
