"""A task's weaknesses: what its check cannot tell apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from .._arguments import arrays_in
from .._harness import Arrays
from .._outputs import on_host
from .families import OWN, Family
from .instance import Instance
from .task import Answer, Task

# Each takes a call of the reference, so beside candidates only this many are tried, the shortest first.
_MOST_PARAMETERS_TRIED = 16
_FIRST_LOOK = 4096


def _passes(answer: Answer, actual: Arrays) -> bool:
    """Only an answer that is near, or may be all rounding error, is worth the reference in float64."""
    start = tuple(flat[:_FIRST_LOOK].astype(float) for flat in answer.expected)
    with np.errstate(all="ignore"):
        is_far = any(
            abs(got[:_FIRST_LOOK] - right).max(initial=0) > 0.1 * abs(right).max(initial=0) + 1e-5
            for got, right in zip(actual, start, strict=True)
        )
    return not is_far and answer.objection(actual) is None


class Audit:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._found: list[dict[str, Any]] = []
        self._constants: list[float] = []
        # For each trivial answer, as (kind, description): whether it passed on each family so far.
        self._trivial: dict[tuple[str, str], dict[str, bool]] = {}

    def note(self, kind: str, detail: str) -> None:
        entry = {"task": self._task.name, "kind": kind, "detail": detail}
        self._found += [entry] if entry not in self._found else []

    def is_repeatable(self, first: Answer) -> bool:
        """Also finds out whether the reference has a state, or writes to its inputs."""
        task = self._task
        if task.answer(first.model, first.inputs, reset=False).objection(first.expected, calibrated=False):
            if task.answer(first.model, first.inputs).objection(first.expected, calibrated=False):
                self.note("random", "the reference is random: the same inputs give different answers")
                return False
            task.has_state = True
            self.note(
                "state", "the reference keeps a state between calls, so each call starts by resetting it"
            )
        if task.writes_inputs:
            self.note(
                "writes_inputs", "the reference changes its inputs, so each call starts by copying them"
            )
        return True

    def _trivial_answers(self, answer: Answer) -> Iterator[tuple[tuple[str, str], Arrays]]:
        if not self._constants:
            self._constants = [
                float(flat.min()) / 2 + float(flat.max()) / 2 if flat.size else 0 for flat in answer.expected
            ]
        yield ("zeros", "zeros pass"), tuple(map(np.zeros_like, answer.expected))
        with np.errstate(all="ignore"):
            constants = tuple(map(np.full_like, answer.expected, self._constants))
        yield ("constant", f"the constant {self._constants[0]:.6g} passes"), constants
        for position, given in enumerate(answer.inputs if len(answer.outputs) == 1 else ()):
            form = answer.outputs[0].form
            if isinstance(given, torch.Tensor) and tuple(given.shape) == form.shape:
                yield ("input", f"a copy of input {position} passes"), (form.flatten(on_host(given)),)

    def try_trivial_answers(self, answer: Answer, family: Family) -> None:
        """The task's own inputs come first, and an answer that fails on those is not tried again."""
        for key, actual in self._trivial_answers(answer):
            passed = self._trivial.setdefault(key, {})
            if passed.get(OWN.title, True):
                passed[family.title] = passed.get(family.title, True) and _passes(answer, actual)

    def try_inputs(self, answer: Answer, family: Family) -> None:
        other = self._task.draw(family)
        for position, (given, replacement) in enumerate(zip(answer.inputs, other, strict=True)):
            pairs = zip(arrays_in(given), arrays_in(replacement), strict=False)
            if any(a.shape == b.shape and not torch.equal(a.cpu(), b) for a, b in pairs):
                inputs = [*answer.inputs[:position], replacement, *answer.inputs[position + 1 :]]
                if self._gives_the_same(answer, answer.model, inputs):
                    self.note("unused_input", f"input {position} has no effect on the answer")

    def try_parameters(self, answer: Answer, every_one: bool) -> None:
        """`answer` is that of a model with moved parameters, in which no scale of 0 hides another."""
        parameters, model = self._task.parameters, answer.model
        names = sorted(parameters.trained, key=lambda name: parameters.initial[name].numel())
        unused = []
        for name in names[: None if every_one else _MOST_PARAMETERS_TRIED]:
            moved = model.tensors()[name].detach().clone()
            model.reset()
            model.assign({name: parameters.initial[name]})
            unused += [name] if self._gives_the_same(answer, model, answer.inputs) else []
            model.reset()
            model.assign({name: moved})
        if unused:
            self.note(
                "unused_parameter", f"these parameters have no effect on the answer: {', '.join(unused)}"
            )

    def _gives_the_same(self, answer: Answer, model: Instance, inputs: list[Any]) -> bool:
        try:
            other = self._task.answer(model, inputs)
        except Exception:
            return False  # The inputs must agree with each other, which is an effect.
        return other.outputs == answer.outputs and not answer.objection(other.expected, calibrated=False)

    def weaknesses(self) -> list[dict[str, Any]]:
        passing = {key: passed for key, passed in self._trivial.items() if passed.get(OWN.title)}
        for (kind, description), passed in passing.items():
            if kind == "constant" and ("zeros", "zeros pass") in passing:
                continue
            catchers = [title for title, passes in passed.items() if not passes]
            where = (
                f"on {OWN.title}, but not on {catchers[0]}"
                if catchers
                else "on all the inputs that were tried"
            )
            self.note(kind, f"{description} {where}")
        return self._found
