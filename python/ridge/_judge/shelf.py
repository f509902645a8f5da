"""Values that the judge puts in shared memory, for the models' processes to read."""

import ctypes
import itertools
import mmap
import os
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from .._arguments import Nested, Watch, arrays_in, map_arrays

_ALIGNMENT = 4096
_MFD_CLOEXEC = 1
_serials = itertools.count()


class Slot(NamedTuple):
    """Where a tensor is on a shelf."""

    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def tensor_in(self, memory: mmap.mmap) -> torch.Tensor:
        flat = torch.frombuffer(memory, dtype=torch.uint8)[self.offset :].view(self.dtype)
        return flat.as_strided(self.shape, self.strides)


def map_slots(change: Callable[[Slot], torch.Tensor], value: Nested) -> Nested:
    if isinstance(value, Slot):
        return change(value)
    if type(value) is dict:
        return {key: map_slots(change, part) for key, part in value.items()}
    return type(value)(map_slots(change, part) for part in value) if type(value) in (list, tuple) else value


class Shelf:
    """`layout` is the values with a Slot for each tensor, and `descriptor` is the memory's."""

    def __init__(self, values: Nested, is_watched: bool = True) -> None:
        self._slots: list[Slot] | None = None
        self._is_watched = is_watched
        self.put(values)

    def _allocate(self, size: int) -> None:
        # conda-forge's Python has no os.memfd_create.
        self.descriptor: int = ctypes.CDLL(None).memfd_create(b"inputs", _MFD_CLOEXEC)
        os.ftruncate(self.descriptor, size)
        self._memory = mmap.mmap(self.descriptor, size)
        weakref.finalize(self._memory, os.close, self.descriptor)
        self.place = next(_serials)

    def put(self, values: Nested) -> None:
        """Tensors of the same forms as the last ones take their addresses."""
        slots: dict[int, Slot] = {}
        size = 0
        for tensor in (tensors := arrays_in(values)):
            strides = torch.empty_like(tensor, device="meta").stride()
            slots[id(tensor)] = Slot(size, tensor.dtype, tuple(tensor.shape), strides)
            size += (tensor.numel() * tensor.element_size() // _ALIGNMENT + 1) * _ALIGNMENT
        if list(slots.values()) != self._slots:
            self._allocate(size or _ALIGNMENT)
        self._slots = list(slots.values())
        self.layout = map_arrays(lambda tensor: slots[id(tensor)], values)
        self.version = next(_serials)
        self._watches = []
        memory = np.frombuffer(self._memory, np.uint8)
        for tensor, slot in zip(tensors, self._slots, strict=True):
            slot.tensor_in(self._memory).copy_(tensor.detach())
            if self._is_watched:
                self._watches.append(Watch(memory[slot.offset :][: tensor.numel() * tensor.element_size()]))

    def mend(self, thoroughly: bool = True) -> list[int]:
        """Puts back the tensors that a model changed, and returns their numbers."""
        return [number for number, watch in enumerate(self._watches) if watch.mend(thoroughly)]
