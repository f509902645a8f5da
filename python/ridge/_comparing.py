"""A script's side of `ridge compare --run`, which speaks the requests of src/bench/runner.h.

The command launches the script again and again. In the first launch the script runs as usual, and at its
end lists the calls of `ridge.bench` that it made. In each later one, a call that the command asks for waits
there, and is timed a round at a time in turns with the other script's.
"""

import atexit
import collections
import functools
import json
import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

Message: TypeAlias = dict[str, Any]
Exchange: TypeAlias = Callable[[str | None], str | None]
"""Takes the runner's reply, or None at first, and gives its next request, or None at the end."""

_CHANNEL, _HEARTBEAT = 3, 4
_UNANSWERED = "RIDGE_UNANSWERED_REQUEST"
_INVALID_ARGUMENT = 1


class Comparison:
    """The connection to the command."""

    def __init__(self) -> None:
        self._set_inheritable(False)
        self._process = os.getpid()
        self._requests = open(_CHANNEL, "rb", closefd=False)  # noqa: SIM115
        self._request: Message = json.loads(os.environ.pop(_UNANSWERED, "null")) or self._receive()
        self.is_listing: bool = self._request["do"] == "plan"
        self._plan: Message = {"status": 0, "devices": [], "jobs": []}
        self._variants: dict[str, list[str]] = {}
        self._calls = collections.Counter[str]()
        self._has_served = False
        if not self.is_listing:
            # The first launch has printed it all.
            sys.stdout.flush()
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        atexit.register(self._finish)

    @staticmethod
    def _set_inheritable(inheritable: bool) -> None:
        for descriptor in _CHANNEL, _HEARTBEAT:
            os.set_inheritable(descriptor, inheritable)

    def _receive(self) -> Message:
        """The process ends here once the command wants nothing more of it."""
        if not (line := self._requests.readline()):
            sys.stdout.flush()
            os._exit(0)
        request: Message = json.loads(line)
        return request

    def _answer(self, reply: Message) -> None:
        """Waiting for the next request keeps the script from running while the other one is timed."""
        with open(_CHANNEL, "w", closefd=False) as channel:
            print(json.dumps(reply), file=channel)
        self._request = self._receive()

    def take_part(self, name: str, variants: list[str], run: Callable[[str, int, Exchange], object]) -> None:
        """For each call of `ridge.bench`. `run` takes a name and a seed, and answers requests."""
        self._calls[name] += 1
        name += f"#{self._calls[name]}" if self._calls[name] > 1 else ""
        if self.is_listing:
            self._variants[name] = variants
            run(name, self._request["options"]["seed"], self._add_to_plan)
        elif self._request["job"]["benchmark"] == name:
            self._has_served = True
            run(name, self._request["job"]["seed"], self._relay)

    def _add_to_plan(self, reply: str | None) -> str | None:
        if reply is None:
            return json.dumps(self._request)
        plan = json.loads(reply)
        self._plan |= plan | {"jobs": self._plan["jobs"] + plan.get("jobs", [])}
        return None

    def _relay(self, reply: str | None) -> str | None:
        if reply is not None:
            is_last = self._request["do"] == "close"
            self._answer(message := json.loads(reply))
            if is_last or message["status"] != 0:
                return None
        return json.dumps(self._request)

    def _finish(self) -> None:
        if os.getpid() != self._process or hasattr(sys, "last_value"):
            return  # A forked child is ending, or the script has raised an exception.
        if self.is_listing:
            self._answer(self._plan)
        while self._request["do"] == "list":
            self._answer({"status": 0, "variants": self._variants[self._request["job"]["benchmark"]]})
        if not self._has_served:
            reason = "the script did not call ridge.bench for it this time"
            self._answer({"status": _INVALID_ARGUMENT, "message": reason})
        # The other script has its cases in another order, so this one starts again.
        self._set_inheritable(True)
        os.execve(sys.executable, sys.orig_argv, os.environ | {_UNANSWERED: json.dumps(self._request)})


@functools.cache
def current_comparison() -> Comparison | None:
    """None unless `ridge compare --run` has started this process."""
    shared = os.path.realpath(f"/proc/self/fd/{_HEARTBEAT}")
    return Comparison() if shared.startswith("/memfd:heartbeat") else None
