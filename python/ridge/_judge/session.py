"""A run of the judge, over one task or many."""

import importlib.util
import sys
from typing import Any, Self

from .._gpu import gpu_number
from .launcher import Launcher
from .request import BASELINE, Entry, Request


class Session:
    def __init__(self, request: Request) -> None:
        if importlib.util.find_spec("torch") is None:
            raise ModuleNotFoundError(f"{sys.executable} has no PyTorch, which the judge needs", name="torch")
        self._request = request

    def __enter__(self) -> Self:
        self._launcher = Launcher()  # It imports PyTorch while this process does.
        return self

    def __exit__(self, *error: object) -> None:
        self._launcher.close()

    def judge(self, entry: Entry) -> dict[str, Any]:
        import torch

        from .contest import hold_contest

        if not self._launcher.is_running:
            self._launcher.close()
            self._launcher = Launcher()
        if (gpu := gpu_number(self._request.device)) is None:
            return hold_contest(entry, self._request, self._launcher)
        if (count := torch.cuda.device_count()) <= gpu:
            found = f"only {count}" if count else "no GPU"
            raise ValueError(f"device {self._request.device}: the PyTorch of {sys.executable} finds {found}")
        torch.cuda.init()  # Only then are its generators seeded along with the CPU's.
        with torch.cuda.device(gpu):
            return hold_contest(entry, self._request, self._launcher)


def join(documents: list[dict[str, Any]]) -> dict[str, Any]:
    lists = {
        key: [item for each in documents for item in each.get(key, ())] for key in ("results", "weaknesses")
    }
    return documents[0] | lists


def fast_p(rows: list[dict[str, Any]]) -> dict[str, float]:
    """For each p, the share of tasks with a candidate that is right and more than p times as fast."""
    tasks = {row["benchmark"] for row in rows}
    right = [row for row in rows if row["status"] == "ok" and row["variant"] != BASELINE]
    return {
        str(p): len({row["benchmark"] for row in right if p == 0 or (row["speedup"] or 0) > p}) / len(tasks)
        for p in (0, 1, 2)
    }
