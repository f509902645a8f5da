"""A candidate, or the baseline, as the judge sees it."""

import contextlib
import math
import pickle
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._harness import Arrays, Failed, WrongAnswer, describe
from .instance import Summary
from .launcher import Launcher
from .parameters import Match
from .process import Process, Reply
from .request import BASELINE
from .shelf import Shelf
from .sizes import available_memory
from .source import Sizes
from .task import Output, Task

_LOADING_SECONDS = 600
_CALL_SECONDS = 60
# A slow task's candidates get this many times what its reference takes, and this many times its memory.
_SLACK = 20
_LIBRARIES_BYTES = 4_000_000_000

INITIAL, MOVED = "initial", "moved"


def _as_numbers(memory: NDArray[np.uint8], dtype: str) -> NDArray[Any]:
    """Without PyTorch, whose threads would spin into the next timing."""
    if dtype == "torch.bfloat16":
        return (memory.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return memory.view(dtype.removeprefix("torch."))


class Contestant:
    """Once it has a `failure`, its process is gone and its row will say that."""

    def __init__(self, task: Task, name: str, path: Path) -> None:
        self.task, self.name, self.path = task, name, path
        self.failure: Failed | None = None
        self.match = Match(frozenset(), {}, [])
        self._resources = contextlib.ExitStack()
        self._shelved: dict[str | int, tuple[int, int]] = {}
        self._has_run = False
        self.round_trip_seconds = 0.0
        """Of its latest call, by the judge's clock."""
        self.reported_seconds: Reply = None
        """Of the same call, by a GPU's events in its own process."""

    def start(self, launcher: Launcher) -> None:
        task = self.task
        limit = min(_LIBRARIES_BYTES + 2 * task.sizing.footprint.need(), available_memory() * 3 // 4)
        scratch = self._resources.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self._process = Process(launcher, limit)
        self._resources.callback(self._process.close)
        sizes: Sizes = {name: now for name, (_, now) in task.variables.items()}
        written = {name: before for name, (before, _) in task.variables.items()}
        what = ("Model", task.sizing.sizes, None) if self.name == BASELINE else ("ModelNew", sizes, written)
        with self.trying("while loading"):
            habits = task.has_state, task.writes_inputs, task.reference.returns_one_tensor
            self._ask("configure", task.request.place, torch.get_num_threads(), *habits)
            self._ask("load", self.path, *what, task.load_seed, scratch)
            inventory = self.build(INITIAL)
            self.match = task.parameters.match({name: Summary(*value) for name, value in inventory.items()})

    def close(self) -> None:
        self._resources.close()

    @contextlib.contextmanager
    def trying(self, when: str) -> Iterator[None]:
        """A failure inside is the contestant's, and is kept."""
        try:
            yield
        except Exception as error:
            self.failure = (WrongAnswer if isinstance(error, WrongAnswer) else Failed)(
                f"{when}: {describe(error)}"
            )
            self.close()
        self._process.stop()

    def _ask(self, *request: object, descriptor: int | None = None) -> Reply:
        # The first call may compile.
        is_quick = self._has_run and request[0] == "call"
        usual = max(_CALL_SECONDS if is_quick else _LOADING_SECONDS, _SLACK * self.task.call_seconds)
        return self._process.ask(request, self.task.request.timeout or usual, descriptor)

    def build(self, model: str) -> Reply:
        self._has_run = False
        task = self.task
        return self._ask("build", model, pickle.dumps(task.init_inputs), task.build_seed, task.dtype)

    def build_moved(self, parameters: Shelf) -> None:
        self.build(MOVED)
        self.show("parameters", parameters)
        self._ask("move", MOVED, self.match.names)

    def drop_moved(self) -> None:
        self._ask("drop", MOVED)

    def show(self, key: str | int, shelf: Shelf) -> None:
        place, version = self._shelved.get(key, (None, None))
        if version != shelf.version:
            is_new = place != shelf.place
            self._ask("shelve", key, shelf.layout, is_new, descriptor=shelf.descriptor if is_new else None)
            self._shelved[key] = shelf.place, shelf.version

    def __call__(self, key: int, model: str = INITIAL) -> Reply:
        """Runs it on a shelf that it was shown, and returns where the results are."""
        started = time.perf_counter()
        places, self.reported_seconds = self._ask("call", model, key)
        self.round_trip_seconds = time.perf_counter() - started
        self._has_run = True
        return places

    def results(self, places: Reply, outputs: list[Output]) -> Arrays:
        """To be called straight after the call."""
        self._process.stop()
        if len(places) != len(outputs):
            raise WrongAnswer(f"it returned {len(places)} tensors, not {len(outputs)}")
        for number, ((dtype, shape, device, _, _), output) in enumerate(zip(places, outputs, strict=True)):
            for what, got, wanted in (
                ("has the shape", tuple(shape), output.form.shape),
                ("has the type", dtype, output.dtype),
                ("is on", device, self.task.request.place),
            ):
                if got != wanted:
                    raise WrongAnswer(f"output {number} {what} {got}, not {wanted}")
        if self.task.request.device != "cpu":
            places = self._ask("download")
            self._process.stop()
        return tuple(self._read(place, output) for place, output in zip(places, outputs, strict=True))

    def _read(self, place: Reply, output: Output) -> NDArray[Any]:
        *_, strides, address = place
        shape, size = output.form.shape, getattr(torch, output.dtype.removeprefix("torch.")).itemsize
        flat = _as_numbers(self._process.read(address, math.prod(shape) * size), output.dtype)
        order = sorted(range(len(shape)), key=strides.__getitem__, reverse=True)
        return output.form.flatten(flat.reshape([shape[axis] for axis in order]).transpose(np.argsort(order)))
