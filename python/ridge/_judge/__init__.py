"""`ridge.judge`: KernelBench's tasks and candidates, through the harness. docs/judge.md is its manual.

The judge's process loads the task (source, sizes, task) and keeps the clock, the seeds and the right answers.
Each model that is timed runs in a process of its own (launcher, contestant, server), and finds its inputs in
shared memory (shelf). Candidates are first tried on every family of inputs (screening), while the task is
examined (audit). Those that pass go to the harness (timing).

This module and the launcher do not import PyTorch, which `import ridge` must not need.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from .._harness import choose_seed
from .._results import BenchResult
from .request import Request, find_entries, parse_bytes
from .session import Session, fast_p, join

PathLike: TypeAlias = str | os.PathLike[str]


def judge(
    task: PathLike,
    candidates: PathLike | Iterable[PathLike] = (),
    *,
    fit: int | str | None = None,
    set: Mapping[str, Any] | None = None,
    device: str = "cpu",
    dtype: str | None = None,
    inputs: Literal["all", "task"] = "all",
    any_shape: bool = False,
    seed: int | None = None,
    timeout: float | None = None,
) -> BenchResult:
    """Checks candidates against a KernelBench task, and times those that are right against its `Model`.

    Each candidate runs in a process of its own, but that is no sandbox for hostile code.

    Args:
        task: A file that defines `Model`, `get_inputs` and `get_init_inputs`, or a folder of them.
        candidates: Files that define `ModelNew`; with a folder of tasks, a folder of their namesakes.
            With none, the task is only audited (`result.weaknesses`).
        fit: Shrinks the task's sizes until judging it takes this much memory, such as "1GB".
        set: New values for the task's global variables.
        device: "cpu", "cuda[:N]" or "hip[:N]". A GPU's calls are timed by its events.
        dtype: Casts the models and the inputs to "float32", "float16", "bfloat16" or "float64".
        inputs: With "task", leaves out the signed, small and large inputs, and does not move parameters.
        any_shape: Candidates must also be right on inputs of other shapes.
        seed: Replays the run whose `result.seed` this is. By default one is drawn.
        timeout: The seconds after which a candidate has hung: by default 600 to load, and 60 for a call.
    """
    paths = [candidates] if isinstance(candidates, str | os.PathLike) else list(candidates)
    request = Request(
        choose_seed(seed),
        None if fit is None else parse_bytes(fit),
        dict(set or {}),
        device,
        None if dtype is None else str(dtype).removeprefix("torch."),
        inputs,
        any_shape,
        timeout,
    )
    entries = find_entries(os.fspath(task), [os.fspath(path) for path in paths], request)
    with Session(request) as session:
        document = join([session.judge(entry) for entry in entries])
    if entries[0].is_one_of_many and paths:
        document["fast_p"] = fast_p(document["results"])
    return BenchResult(document)
