"""The harness's case for a task: the variants are contestants, and the inputs are the task's own."""

import collections
import statistics
import time
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from .._arguments import fingerprint
from .._harness import Arrays, Case, Failed, RunningCase, Tolerance, Unavailable, WrongAnswer
from .contestant import Contestant
from .request import BASELINE
from .shelf import Shelf
from .task import Task

_SETS = 2
_OVERHEADS_KEPT = 15


def _let_threads_sleep() -> None:
    """PyTorch's spin for a while after the reference, on cores that the contestants need."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


class Timing(RunningCase):
    def __init__(self, task: Task) -> None:
        self._task = task
        self._answers = [task.answer(task.reference, task.draw()) for _ in range(_SETS)]
        self._outputs = self._answers[0].outputs
        if self._answers[1].outputs != self._outputs:
            raise Failed(
                "the shape of the task's result depends on its inputs' values, so it cannot be timed"
            )
        self._shelves = [Shelf(answer.inputs) for answer in self._answers]
        self._seen = {fingerprint(answer.inputs) for answer in self._answers}
        self._filled: set[int] = set()
        self._in_trial = False
        self._overheads = collections.deque([0.0], maxlen=_OVERHEADS_KEPT)
        self.reports_seconds = task.request.device != "cpu"
        self.input_sets = [(number,) for number in range(_SETS)]
        self.outputs = [(output.form.compared_type, output.form.length) for output in self._outputs]
        self.tolerance = self._answers[0].tolerance

    def fill(self, number: int) -> None:
        if number in self._filled:
            answer = self._task.answer(self._task.reference, self._task.draw())
            if (contents := fingerprint(answer.inputs)) in self._seen or answer.outputs != self._outputs:
                raise Unavailable(
                    "get_inputs gave the same values again, or ones with another shape of result"
                )
            self._seen.add(contents)
            self._answers[number] = answer
            self._shelves[number].put(answer.inputs)
        self._filled.add(number)
        _let_threads_sleep()

    def reference(self, number: int) -> Arrays:
        return self._answers[number].expected

    def precise_reference(self, number: int) -> Arrays:
        try:
            return self._answers[number].precise
        finally:
            _let_threads_sleep()

    def prepare(self, variant: Callable[..., Any]) -> None:
        contestant = cast(Contestant, variant)
        if contestant.failure:
            raise contestant.failure

    def begin_trial(self, variant: Callable[..., Any], number: int) -> None:
        for key, shelf in enumerate(self._shelves):
            shelf.mend()
            cast(Contestant, variant).show(key, shelf)
        self._in_trial = True

    def seconds_of(self, variant: Callable[..., Any]) -> float:
        """A candidate could tamper with the events in its process. The baseline cannot, and shows how much
        of a round trip is no part of the call. No candidate is let off more than twice that."""
        contestant = cast(Contestant, variant)
        reported, round_trip = contestant.reported_seconds, contestant.round_trip_seconds
        if type(reported) is not float or not 0 < reported <= round_trip:
            return round_trip
        if contestant.name == BASELINE:
            self._overheads.append(round_trip - reported)
        return max(reported, round_trip - 2 * statistics.median(self._overheads))

    def fetch(self, variant: Callable[..., Any], number: int, result: object) -> Arrays:
        return cast(Contestant, variant).results(result, self._outputs)

    def judge_arguments(self, number: int) -> None:
        changed = [position for shelf in self._shelves for position in shelf.mend(self._in_trial)]
        self._in_trial = False
        if changed:
            raise WrongAnswer(f"it changed input {changed[0]}, which is read-only")

    def explain(self, error: BaseException) -> tuple[bool, bool, bytes]:
        for shelf in self._shelves:
            shelf.mend()
        self._in_trial = False
        return super().explain(error)


class NoContest(Case):
    """Gives each variant a row with one failure, and runs nothing."""

    has_inputs = has_precise_reference = False

    def __init__(self, failure: Failed) -> None:
        self._failure = failure
        self.input_sets, self.outputs, self.tolerance = [()] * _SETS, [(np.dtype(np.int8), 0)], Tolerance()

    def reference(self, number: int) -> Arrays:
        return ()

    def prepare(self, variant: Callable[..., Any]) -> None:
        raise self._failure
