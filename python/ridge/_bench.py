"""Checking and timing Python callables with the C harness."""

import contextlib
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _gpu
from ._arguments import arrays_in, walk
from ._arrays import is_on_gpu, is_tensor
from ._comparing import Exchange, current_comparison
from ._float64 import call_in_float64, least_precision
from ._harness import (
    Arrays,
    Options,
    RunningCase,
    Tolerance,
    Unavailable,
    Work,
    WrongAnswer,
    choose_seed,
    describe,
)
from ._input_sets import InputSets, takes_seed
from ._outputs import Form, on_host, parts_of
from ._results import BenchResult

# Beside an `atol` that is stated alone.
_RELATIVE_TOLERANCES = {"bfloat16": 1e-2, "float16": 1e-2, "float32": 2e-5, "float64": 1e-12}
# Rounding a result to float32 could decide a comparison with a smaller tolerance.
_FINE_TOLERANCE = 1e-5


def _sample(flat: NDArray[Any]) -> NDArray[np.float64]:
    return flat[:: (flat.size >> 16) | 1].astype(np.float64)


def _typical_size(flat: NDArray[Any]) -> float:
    """The median magnitude, leaving out a mask such as -1e9."""
    sizes = abs(_sample(flat))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    while sizes.size:
        middle = float(np.quantile(sizes, 0.5, method="lower"))
        below = sizes[sizes < middle / 2]
        if not below.size or below.max() > middle / 256:
            return middle
        sizes = below
    return np.inf


