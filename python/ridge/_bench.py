"""Checking and timing Python callables with the C harness."""

import inspect
import json
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import ArrayLike, as_array, contiguous, is_tensor
from ._results import BenchResult

Arguments: TypeAlias = tuple[Any, ...]
Arrays: TypeAlias = tuple[NDArray[Any], ...]

# By the size of a float in bytes. Each leaves room for a sum of a few thousand terms in another order.
_RELATIVE_TOLERANCES = {2: 1e-2, 4: 2e-5, 8: 1e-12}


class _WrongResult(Exception):
    pass


def _on_host(value: ArrayLike) -> NDArray[Any]:
    return as_array(value.cpu() if is_tensor(value) else value, "a result")


def _parts_of(result: object) -> tuple[Any, ...]:
    if isinstance(result, Mapping):
        return tuple(result[key] for key in sorted(result))
    return result if isinstance(result, tuple) else (result,)


def _float_size(array: ArrayLike) -> int:
    """The bytes in each of its floats, and 8 if it has none."""
    if is_tensor(array) and array.is_floating_point():
        return max(int(array.element_size()), 2)
    dtype = _on_host(array).dtype if is_tensor(array) else getattr(array, "dtype", None)
    return min(np.finfo(dtype).bits // 8, 8) if isinstance(dtype, np.dtype) and dtype.kind in "fc" else 8


def _comparable(array: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """In a type that the harness compares, with nothing lost."""
    if expected.dtype.kind == "c":
        return contiguous(array, np.complex128).reshape(-1).view(np.float64)
    return contiguous(array, np.float64 if expected.dtype.kind == "f" else expected.dtype.newbyteorder("="))


class _Watched:
    """An argument that a variant might change in place, and what it held at first."""

    def __init__(self, argument: ArrayLike) -> None:
        self.argument = argument
        self.original = argument.detach().clone() if is_tensor(argument) else argument.copy()

    def mend(self) -> bool:
        """Puts it back, and returns whether it had changed."""
        now, before = self.argument, self.original
        if isinstance(now, list):
            changed = len(now) != len(before) or any(a is not b for a, b in zip(now, before, strict=True))
        else:
            changed = _on_host(now).tobytes() != _on_host(before).tobytes()
        if changed:
            (now.detach() if is_tensor(now) else now)[slice(None) if isinstance(now, list) else ...] = before
        return changed


class _Gate:
    """The checks that need Python. The harness compares the values."""

    def __init__(
        self, reference: Callable[..., Any], input_sets: Sequence[Arguments], sync: Callable[[], Any] | None
    ) -> None:
        self.watched = [
            {
                i: _Watched(x)
                for i, x in enumerate(arguments)
                if isinstance(x, np.ndarray | list) or is_tensor(x)
            }
            for arguments in input_sets
        ]
        self.wrong: set[str] = set()
        self.exact_integers = True
        self.expected: list[Arrays] = []
        # The reference's own results are kept, so that no variant finds them in fresh memory.
        self.results: list[tuple[Any, ...]] = []
        for number, arguments in enumerate(input_sets):
            self.results.append(_parts_of(reference(*arguments)))
            if sync:
                sync()
            self.expected.append(tuple(_on_host(part).copy() for part in self.results[-1]))
            self.mend(number)
        forms = {tuple((part.shape, part.dtype) for part in parts) for parts in self.expected}
        if len(forms) > 1:
            raise ValueError("the reference's results must have one shape and type for all the inputs")
        if not self.expected[0] or any(part.dtype.kind not in "biufc" for part in self.expected[0]):
            raise TypeError("the reference must return numbers, arrays, or a tuple or dictionary of them")

    def default_rtol(self, arguments: Arguments) -> float:
        if all(part.dtype.kind in "biu" for part in self.expected[0]):
            return 0
        return _RELATIVE_TOLERANCES[min(map(_float_size, self.results[0] + arguments))]

    def typical_size(self) -> float:
        """The median magnitude of the smallest floating-point result, which outliers do not move."""
        floats = [abs(part) for part in self.expected[0] if part.dtype.kind in "fc"]
        usable = [sizes[np.isfinite(sizes) & (sizes > 0)] for sizes in floats]
        return min((float(np.median(sizes)) for sizes in usable if sizes.size), default=0)

    def mend(self, number: int) -> list[int]:
        return [position for position, watched in self.watched[number].items() if watched.mend()]

    def admit(self, variant: bytes, number: int, result: object) -> Arrays:
        """The result as the harness wants it, if its form is right."""
        try:
            if changed := self.mend(number):
                raise _WrongResult(f"it changed argument {changed[0]}, which is read-only")
            parts, expected = _parts_of(result), self.expected[number]
            if len(parts) != len(expected):
                raise _WrongResult(f"it returned {len(parts)} results, not {len(expected)}")
            return tuple(map(self._admit_part, parts, expected))
        except _WrongResult:
            self.wrong.add(variant.decode())
            raise

    def _admit_part(self, part: object, expected: NDArray[Any]) -> NDArray[Any]:
        array = _on_host(part)
        if array.dtype.kind not in "biuf" + expected.dtype.kind:
            raise _WrongResult(f"it returned {'None' if part is None else array.dtype}, not {expected.dtype}")
        if array.shape != expected.shape:
            raise _WrongResult(f"it returned the shape {array.shape}, not {expected.shape}")
        with np.errstate(invalid="ignore"):
            converted = _comparable(array, expected)
        if expected.dtype.kind in "biu":
            # The tolerances may be meant for other results, and converting may have hidden a fraction.
            wanted = expected if self.exact_integers else converted
            if (places := np.flatnonzero(array != wanted)).size:
                place = places[0]
                raise _WrongResult(f"element {place} is {array.flat[place]}, not {expected.flat[place]}")
        return converted

    @staticmethod
    def describe(error: Exception) -> bytes:
        text = str(error) if isinstance(error, _WrongResult) else traceback.format_exception_only(error)[-1]
        return text.strip().encode(errors="replace")


def _takes_seed(function: Callable[..., Any]) -> bool:
    try:
        first = next(iter(inspect.signature(function).parameters.values()), None)
    except ValueError:  # Functions written in C may have no signature.
        return False
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.default is first.empty or first.name == "seed"


def _make_input_sets(inputs: Callable[..., Any] | Sequence[Any], count: int) -> tuple[Arguments, ...]:
    if callable(inputs):
        inputs = [inputs(seed) if _takes_seed(inputs) else inputs() for seed in range(count)]
    elif not isinstance(inputs, list):
        raise TypeError(
            "inputs must be a function that makes the arguments, or a list of two or more sets of them"
        )
    if not 2 <= len(inputs) <= 64:
        raise ValueError(f"there are {len(inputs)} sets of inputs; there must be from 2 to 64")
    return tuple(arguments if isinstance(arguments, tuple) else (arguments,) for arguments in inputs)


def bench(
    variants: Mapping[str, Callable[..., Any]],
    reference: Callable[..., Any] | None = None,
    inputs: Callable[..., Any] | list[Any] = tuple,
    rtol: float | None = None,
    atol: float | None = None,
    sync: Callable[[], Any] | None = None,
    *,
    name: str = "bench",
    baseline: str | None = None,
    seconds: float = 0.25,
    input_sets: int = 2,
    bytes: float = 0,
    flops: float = 0,
    threads: int = 1,
) -> BenchResult:
    """Checks each variant against the reference, and times those that are right, in interleaved rounds.

    A variant that is wrong or raises gets a row that says why, and no time.

    Args:
        variants: Callables by name. Each returns a number, an array, a tensor, or a tuple or dictionary of
            them, and leaves its arguments unchanged.
        reference: Gives the right results, and is not timed. By default it is the first variant.
        inputs: Returns a tuple of arguments, and different values each time; if it takes a seed, it gets 0, 1
            and so on. It is called `input_sets` times. Or a list of such tuples. Calls take the sets in turn.
        rtol: An element passes within atol + rtol * |expected|. By default integers must be equal, and for
            floats it is 1e-2, 2e-5 or 1e-12, by the least precise type among the arguments and the
            reference's results.
        atol: By default, rtol times the median magnitude of the reference's result.
        sync: Waits for a device, as `torch.cuda.synchronize` does. It is called and timed after every call.
        name: The case's name in the results.
        baseline: The variant that speed-ups refer to. By default it is the first.
        seconds: The most to spend on timing each variant, once it has the fewest rounds allowed.
        bytes: What one call must read and write. With it or `flops`, rows get rates, and a share of the CPU's
            ceiling on `threads` threads.

    >>> result = ridge.bench(
    ...     {"numpy": np.matmul, "ridge": ridge.matmul, "mistake": np.multiply},
    ...     inputs=lambda: tuple(np.random.rand(2, 32, 32).astype(np.float32)),
    ...     seconds=0.01,
    ... )
    >>> [row["status"] for row in result.results]
    ['ok', 'ok', 'wrong']
    """
    if not isinstance(variants, Mapping) or not all(
        isinstance(key, str) and callable(f) for key, f in variants.items()
    ):
        raise TypeError("variants must be a dictionary from names to callables")
    if not variants:
        raise ValueError("there are no variants")
    first = next(iter(variants))
    if baseline is not None and baseline not in variants:
        raise ValueError(f"baseline is {baseline!r}; the variants are {', '.join(variants)}")
    if not all(tolerance is None or 0 <= tolerance < np.inf for tolerance in (rtol, atol)):
        raise ValueError(f"rtol is {rtol} and atol is {atol}; both must be finite and at least 0")
    sets = _make_input_sets(inputs, input_sets)
    gate = _Gate(variants[first] if reference is None else reference, sets, sync)
    if sets[0] and all(map(np.array_equal, gate.expected[0], gate.expected[1])):
        warnings.warn(
            "the inputs give equal results, so a variant that caches its answer will pass", stacklevel=2
        )
    gate.exact_integers = rtol is None and atol is None
    rtol = gate.default_rtol(sets[0]) if rtol is None else rtol
    atol = rtol * gate.typical_size() if atol is None else atol
    named = tuple((key.encode(), function) for key, function in variants.items())
    expected = tuple(tuple(_comparable(part, part) for part in parts) for parts in gate.expected)
    case = (
        name,
        named,
        sets,
        expected,
        gate,
        sync,
        baseline or first,
        rtol,
        atol,
        bytes,
        flops,
        threads,
        seconds,
    )
    document = json.loads(_core.bench(case))
    for row in document["results"]:
        # To the harness, what the gate here refuses is a variant that failed.
        if row["variant"] in gate.wrong:
            row["status"] = "wrong"
    return BenchResult(document)
