"""A case of the C harness, as `ridge.bench` and `ridge.judge` both make one."""

import json
import operator
import secrets
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._comparing import Exchange
from ._gpu import find_compiler

Arguments: TypeAlias = tuple[Any, ...]
Arrays: TypeAlias = tuple[NDArray[Any], ...]
"""One for each output: flat, contiguous, and of the type that the harness compares."""

MAX_SEED = 999_999_999_999


class Failed(Exception):
    """Makes a variant's row an error, with exactly this reason."""


class WrongAnswer(Failed):
    """Makes a variant's row wrong."""


class Unavailable(Failed):
    """There are no fresh inputs, or there is no precise reference."""


class Tolerance(NamedTuple):
    """With a precision it is calibrated, and the other two are 0."""

    relative: float = 0
    absolute: float = 0
    precision: str | None = None

    def objection(
        self, actual: NDArray[Any], expected: NDArray[Any], precise: NDArray[Any] | None = None
    ) -> str | None:
        """Why one of the `Arrays` is wrong, if it is."""
        forms = {(array.dtype, array.shape) for array in (actual, expected, precise) if array is not None}
        assert len(forms) == 1
        return _core.check_answer((actual, expected, precise, expected.dtype.name, expected.size), self)


class Work(NamedTuple):
    bytes: float = 0
    bytes_written: float = 0
    flops: float = 0
    is_estimate: bool = False
    dtype: str | None = None
    """Of the factors in the flops, where that changes the ceiling."""

    def on_gpu(self, precision: str) -> "Work":
        """Matrix units may do the work, and the ceiling of arithmetic is measured without them."""
        return self._replace(is_estimate=True, dtype=precision if precision.endswith("16") else None)


class Options(NamedTuple):
    suite: str
    name: str
    seed: int
    seconds: float
    threads: int
    device: str | None = None
    """A GPU, whose timer and ceilings are used."""
    stream: int = 0


def choose_seed(given: int | None) -> int:
    if given is None:
        return secrets.randbits(32)
    if not 0 <= operator.index(given) <= MAX_SEED:
        raise ValueError(f"seed is {given}; it must be from 0 to {MAX_SEED}")
    return operator.index(given)


def describe(error: BaseException) -> str:
    if isinstance(error, Failed):
        return str(error)
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}), which raises SystemExit"
    text = "".join(traceback.format_exception_only(error)).strip()
    return text if len(text) <= 400 else f"{text[:200]} ... {text[-200:]}"


def plain_types() -> frozenset[type]:
    """Reading a value of exactly one of these types runs none of its maker's code."""
    tensor = [sys.modules["torch"].Tensor] if "torch" in sys.modules else []
    return frozenset({bool, int, float, complex, np.ndarray, *np.sctypeDict.values(), *tensor})


def _encoded(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="replace")


class Case(ABC):
    """A case as far as admitting its variants."""

    input_sets: list[Arguments]
    outputs: Sequence[tuple[np.dtype[Any], int]]
    """The type and length of each of the `Arrays`."""
    tolerance: Tolerance
    warnings: Sequence[str] = ()
    sync: Callable[[], Any] | None = None
    gpu_types: frozenset[type] = frozenset()
    """Of arrays on a GPU, whose work the device's timer sees without reading them."""
    reports_seconds = False
    """Calls are timed by `seconds_of`."""
    has_inputs = True
    has_precise_reference = True

    @abstractmethod
    def reference(self, number: int) -> Arrays: ...

    @abstractmethod
    def prepare(self, variant: Callable[..., Any]) -> None:
        """Raises if the variant is not to be run."""

    def explain(self, error: BaseException) -> tuple[bool, bool, bytes]:
        return isinstance(error, WrongAnswer), isinstance(error, Unavailable), _encoded(describe(error))

    def run(
        self,
        variants: Mapping[str, Callable[..., Any]],
        baseline: str,
        work: Work,
        options: Options,
        exchange: Exchange | None = None,
    ) -> dict[str, Any]:
        """The results document. With an `exchange` it answers those requests instead, and gives nothing."""
        parts = (
            tuple((name.encode(), function) for name, function in variants.items()),
            self.input_sets,
            tuple((dtype.name.encode(), count) for dtype, count in self.outputs),
            tuple(map(_encoded, self.warnings)),
            plain_types() | self.gpu_types,
            self.sync,
            self.reports_seconds,
        )
        if options.device:
            find_compiler()
        method = (baseline, self.tolerance, self.has_inputs, self.has_precise_reference)
        document: dict[str, Any] = json.loads(_core.bench(self, parts, method, work, options, exchange))
        return document


class RunningCase(Case):
    """The harness calls a variant with `input_sets[number]`, and these methods around that."""

    @abstractmethod
    def fill(self, number: int) -> None:
        """Called once for each set, and then again for the last one whenever it is to get fresh contents."""

    @abstractmethod
    def precise_reference(self, number: int) -> Arrays: ...

    @abstractmethod
    def begin_trial(self, variant: Callable[..., Any], number: int) -> None:
        """The next `fetch` is of a trial, which may take its time, and not of a timing."""

    def settle(self, result: object) -> object:
        """Within the timer, turns a result that could put off its work into one that cannot."""
        return result

    def seconds_of(self, variant: Callable[..., Any]) -> float:
        """Of the call that has just returned."""
        raise NotImplementedError

    @abstractmethod
    def fetch(self, variant: Callable[..., Any], number: int, result: object) -> Arrays: ...

    def spoil(self, result: object) -> None:
        """After `fetch`, if nobody else holds the result. Otherwise numpy.empty could hand this right answer
        to a variant that writes nothing."""
        if type(result) is np.ndarray and result.flags.owndata and result.flags.writeable:
            result[...] = np.nan if result.dtype.kind in "fc" else 123

    @abstractmethod
    def judge_arguments(self, number: int) -> None:
        """After `fetch`: raises WrongAnswer if the variant changed any, and puts them back."""