class _Callables(RunningCase):
    """A case whose reference and variants are functions in this process."""

    def __init__(
        self,
        function: Callable[..., Any],
        inputs: InputSets,
        sync: Callable[[], Any] | None,
        stated: tuple[float | None, float | None],
    ) -> None:
        self.function, self.inputs, self.sync = function, inputs, sync
        self.input_sets = inputs.sets
        self.has_inputs = any(inputs.sets)
        self.is_wide = stated[0] is not None and stated[0] < _FINE_TOLERANCE
        self.filled: set[int] = set()
        self.rehearsed: set[int] = set()
        self.in_trial = self.may_be_changed = self.reference_writes = self.awaits_reference = False
        self.samples: dict[int, list[NDArray[np.float64]]] = {}
        arrays = arrays_in(inputs.sets[0])
        self.has_precise_reference = least_precision(arrays) != "float64"
        self.forms: list[Form] = []
        self.precision = least_precision(arrays)
        self.is_elsewhere = sync is not None or any(is_tensor(x) and not x.is_cpu for x in arrays)
        self.site: _gpu.Site | None = None
        self._note_gpu_arrays(inputs.sets[0])
        # Until the harness has taken them.
        self.waiting = {number: self._call_reference(number) for number in range(len(inputs.sets))}
        self.outputs = [(form.compared_type, form.length) for form in self.forms]
        self.tolerance = self._choose_tolerance(*stated)
        self.warnings = [
            f"a copy of argument {position} would pass as output {output}"
            for output in range(len(self.forms))
            for position in range(len(inputs.sets[0]))
            if all(self._argument_passes(number, position, output) for number in self.waiting)
        ]

    @property
    def checks_nothing(self) -> bool:
        """Whether the reference's results are empty, all NaN or infinite, or the same for all the sets."""
        first, *others = samples = [np.concatenate(parts) for parts in self.samples.values()]
        return not all(np.isfinite(each).any() for each in samples) or all(
            np.array_equal(first, other) for other in others
        )

    def _note_gpu_arrays(self, value: object) -> None:
        for array in filter(is_on_gpu, walk(value)):
            self.site = self.site or _gpu.site_of(array)
            self.gpu_types |= set() if is_tensor(array) else {type(array)}

    def _call_reference(self, number: int) -> Arrays:
        parts = parts_of(self.function(*self.inputs.given[number]))
        if self.sync:
            self.sync()
        arrays = list(map(on_host, parts))
        if not arrays or any(array.dtype.kind not in "biufc" for array in arrays):
            raise TypeError("the reference must return numbers, arrays, or a tuple or dictionary of them")
        forms = [Form(array.shape, array.dtype, self.is_wide) for array in arrays]
        if self.forms and self.forms != forms:
            raise ValueError("the reference's results must have one shape and type for all the inputs")
        if not self.forms:
            self._note_gpu_arrays(parts)
            self.precision = least_precision([*parts, *arrays_in(self.input_sets[0])])
            self.is_elsewhere |= any(is_tensor(part) and not part.is_cpu for part in parts)
        self.forms = forms
        # Copies, since the reference may return an argument, or a buffer that it fills again.
        flat = tuple(form.flatten(array).copy() for form, array in zip(forms, arrays, strict=True))
        self.reference_writes |= bool(self.inputs.mend([number]))
        self.samples[number] = list(map(_sample, flat))
        return flat

    def _choose_tolerance(self, rtol: float | None, atol: float | None) -> Tolerance:
        if rtol is None and atol is None:
            return Tolerance(precision=self.precision)
        floats = [flat for flat in self.waiting[0] if flat.dtype.kind == "f"]
        if rtol is None:
            rtol = _RELATIVE_TOLERANCES[self.precision] if floats else 0
        if atol is None:
            size = min(map(_typical_size, floats), default=np.inf)
            atol = rtol * size if size < np.inf else 0
        return Tolerance(rtol, atol)

    def _argument_passes(self, number: int, position: int, output: int) -> bool:
        form, expected = self.forms[output], self.waiting[number][output]
        for array in arrays_in(self.input_sets[number][position : position + 1]):
            if tuple(array.shape) == form.shape and on_host(array).dtype.kind == form.dtype.kind:
                flat = form.flatten(on_host(array))
                # The first few elements usually settle it.
                if not any(self.tolerance.objection(flat[:end], expected[:end]) for end in (4096, None)):
                    return form.length > 0
        return False

    def fill(self, number: int) -> None:
        if number in self.filled:
            self.inputs.renew(self.reference_writes)
            self.awaits_reference = True
            self.rehearsed.clear()
        self.filled.add(number)

    def reference(self, number: int) -> Arrays:
        self.awaits_reference = False
        return self.waiting.pop(number) if number in self.waiting else self._call_reference(number)

    def precise_reference(self, number: int) -> Arrays:
        try:
            with warnings.catch_warnings(action="ignore"):
                parts = parts_of(call_in_float64(self.function, self.inputs.given[number], self.precision))
            flat = tuple(form.admit(part) for form, part in zip(self.forms, parts, strict=True))
        except Exception as error:
            raise Unavailable(f"the reference does not run in float64 ({describe(error)})") from None
        finally:
            self.inputs.mend([number])
        if any(self._is_unrelated(number, *pair) for pair in zip(self.samples[number], flat, strict=True)):
            raise Unavailable("the reference gives quite another answer in float64")
        return flat

    def _is_unrelated(self, number: int, usual: NDArray[np.float64], precise: NDArray[Any]) -> bool:
        """A reference in C may read float64 as something else. But an answer may be all rounding error."""
        finite = np.isfinite(usual) & (usual != 0)
        with np.errstate(all="ignore"):
            far = ~(abs(_sample(precise) - usual) <= abs(usual) / 4)[finite]
        if 2 * far.sum() <= far.size:
            return False
        arguments = [on_host(x) for x in arrays_in(self.input_sets[number])]
        size = max((float(abs(x).max(initial=0)) for x in arguments if x.dtype.kind in "fc"), default=0)
        return bool(abs(usual[finite]).max() > 1e-3 * size)

    def prepare(self, variant: Callable[..., Any]) -> None:
        self.in_trial = False

    def begin_trial(self, variant: Callable[..., Any], number: int) -> None:
        if self.may_be_changed:
            self.inputs.mend()
        self.in_trial, self.may_be_changed = True, False
        if self.inputs.has_new_shapes and id(variant) not in self.rehearsed:
            self.rehearsed.add(id(variant))
            self._rehearse(variant)

    def _rehearse(self, variant: Callable[..., Any]) -> None:
        """A variant may plan or compile once for each shape, and that is not remembering an answer."""
        if arguments := self.inputs.lookalike():
            with contextlib.suppress(Exception):  # The other floats need not be valid inputs.
                variant(*arguments)

    def settle(self, result: object) -> object:
        return tuple(part if type(part) is list else on_host(part) for part in parts_of(result))

    def fetch(self, variant: Callable[..., Any], number: int, result: object) -> Arrays:
        parts = parts_of(result)
        try:
            if len(parts) != len(self.forms):
                raise WrongAnswer(f"it returned {len(parts)} results, not {len(self.forms)}")
            return tuple(form.admit(part) for form, part in zip(self.forms, parts, strict=True))
        except WrongAnswer:
            self.judge_arguments(number)
            if self.awaits_reference and not self._has_usual_form(number):
                return ()  # The reference will fail too, and that ends the fresh inputs.
            raise

    def _has_usual_form(self, number: int) -> bool:
        try:
            self._call_reference(number)
        except ValueError:
            return False
        return True

    def judge_arguments(self, number: int) -> None:
        # A trial also calls the variant on the set before.
        changed = self.inputs.mend((number - 1, number) if self.in_trial else None, self.in_trial)
        self.may_be_changed |= not self.in_trial
        self.in_trial = False
        if changed:
            raise WrongAnswer(f"it changed argument {changed[0]}, which is read-only")

    def explain(self, error: BaseException) -> tuple[bool, bool, bytes]:
        self.inputs.mend()
        self.in_trial = False
        return super().explain(error)


