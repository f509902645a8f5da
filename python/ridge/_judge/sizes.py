"""Choosing a task's sizes: to fit in memory, and to make other shapes."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .footprint import Footprint, Unmeasured, measure
from .request import format_bytes
from .source import Size, Sizes, Source, is_size

# A batch says less about a kernel than other sizes do, so it is halved as if it were this much larger.
_BATCH_WEIGHT = 32
# Smaller numbers are kernel sizes, strides and groups more often than not.
_LEAST_HALVED = 16
_LEAST_GAIN = 0.98


def available_memory() -> int:
    found = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    return int(found[1]) << 10 if found else os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def _each(change: Callable[[int], int], value: Size) -> Size:
    return change(value) if isinstance(value, int) else type(value)(map(change, value))


def _numbers(value: Size) -> list[int]:
    return [value] if isinstance(value, int) else list(value)


def _is_batch(name: str | int) -> bool:
    return "batch" in str(name).lower()


def _weight(name: str | int, value: Size) -> int:
    return max(_numbers(value)) * (_BATCH_WEIGHT if _is_batch(name) else 1)


def _halving(name: str | int) -> Callable[[int], int]:
    """An odd size stays odd, since the task may be about ragged edges."""
    least = 4 if _is_batch(name) else _LEAST_HALVED
    return lambda size: size // 2 | size % 2 if size >= least else size


class Sizing:
    """`sizes` are those that differ from the file's, and `footprint` is the task's with them."""

    def __init__(self, source: Source, settings: Mapping[str, Size], dtype: torch.dtype | None) -> None:
        self._source, self._dtype = source, dtype
        with torch.device("meta"):
            self._module = source.load({})
        for name in ("Model", "get_inputs", "get_init_inputs"):
            if not hasattr(self._module, name):
                raise ValueError(f"it defines no {name}, so it is not a task")
        self._written = source.sizes(self._module)
        self._pinned: Sizes = {
            name: value for name, value in settings.items() if name in source.global_names()
        }
        self.sizes = dict(self._pinned)
        self.is_measured = True
        try:
            self.footprint = measure(source, self.sizes, dtype)
        except Unmeasured as error:
            self.footprint, self.is_measured = error.footprint, False

    def _try(self, sizes: Sizes) -> Footprint | None:
        """None if the task does not run with them."""
        try:
            return measure(self._source, sizes, self._dtype)
        except Unmeasured as error:
            return None if self.is_measured else error.footprint
        except Exception:
            return None

    def _free(self, sizes: Sizes) -> Sizes:
        return {
            name: sizes.get(name, value) for name, value in self._written.items() if name not in self._pinned
        }

    def _changes(self, sizes: Sizes, name: str | int, change: Callable[[int], int]) -> list[Sizes]:
        """One size alone, and then along with its equals, with which it may have to agree."""
        free = self._free(sizes)
        numbers = _numbers(free[name])
        together = {
            other: changed
            for other, value in free.items()
            if (changed := _each(lambda size: change(size) if size in numbers else size, value)) != value
        }
        if name not in together:
            return []
        return [sizes | {name: together[name]}, *([sizes | together] if len(together) > 1 else [])]

    def _shrunk(self, limit: int, all_copies: bool) -> tuple[Sizes, Footprint]:
        """Halves the largest size that helps, again and again, until the task fits or no size helps."""
        sizes, footprint = self.sizes, self.footprint
        useless: set[str | int] = set()
        has_moved = False
        while footprint.need(all_copies) > limit:
            free = {name: value for name, value in self._free(sizes).items() if name not in useless}
            if not free and not has_moved:
                break
            if not free:  # What made no difference before may now.
                useless, has_moved = set(), False
                continue
            name = max(free, key=lambda name: _weight(name, free[name]))
            useless.add(name)
            for changed in self._changes(sizes, name, _halving(name)):
                smaller = self._try(changed)
                if smaller and smaller.need(all_copies) < _LEAST_GAIN * footprint.need(all_copies):
                    sizes, footprint, has_moved = changed, smaller, True
                    useless.remove(name)
                    break
        return sizes, footprint

    def fit(self, limit: int | None) -> None:
        """If the judge's copies cannot be made to fit, the task itself still must. Otherwise no classic
        network, whose layers are fixed, would fit in a gigabyte."""
        if limit is not None:
            sizes, footprint = self._shrunk(limit, all_copies=True)
            if footprint.need() > limit:
                sizes, footprint = self._shrunk(limit, all_copies=False)
            if (own := footprint.parameters + footprint.inputs + footprint.activations) > limit:
                raise ValueError(
                    f"it does not fit in {format_bytes(limit)}: at its smallest, one call needs "
                    f"{format_bytes(own)}, so raise --fit"
                )
            self.sizes, self.footprint = sizes, footprint
        if self.footprint.need() > (available := available_memory()):
            raise ValueError(
                f"judging it takes about {format_bytes(self.footprint.need())} of memory, and "
                f"{format_bytes(available)} is available; shrink its sizes with --fit, such as --fit 1GB"
            )

    def changed_variables(self, module: ModuleType) -> dict[str, tuple[Any, Any]]:
        """Their values as written, and in this resized module. Derived ones are among them."""
        before, after = vars(self._module), vars(module)
        names = [name for name in self._source.global_names() if name in before]
        return {
            name: (before[name], after[name])
            for name in names
            if name in self._pinned or (is_size(before[name]) and before[name] != after[name])
        }

    def other_shapes(self) -> list[tuple[Sizes, str]]:
        """Sizes that change the inputs' shapes and leave the model alone, each with those shapes."""
        found = []
        for change in (lambda size: size * 2 // 3 | 1, lambda size: size + (size > 1)):
            sizes, shapes = self.sizes, self.footprint.input_shapes
            for name, value in self._free(self.sizes).items():
                for changed in self._changes(sizes, name, change) if self._free(sizes)[name] == value else ():
                    other = self._try(changed)
                    if other and other.input_shapes != shapes and self._has_same_model(other):
                        sizes, shapes = changed, other.input_shapes
                        break
            found += [(sizes, shapes)] if sizes != self.sizes else []
        return found

    def _has_same_model(self, other: Footprint) -> bool:
        return (other.init_inputs, other.parameters) == (
            self.footprint.init_inputs,
            self.footprint.parameters,
        )
