"""A task at its chosen sizes: its inputs, its reference and its right answers."""

import copy
import dataclasses
import functools
import random
import time
from typing import Any, NamedTuple

import numpy as np
import torch

from .._arguments import arrays_in, copy_of, map_arrays, seeded
from .._float64 import call_in_float64, least_precision
from .._harness import Arrays, Tolerance, Unavailable, WrongAnswer, describe
from .._outputs import Form, on_host
from .families import HUGE, OWN, Family, draw
from .instance import Instance, cast, tensors_of
from .parameters import Parameters
from .request import Entry, Request
from .sizes import Sizing
from .source import Sizes, Source

# An honest rewrite errs by a few times as much as the reference, and no tolerance is wider than a quarter.
_UNSTABLE = 1 / 16


class Output(NamedTuple):
    """One of the reference's results, without its values."""

    dtype: str
    form: Form


@dataclasses.dataclass
class Answer:
    """What a model of the reference gives for some inputs."""

    model: Instance
    inputs: list[Any]
    outputs: list[Output]
    expected: Arrays
    precision: str
    family: Family
    was_unstable: bool = False
    """Some answer to it only had to be finite, for that reason."""

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(precision="bfloat16" if self.family.is_extreme else self.precision)

    @functools.cached_property
    def precise(self) -> Arrays:
        self.model.reset()
        try:
            with torch.no_grad():
                wide = copy.deepcopy(self.model.model).double()
                inputs = tuple(map_arrays(copy_of, self.inputs))
                tensors = tensors_of(call_in_float64(wide, inputs, self.precision))
            return tuple(output.form.admit(x) for output, x in zip(self.outputs, tensors, strict=True))
        except Exception as error:
            raise Unavailable(f"the reference does not run in float64 ({describe(error)})") from None

    @functools.cached_property
    def _precise_or_none(self) -> tuple[Any, ...]:
        try:
            return self.precise
        except Unavailable:
            return (None,) * len(self.expected)

    def _is_unstable(self, number: int) -> bool:
        """On inputs that are not the task's, rounding may decide the answer. Then any finite one passes."""
        expected = self.expected[number]
        if self.family is OWN or expected.dtype.kind != "f" or self._precise_or_none[number] is None:
            return False
        with np.errstate(all="ignore"):
            size = abs(expected)
            is_unstable = bool(
                (abs(self.precise[number] - expected) > _UNSTABLE * (size + size.mean())).any()
            )
        self.was_unstable |= is_unstable
        return is_unstable

    def objection(self, actual: Arrays, calibrated: bool = True) -> str | None:
        """Float64 is slow, and can only widen the tolerance, so it is run when something fails without it."""
        for number, (got, expected) in enumerate(zip(actual, self.expected, strict=True)):
            objection = self.tolerance.objection(got, expected)
            if objection and (self.family is HUGE or (calibrated and self._is_unstable(number))):
                objection = self.tolerance.objection(np.where(np.isfinite(got), expected, got), expected)
            elif objection and calibrated:
                objection = self.tolerance.objection(got, expected, self._precise_or_none[number])
            if objection:
                return f"output {number}, {objection}"
        return None

    @functools.cached_property
    def is_imprecise(self) -> bool:
        """Whether the reference's own error is so large that an answer a fifth larger would pass."""
        if not any(flat.dtype.kind == "f" and flat.any() for flat in self.expected):
            return False
        with np.errstate(over="ignore"):
            return not self.objection(tuple((flat * 1.2).astype(flat.dtype) for flat in self.expected))

    def vouches_for(self, actual: Arrays) -> bool:
        """Whether an answer that passed did so on its merits."""
        if not self.objection(actual, calibrated=False) or not self.is_imprecise:
            return True
        return not any(map(self.tolerance.objection, actual, self.precise))

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(flat).all() for flat in self.expected)


class Task:
    def __init__(self, entry: Entry, request: Request) -> None:
        self.name, self.request = entry.name, request
        self.dtype: torch.dtype | None = getattr(torch, request.dtype) if request.dtype else None
        self.source = Source(entry.path)
        self._random = random.Random(request.seed)
        self.sizing = Sizing(self.source, request.settings, self.dtype)
        self.sizing.fit(request.fit)
        self.load_seed, self.build_seed = self.next_seed(), self.next_seed()
        with seeded(self.load_seed):
            self.module = self.source.load(self.sizing.sizes)
        with seeded(self.build_seed):
            self.init_inputs = list(self.module.get_init_inputs())
        self.variables = self.sizing.changed_variables(self.module)
        self.reference = self.build()
        self.parameters = Parameters(self.reference, self.next_seed())
        self.writes_inputs = self.has_state = False
        self.call_seconds = 0.0

    def next_seed(self) -> int:
        return self._random.getrandbits(31)

    def build(self, moved: frozenset[str] = frozenset()) -> Instance:
        init_inputs = copy.deepcopy(self.init_inputs)
        model = Instance(self.module.Model, init_inputs, self.build_seed, self.request.place, self.dtype)
        if moved:
            model.assign(self.parameters.moved(moved))
        return model

    def draw(self, family: Family = OWN, sizes: Sizes | None = None) -> list[Any]:
        with seeded(self.load_seed):
            module = self.module if sizes is None else self.source.load(sizes)
        return list(cast(draw(module.get_inputs, family, self.next_seed()), "cpu", self.dtype))

    def answer(self, model: Instance, inputs: list[Any], family: Family = OWN, reset: bool = True) -> Answer:
        inputs = cast(inputs, self.request.place, None)
        copies = map_arrays(copy_of, inputs)
        if reset:
            model.reset()
        started = time.perf_counter()
        try:
            with seeded(self.next_seed()):
                tensors = model(copies)
        except WrongAnswer as error:
            raise ValueError(f"its Model: {error}") from None
        arrays = list(map(on_host, tensors))
        if not arrays:
            raise ValueError("its Model returns no tensor")
        self.call_seconds = max(self.call_seconds, time.perf_counter() - started)
        pairs = zip(arrays_in(inputs), arrays_in(copies), strict=False)
        self.writes_inputs |= any(after._version > 0 and not torch.equal(x, after) for x, after in pairs)
        outputs = [Output(str(x.dtype), Form(a.shape, a.dtype)) for x, a in zip(tensors, arrays, strict=True)]
        expected = tuple(output.form.flatten(a).copy() for output, a in zip(outputs, arrays, strict=True))
        precision = least_precision(
            [*tensors, *arrays_in(inputs), *list(self.parameters.initial.values())[:1]]
        )
        return Answer(model, inputs, outputs, expected, precision, family)
