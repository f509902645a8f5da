"""Judging one task, from its file to its results."""

import contextlib
from typing import Any

import torch

from .._gpu import device_name
from .._harness import Failed, Options, Unavailable, Work, describe
from .contestant import Contestant
from .launcher import Launcher
from .request import BASELINE, Entry, Request
from .screening import Screening
from .task import Task
from .timing import NoContest, Timing

_SECONDS = 0.25


def _options(entry: Entry, request: Request) -> Options:
    gpu = None if request.device == "cpu" else device_name(torch.device(request.place))
    return Options("judge", entry.name, request.seed, _SECONDS, torch.get_num_threads(), gpu)


def without_contest(entry: Entry, request: Request, failure: Failed) -> dict[str, Any]:
    names = list(entry.candidates) or [entry.name.rpartition("/")[2] if entry.lacks_candidate else BASELINE]
    return NoContest(failure).run(dict.fromkeys(names, print), names[0], Work(), _options(entry, request))


def _text_of(value: object) -> int | str:
    if isinstance(value, tuple | list):
        return "x".join(map(str, value))
    return value if type(value) is int else str(value)


def _describe_rows(rows: list[dict[str, Any]], task: Task, contestants: list[Contestant]) -> None:
    """Rows of other sizes or another type get another name, so that they are never compared."""
    params = {str(name): _text_of(value) for name, value in task.sizing.sizes.items()}
    params |= {"dtype": task.request.dtype} if task.request.dtype else {}
    unmatched = {each.name: each.match.unmatched for each in contestants if task.request.inputs == "all"}
    for row in rows:
        row["params"] = params
        row["case"] += "".join(f"/{name}={value}" for name, value in params.items())
        if names := unmatched.get(row["variant"]):
            row["unmatched_parameters"] = names
            warning = f"{row['variant']} has nothing that matches these parameters: {', '.join(names)}"
            row["warnings"] = [*row.get("warnings", ()), warning]


def _time(task: Task, entry: Entry, contestants: list[Contestant]) -> dict[str, Any]:
    footprint = task.sizing.footprint
    work = Work(
        footprint.parameters + footprint.inputs + footprint.outputs, footprint.outputs, footprint.flops, True
    )
    timing = Timing(task)
    if task.request.device != "cpu":
        work = work.on_gpu(timing.tolerance.precision or "float32")
    if not task.sizing.is_measured:
        work = work._replace(bytes=footprint.parameters + footprint.inputs, bytes_written=0)
        timing.warnings = [
            "the task does not run on PyTorch's meta device, so only the bytes it reads were counted"
        ]
    return timing.run(
        {each.name: each for each in contestants}, BASELINE, work, _options(entry, task.request)
    )


def _hold(
    entry: Entry, request: Request, launcher: Launcher, closing: contextlib.ExitStack
) -> dict[str, Any]:
    task = Task(entry, request)
    contestants = [Contestant(task, *named) for named in ({BASELINE: entry.path} | entry.candidates).items()]
    for contestant in contestants:
        closing.callback(contestant.close)
    screening = Screening(task, contestants[1:])
    try:
        screening.run(launcher)
        if not entry.candidates:
            raise Unavailable("there is no candidate")
        contestants[0].start(launcher)
        document = _time(task, entry, contestants)
    except Failed as failure:
        document = without_contest(entry, request, failure)
    document["results"] = document["results"] if entry.candidates else []
    _describe_rows(document["results"], task, contestants)
    return document | {"weaknesses": screening.audit.weaknesses()}


def hold_contest(entry: Entry, request: Request, launcher: Launcher) -> dict[str, Any]:
    """A results document. A task that cannot be used raises ValueError, unless it is one of many."""
    if entry.lacks_candidate:
        return without_contest(entry, request, Unavailable("no candidate has this task's name"))
    try:
        with contextlib.ExitStack() as closing:
            return _hold(entry, request, launcher, closing)
    except (Exception, SystemExit) as error:
        reason = str(error) if type(error) is ValueError else describe(error)
        if not entry.is_one_of_many:
            raise ValueError(f"{entry.path}: {reason}") from error
        return without_contest(entry, request, Failed(f"the task cannot be used: {reason}"))
