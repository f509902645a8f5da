"""The sets of arguments of a `ridge.bench`: making them, keeping them unchanged, and renewing the last."""

import inspect
import itertools
import random
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ._arguments import Watch, arrays_in, copy_over, fingerprint, is_float, map_arrays, seeded, walk
from ._harness import Arguments, Unavailable, describe

# Seeds stay small enough for a function that does arithmetic with its seed.
_SEEDS = range(1 << 10, 1 << 20)


def takes_seed(function: Callable[..., Any]) -> bool:
    try:
        first = next(iter(inspect.signature(function).parameters.values()), None)
    except ValueError:  # Functions written in C may have no signature.
        return False
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.default is first.empty or first.name == "seed"


def _as_tuple(arguments: object) -> Arguments:
    return arguments if isinstance(arguments, tuple) else (arguments,)


def _shapes_of(arguments: Arguments) -> Hashable:
    return tuple(tuple(array.shape) for array in arrays_in(arguments))


class InputSets:
    def __init__(self, inputs: Callable[..., Any] | list[Any], count: int, seed: int | None) -> None:
        """Without a seed, the function is given the sets' numbers, and no other."""
        if not callable(inputs) and not isinstance(inputs, list):
            raise TypeError(
                "inputs must be a function that makes the arguments, or a list of two or more sets of them"
            )
        count = count if callable(inputs) else len(inputs)
        if not 2 <= count <= 64:
            raise ValueError(f"there are {count} sets of inputs; there must be from 2 to 64")
        self._seeds = itertools.count(random.Random(seed).choice(_SEEDS))
        self._function = inputs if callable(inputs) and seed is not None else None
        self._why_fixed = (
            "inputs is of use only with the seeds 0, 1 and so on"
            if callable(inputs)
            else "only a fixed list of them was given"
        )
        seeds = range(count) if seed is None else itertools.islice(self._seeds, count)
        self.sets = (
            [self._make(inputs, each) for each in seeds] if callable(inputs) else list(map(_as_tuple, inputs))
        )
        """What variants are called with."""
        self.given = list(self.sets)
        """The same contents, as they came from the user."""
        self._known: dict[int, Watch] = {}
        self._watches = [self._watch(arguments, {}) for arguments in self.sets]
        self._seen: set[Hashable] = set()
        self._shapes = set(map(_shapes_of, self.sets))
        self.has_new_shapes = False
        """Since the last renewal, the last set has shapes that no variant has been called with."""

    def _make(self, function: Callable[..., Any], seed: int) -> Arguments:
        with seeded(seed):
            return _as_tuple(function(seed) if takes_seed(function) else function())

    def _watch(self, arguments: Arguments, originals: dict[int, Any]) -> list[tuple[int, Watch]]:
        """Each with its argument's position. What several sets share has one watch."""
        watches = []
        for position, argument in enumerate(arguments):
            for part in filter(Watch.applies_to, walk(argument)):
                if id(part) not in self._known:
                    self._known[id(part)] = Watch(part, originals.get(id(part)))
                watches.append((position, self._known[id(part)]))
        return watches

    def mend(self, numbers: Iterable[int] | None = None, thoroughly: bool = True) -> list[int]:
        """Puts back the sets with these numbers, or all, and returns the positions that had changed."""
        sets = self._watches if numbers is None else [self._watches[number] for number in numbers]
        watches = {watch: position for watched in sets for position, watch in watched}
        return sorted(position for watch, position in watches.items() if watch.mend(thoroughly))

    def lookalike(self) -> Arguments | None:
        """The last set with slightly other floats, unless it has none of its own."""
        shared = {id(array) for array in arrays_in(self.sets[0])}
        own = {id(array) for array in arrays_in(self.sets[-1]) if is_float(array)} - shared
        changed: Arguments = map_arrays(lambda x: x * (127 / 128) if id(x) in own else x, self.sets[-1])
        return changed if own else None

    def renew(self, reference_writes: bool) -> None:
        """Gives the last set fresh contents. The user's objects are never written: the first renewal replaces
        them with copies, and later ones write over those."""
        if self._function is None:
            raise Unavailable(self._why_fixed)
        target = self.sets[-1] if self._seen else None
        lasting = {id(part) for part in walk(self.sets[0])}
        self._seen = self._seen or {fingerprint(arguments, lasting) for arguments in self.sets}
        # The old contents go first, to make room.
        self.sets[-1] = self.given[-1] = ()
        self._watches[-1] = []
        self._known = {id(watch.value): watch for watches in self._watches for _, watch in watches}
        try:
            fresh = self._make(self._function, next(self._seeds))
        except Exception as error:
            raise Unavailable(f"inputs made no more ({describe(error)})") from None
        self.mend()  # The function may have refilled a buffer that the other sets use.
        if (contents := fingerprint(fresh, lasting)) in self._seen:
            raise Unavailable("inputs gave the same values again")
        self._seen.add(contents)
        self.has_new_shapes = _shapes_of(fresh) not in self._shapes
        self._shapes.add(_shapes_of(fresh))
        self.sets[-1] = copies = copy_over(target, fresh, set(self._known))
        # Unless the reference would spoil them, the user's arrays serve as the copies' originals.
        self.given[-1] = copies if reference_writes else fresh
        pairs = list(zip(arrays_in(copies), arrays_in(fresh), strict=False))
        is_paired = not reference_writes and len(pairs) == len(arrays_in(copies))
        originals = {id(copy): array for copy, array in pairs if is_paired and copy is not array}
        self._watches[-1] = self._watch(copies, originals)
