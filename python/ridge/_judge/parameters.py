"""Moving parameters off their initial values, so that a bias of 0 or a scale of 1 cannot be left out."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import torch

from .instance import Instance

Inventory: TypeAlias = Mapping[str, tuple[int, int]]

_STEP = 0.25
_STATISTICS = ("running_mean", "running_var")


def _is_constant(tensor: torch.Tensor) -> bool:
    return bool(tensor.min() == tensor.max())


class Match(NamedTuple):
    moved: frozenset[str]
    """The reference's tensors that are moved for this candidate."""
    names: dict[str, str]
    """The candidate's name for each of those that it has."""
    unmatched: list[str]


class Parameters:
    """The reference's parameters, and the statistics of its norms. Other buffers may be masks or tables."""

    def __init__(self, reference: Instance, seed: int) -> None:
        self._seed = seed
        self._inventory = reference.inventory()
        self.initial = {
            name: tensor.detach()
            for name, tensor in reference.tensors().items()
            if isinstance(tensor, torch.nn.Parameter) or name.endswith(_STATISTICS)
        }
        self.trained = [name for name in self.initial if not name.endswith(_STATISTICS)]

    def moved(self, names: frozenset[str]) -> dict[str, torch.Tensor]:
        return {name: self._moved(name, number) for number, name in enumerate(self.initial) if name in names}

    def _moved(self, name: str, number: int) -> torch.Tensor:
        initial = self.initial[name].cpu()
        size = float(initial.abs().mean()) or 1
        generator = torch.Generator().manual_seed(self._seed + number)
        # From half a step to a whole one, so that a single number cannot stay where it was.
        steps = torch.rand(initial.shape, generator=generator).sub_(0.5)
        return steps.add_(steps.sign(), alpha=0.5).mul_(_STEP * size).add_(initial).to(initial.dtype)

    def match(self, candidate: Inventory) -> Match:
        """By name, and then by initial value. A namesake that starts elsewhere holds something else."""
        names = {name: name for name, value in self._inventory.items() if candidate.get(name) == value}
        spare = [name for name in candidate if name not in names]
        for name in [name for name in self._inventory if name not in names]:
            for other in [other for other in spare if candidate[other] == self._inventory[name]][:1]:
                names[name] = other
                spare.remove(other)
        unmatched = [name for name in self.trained if name not in names]
        # A spare tensor may be a parameter that was transposed, joined or scaled when the candidate was
        # built, and would not follow it. Then only the ones that start as a constant are moved.
        longest = max((candidate[name][0] for name in spare), default=0)
        moved = frozenset(
            name
            for name, tensor in self.initial.items()
            if tensor.numel() > longest or (name in names and _is_constant(tensor))
        )
        return Match(moved, {name: names[name] for name in moved if name in names}, unmatched)