class _RepeatedResult(BenchResult):
    """From a later launch of a script under `ridge compare --run`. The first launch's file stays."""

    def save(self, path: str | os.PathLike[str]) -> None:
        pass


def _choose_case(make: Callable[[int | None], _Callables], seed: int) -> _Callables:
    """A function may use its seed as an index or an offset, and be of no use with a large one."""
    try:
        drawn = make(seed)
    except Exception:
        return make(None)
    if drawn.checks_nothing and not (numbered := make(None)).checks_nothing:
        return numbered
    return drawn


def _choose_gpu(device: str | None, site: _gpu.Site | None) -> tuple[str | None, int]:
    """The GPU and the stream to time on, or None for the host's clock."""
    if device is None:
        # A library that does not name its stream may work on one that the timer would not see.
        return (site.device, site.stream) if site and not site.must_wait else (None, 0)
    if (number := _gpu.gpu_number(device)) is None:
        return None, 0
    name = f"{device.partition(':')[0]}:{number}"
    return name, site.stream if site and site.device == name else _gpu.pytorch_stream(number)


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
    seed: int | None = None,
    device: str | None = None,
) -> BenchResult:
    """Checks each variant against the reference, and times those that are right, in interleaved rounds.

    A variant that is wrong or raises gets a row that says why, and no time.

    Args:
        variants: Callables by name. Each returns a number, an array, a tensor, or a tuple or dictionary of
            them, and leaves its arguments unchanged.
        reference: Gives the right results, and is not timed. By default it is the first variant.
        inputs: Returns a tuple of arguments, and different values each time. It is given a seed if it takes
            one, and the global generators of Python, numpy and PyTorch are seeded while it runs. It makes the
            `input_sets` that timed calls take in turn, and then fresh ones, which catch a variant that
            remembers its answers. Or a list of such tuples, which cannot.
        rtol: An element passes within atol + rtol * |expected|. With neither, integers must be equal, and
            floats get a tolerance that is calibrated by running the reference in float64 too.
        atol: Beside `rtol`, by default that times the median magnitude of the reference's result.
        sync: Waits for a device that Ridge cannot time. It is called and timed after every call.
        name: The case's name in the results.
        baseline: The variant that speed-ups refer to. By default it is the first.
        seconds: The most to spend on timing each variant, once it has the fewest rounds allowed.
        bytes: What one call must read and write. With it or `flops`, rows get rates, and a share of the
            device's ceiling. The CPU's is measured on `threads` threads.
        seed: Replays the inputs of the run whose `result.seed` this is. By default one is drawn.
        device: Whose timer and ceilings to use: "cpu", "cuda[:N]" or "hip[:N]". By default it is the GPU that
            holds a tensor or a CuPy array among the inputs or the reference's results, or else the CPU.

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
    seed = choose_seed(seed)
    function = variants[first] if reference is None else reference

    def make_case(first_seed: int | None) -> _Callables:
        return _Callables(function, InputSets(inputs, input_sets, first_seed), sync, (rtol, atol))

    def run(name: str, seed: int, exchange: Exchange | None = None) -> dict[str, Any]:
        case = _choose_case(make_case, seed) if callable(inputs) and takes_seed(inputs) else make_case(seed)
        work = Work(bytes, 0, flops, is_estimate=case.is_elsewhere)
        options = Options("python", name, seed, seconds, threads, *_choose_gpu(device, case.site))
        work = work.on_gpu(case.precision) if options.device else work
        return case.run(variants, baseline or first, work, options, exchange)

    comparison = current_comparison()
    if comparison:
        comparison.take_part(name, list(variants), run)
    # The rest of the script still needs a result, but only that of its first launch is worth time or saving.
    is_repeat = comparison is not None and not comparison.is_listing
    seconds = 1e-6 if is_repeat else seconds
    document = run(name, seed)
    for warning in {text for row in document["results"] for text in row.get("warnings", ())}:
        if "equal results" in warning:
            warnings.warn(warning, stacklevel=2)
    return _RepeatedResult(document) if is_repeat else BenchResult(document)
