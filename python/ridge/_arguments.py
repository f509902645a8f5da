"""Arguments of benchmarked functions: arrays and tensors, to any depth in containers and records."""

import collections
import contextlib
import copy
import dataclasses
import itertools
import operator
import random
import sys
import types
import zlib
from collections.abc import Callable, Container, Hashable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import ArrayLike, is_tensor

Nested: TypeAlias = Any
"""An array, a tensor, any other value, or lists, tuples and dictionaries of them."""

_NUMBERS = frozenset({bool, int, float, complex})
_COMPARED_AT_ONCE = 1 << 18
_SAMPLED = 1 << 10
_VALUES = (int, float, complex, str, bytes, np.generic, range, frozenset, type(None))
_unknowns = itertools.count()


def is_array(value: object) -> bool:
    if is_tensor(value):
        return bool(value.layout == sys.modules["torch"].strided)  # type: ignore[attr-defined]
    return isinstance(value, np.ndarray) and not value.dtype.hasobject


def is_float(array: ArrayLike) -> bool:
    return bool(
        array.is_floating_point() or array.is_complex() if is_tensor(array) else array.dtype.kind in "fc"
    )


def _is_record(value: object) -> bool:
    return isinstance(value, types.SimpleNamespace) or dataclasses.is_dataclass(type(value))


def _parts_of(value: Nested) -> list[Any]:
    """Of an object that is no container or record, only the arrays that are its public attributes."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple | collections.deque):
        return list(value)
    if _is_record(value):
        if hasattr(value, "__dict__"):
            return [vars(value)]
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if is_array(value) or callable(value) or isinstance(value, types.ModuleType):
        return []
    return [
        part for name, part in getattr(value, "__dict__", {}).items() if name[0] != "_" and is_array(part)
    ]


def walk(value: object, seen: set[int] | None = None) -> Iterator[Any]:
    """The value and all that it holds, each once, leaving out plain numbers."""
    seen = set() if seen is None else seen
    if type(value) in _NUMBERS or id(value) in seen:
        return
    seen.add(id(value))
    yield value
    for part in _parts_of(value):
        yield from walk(part, seen)


def arrays_in(value: object) -> list[ArrayLike]:
    return [part for part in walk(value) if is_array(part)]


def map_arrays(change: Callable[[ArrayLike], Any], value: Nested) -> Nested:
    """New containers, with each array changed."""
    if type(value) in (list, tuple):
        return type(value)(map_arrays(change, part) for part in value)
    if type(value) is dict:
        return {key: map_arrays(change, part) for key, part in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_arrays(change, part) for part in value)
    if _is_record(value):
        value = copy.copy(value)
        for name in list(vars(value)) if hasattr(value, "__dict__") else value.__dataclass_fields__:
            object.__setattr__(value, name, map_arrays(change, getattr(value, name)))
        return value
    return change(value) if is_array(value) else value


def copy_of(array: ArrayLike) -> ArrayLike:
    if is_tensor(array):
        return array.detach().clone().requires_grad_(array.requires_grad)
    return array.copy(order="K")


def _assign(target: ArrayLike, source: ArrayLike) -> None:
    if is_tensor(target):
        with sys.modules["torch"].inference_mode(target.is_inference()):
            target.detach().copy_(source.detach())
    else:
        target[...] = source


def copy_over(target: Nested, source: Nested, shared: set[int]) -> Nested:
    """A copy of `source`, in the memory of `target` wherever that fits. `shared` objects are not copied."""
    if id(source) in shared:
        return source
    alike = type(target) is type(source) and id(target) not in shared
    if is_array(source):
        if not (alike and target.shape == source.shape and target.dtype == source.dtype):
            return copy_of(source)
        _assign(target, source)
        return target
    if type(source) is dict:
        target = target if alike else {}
        entries = {key: copy_over(target.get(key), part, shared) for key, part in source.items()}
        target.clear()
        target.update(entries)
        return target
    if type(source) not in (list, tuple):
        return source
    old = target if alike and len(target) == len(source) else [None] * len(source)
    parts = [copy_over(before, part, shared) for before, part in zip(old, source, strict=True)]
    if isinstance(source, tuple):
        return tuple(parts)
    old[:] = parts
    return old


def _bits_of(array: ArrayLike) -> NDArray[Any]:
    """Flat, and of a type in which NaN equals itself. Not a copy, if the array is contiguous on the host."""
    if is_tensor(array):
        flat = array.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1)
        array = flat.view(sys.modules["torch"].uint8).numpy() if len(flat) else np.empty(0, np.uint8)
    bits: NDArray[Any] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return bits.view(np.uint64) if bits.size % 8 == 0 else bits


def fingerprint(value: Nested, lasting: Container[int] = ()) -> Hashable:
    """Equal for arguments with the same contents. An object whose contents are not known is taken to be new,
    unless its id is among the `lasting` ones. Other ids say nothing, since they are used again."""
    if is_array(value):
        return tuple(value.shape), zlib.crc32(_bits_of(value).data)
    if isinstance(value, _VALUES):
        return hash(value)
    if isinstance(value, dict | list | tuple | collections.deque) or _is_record(value):
        keys = tuple(value) if isinstance(value, dict) else ()
        return hash((keys, *(fingerprint(part, lasting) for part in _parts_of(value))))
    return ("object", id(value)) if id(value) in lasting else ("unknown", next(_unknowns))


class Watch:
    """Something in an argument that a variant could change in place, and what it held at first."""

    def __init__(self, value: Nested, original: ArrayLike | None = None) -> None:
        self.value = value
        if is_array(value):
            self.original = copy_of(value) if original is None else original
            # Methods such as t_ and resize_ change a tensor's layout, and not its elements.
            self.view = value.detach() if is_tensor(value) else value.view()
        else:
            self.original = value.copy()

    @staticmethod
    def applies_to(value: object) -> bool:
        if isinstance(value, np.ndarray):
            return is_array(value) and value.flags.writeable
        return is_array(value) or isinstance(value, list | dict | set | bytearray)

    def _has_changed(self, thoroughly: bool) -> bool:
        now, before = self.value, self.original
        if isinstance(now, dict):
            return list(now) != list(before) or not all(map(operator.is_, now.values(), before.values()))
        if isinstance(now, list):
            return len(now) != len(before) or not all(map(operator.is_, now, before))
        if not is_array(now):
            return bool(now != before)
        if is_tensor(now) and not (now.is_set_to(self.view) or now.numel() == 0):
            return True
        if not thoroughly and not (
            now.is_cpu and now.is_contiguous() if is_tensor(now) else now.flags.c_contiguous
        ):
            return False
        now, before = _bits_of(now), _bits_of(before)
        if not thoroughly:
            step = len(now) // _SAMPLED + 1
            return not np.array_equal(now[::step], before[::step])
        pieces = (slice(at, at + _COMPARED_AT_ONCE) for at in range(0, len(now), _COMPARED_AT_ONCE))
        return not all(np.array_equal(now[piece], before[piece]) for piece in pieces)

    def mend(self, thoroughly: bool) -> bool:
        """Puts it back, and returns whether it had changed. A quick look samples a large array."""
        if not self._has_changed(thoroughly):
            return False
        if is_array(self.value):
            if is_tensor(self.value):
                self.value.data = self.view
            _assign(self.value, self.original)
        elif isinstance(self.value, list | bytearray):
            self.value[:] = self.original
        else:
            self.value.clear()
            self.value.update(self.original)
        return True


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators of Python, numpy and PyTorch, and puts them back afterwards."""
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch:
            gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(gpus))
            for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
                generator.manual_seed(seed)
        yield
