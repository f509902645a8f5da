"""Moving parameters off their initial values, so that a bias of 0 or a scale of 1 cannot be left out."""

from collections.abc import Container, Mapping
from typing import NamedTuple, TypeAlias

import torch

from .instance import Instance, Summary

Inventory: TypeAlias = Mapping[str, Summary]

_STEP = 0.25
_STATISTICS = ("running_mean", "running_var")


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
        hidden = {name for other in spare for name in self._could_be_in(candidate[other], names)}
        moved = frozenset(self.initial.keys() - hidden)
        return Match(moved, {name: names[name] for name in moved if name in names}, unmatched)

    def _could_be_in(self, spare: Summary, matched: Container[str]) -> list[str]:
        """A tensor that matches nothing may have been made from parameters, and would not follow them."""
        own = {name: self._inventory[name] for name in self.initial}
        # A matched constant is taken to be used, or a scale of 1 could be declared and then left out.
        own = {name: each for name, each in own.items() if each.constant is None or name not in matched}
        if spare.constant is not None:
            return [
                name
                for name, each in own.items()
                if each.constant is not None
                and (each.constant == spare.constant or each.length == spare.length)
            ]
        reordered = [name for name, each in own.items() if each.unordered_digest == spare.unordered_digest]
        return reordered or [name for name, each in own.items() if each.length <= spare.length]
