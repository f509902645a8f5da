"""Trying the candidates on every family of inputs, before any is timed."""

import zlib
from typing import Any

import torch

from .._harness import Failed, WrongAnswer, describe
from .audit import Audit
from .contestant import INITIAL, MOVED, Contestant
from .families import FAMILIES, HUGE, LARGE, NEAR_ONE, OWN, SIGNED, Family
from .instance import Instance
from .launcher import Launcher
from .shelf import Shelf
from .source import Sizes
from .task import Answer, Task


class Screening:
    def __init__(self, task: Task, candidates: list[Contestant]) -> None:
        self._task, self._candidates = task, candidates
        self.audit = Audit(task)
        self._vouched: set[str] = set()
        self._given: set[tuple[object, ...]] = set()  # A candidate's name, and digests of one answer.

    def _standing(self, moved: frozenset[str] | None = None) -> list[Contestant]:
        return [each for each in self._candidates if not each.failure and moved in (None, each.match.moved)]

    def _try(self, candidate: Contestant, model: str, shelf: Shelf, answer: Answer) -> None:
        candidate.show(0, shelf)
        try:
            actual = candidate.results(candidate(0, model), answer.outputs)
        finally:
            changed = shelf.mend()
        if changed:
            raise WrongAnswer(f"it changed input {changed[0]}, which is read-only")
        given = (candidate.name, *(zlib.crc32(flat.data) for flat in actual))
        if objection := answer.objection(actual):
            hint = "; it gave an earlier answer again, as if it remembers" if given in self._given else ""
            raise WrongAnswer(objection + hint)
        self._given.add(given)
        if answer.was_unstable:
            self.audit.note(
                "imprecise", f"rounding decides the answer on {answer.family.title}, so any passes"
            )
        if candidate.name not in self._vouched and not answer.family.is_extreme:
            if answer.vouches_for(actual):
                self._vouched.add(candidate.name)
            else:
                self._note_imprecision()

    def _note_imprecision(self) -> None:
        self.audit.note("imprecise", f"the reference's own error is large beside its answer on {OWN.title}")

    def _try_all(self, candidates: list[Contestant], model: str, answer: Answer, title: str) -> None:
        shelf = Shelf(answer.inputs) if candidates else None
        for candidate in candidates:
            assert shelf
            with candidate.trying(f"on {title}"):
                self._try(candidate, model, shelf, answer)

    def _answer(
        self, model: Instance, family: Family, title: str, sizes: Sizes | None = None
    ) -> Answer | None:
        """None for inputs that are outside the task."""
        try:
            answer = self._task.answer(model, self._task.draw(family, sizes), family)
        except Exception as error:
            self.audit.note(
                "dropped_family", f"{title} were left out: the reference fails ({describe(error)})"
            )
            return None
        if not answer.is_finite and self._is_finite:
            self.audit.note("dropped_family", f"{title} were left out: the reference is not finite on them")
            return None
        return answer

    def _try_huge(self, candidates: list[Contestant], which: str, model: Instance) -> None:
        """Many references overflow on these too, which is no weakness."""
        try:
            answer = self._task.answer(model, self._task.draw(HUGE), HUGE)
        except Exception:
            return
        if answer.is_finite:
            self._try_all(candidates, which, answer, HUGE.title)

    def _try_families(self, moved: frozenset[str], is_audited: bool) -> None:
        task = self._task
        model, which, suffix = task.reference, INITIAL, ""
        if moved:
            model, which, suffix = task.build(moved), MOVED, ", with moved parameters"
            parameters = Shelf(task.parameters.moved(moved), is_watched=False)
            for candidate in self._standing(moved):
                with candidate.trying("while loading"):
                    candidate.build_moved(parameters)
            del parameters
        for family in FAMILIES if moved else FAMILIES[1:]:
            answer = self._answer(model, family, family.title)
            if not answer and family is LARGE:
                family, answer = NEAR_ONE, self._answer(model, NEAR_ONE, NEAR_ONE.title)
            if not answer:
                continue
            self._try_all(self._standing(moved), which, answer, family.title + suffix)
            if is_audited:
                self.audit.try_trivial_answers(answer, family._replace(title=family.title + suffix))
            if is_audited and family is SIGNED:
                self.audit.try_inputs(answer, family)
                self.audit.try_parameters(answer, every_one=not self._candidates)
        if self._standing(moved) and task.dtype != torch.float16:
            self._try_huge(self._standing(moved), which, model)
        for candidate in self._standing(moved) if moved else ():
            with candidate.trying("after its checks"):
                candidate.drop_moved()

    def _try_other_shapes(self) -> None:
        others = self._task.sizing.other_shapes()
        if not others:
            self.audit.note("one_shape", "no size changes the inputs' shapes and leaves the model as it is")
        family = SIGNED if self._task.request.inputs == "all" else OWN
        for sizes, shapes in others:
            title = f"inputs of another shape ({shapes})"
            reference = self._task.reference
            if answer := self._answer(reference, family, title, sizes) or self._answer(
                reference, OWN, title, sizes
            ):
                self._try_all(self._standing(), INITIAL, answer, title)

    def run(self, launcher: Launcher) -> None:
        """Raises Failed if the task cannot judge anything."""
        task = self._task
        first = task.answer(task.reference, task.draw())
        self._is_finite = first.is_finite
        if not self._is_finite:
            self.audit.note("not_finite", "the reference has NaN or infinite elements on the task's inputs")
        if not self.audit.is_repeatable(first):
            raise Failed("the task's reference is random, so no answer can be checked")
        for candidate in self._candidates:
            candidate.start(launcher)
        self._try_all(self._standing(), INITIAL, first, OWN.title)
        # Two draws, since a constant passes for any one number.
        self.audit.try_trivial_answers(first, OWN)
        self.audit.try_trivial_answers(task.answer(task.reference, task.draw()), OWN)
        if not self._candidates and first.is_imprecise:
            self._note_imprecision()
        if task.request.inputs == "task":
            self.audit.try_inputs(first, OWN)
        del first
        if task.request.inputs == "all":
            everything = frozenset(task.parameters.initial)
            groups: dict[frozenset[str], Any] = dict.fromkeys(
                [everything, *(c.match.moved for c in self._standing())]
            )
            for moved in groups:
                self._try_families(moved, is_audited=moved == everything)
        if task.request.any_shape:
            self._try_other_shapes()
        for candidate in self._standing():
            if candidate.name not in self._vouched:
                with candidate.trying("it cannot be judged"):
                    raise Failed(
                        "the task's reference is too imprecise to tell a right answer from a wrong one"
                    )
