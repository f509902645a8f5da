"""The judge's end of a model's process: asking it, bounding it, stopping it and reading its memory."""

import contextlib
import json
import os
import resource
import select
import signal
import time
from multiprocessing.connection import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._harness import Failed, WrongAnswer
from .launcher import Launcher
from .request import format_bytes

Reply: TypeAlias = Any
"""What a request returned, after a trip through JSON."""

_WATCH_SECONDS = 0.05
_MOST_REPLY_BYTES = 16_000_000
_MOST_PRINTED_BYTES = 16_000_000
_SHOWN_BYTES = 64_000


class Process:
    """It runs only while it is being asked, or it could slow down the others, or finish its work late."""

    def __init__(self, launcher: Launcher, memory_limit: int) -> None:
        self._launcher, self._memory_limit = launcher, memory_limit
        self._channel, theirs = Pipe()
        self._output, printing = os.pipe()
        with theirs, open(printing, "wb"):
            self._id: int | None = launcher.start(theirs.fileno(), printing)
        self._events = select.poll()
        for descriptor in (self._channel.fileno(), self._output):
            self._events.register(descriptor, select.POLLIN)
        self._is_stopped = False
        self._printed = 0
        self._watched = time.monotonic()

    def close(self) -> str:
        """Says how it ended."""
        if self._id is None:
            return "has ended"
        process, self._id = self._id, None
        ending = self._launcher.end(process)
        self._channel.close()
        os.close(self._output)
        return ending

    def _fail(self, reason: str | None = None) -> NoReturn:
        ending = self.close()
        raise Failed(reason or f"it {ending}")

    def _signal(self, number: int) -> None:
        if self._id is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._id, number)
        self._is_stopped = number == signal.SIGSTOP

    def stop(self) -> None:
        self._signal(signal.SIGSTOP)

    def _relay_output(self) -> None:
        text = os.read(self._output, 1 << 16)
        if not text:
            self._events.unregister(self._output)
        with contextlib.suppress(OSError):
            os.write(2, text[: max(_SHOWN_BYTES - self._printed, 0)])
        self._printed += len(text)
        if self._printed > _MOST_PRINTED_BYTES:
            self._fail(f"it printed more than {format_bytes(_MOST_PRINTED_BYTES)} of output")

    def _watch(self) -> None:
        pages = Path(f"/proc/{self._id}/statm").read_text().split()
        if pages[0] == "0":
            self._fail()  # It has ended, and a child of its own holds the channel open.
        if int(pages[1]) * resource.getpagesize() > self._memory_limit:
            self._fail(f"it took more than {format_bytes(self._memory_limit)} of memory")

    def _wait(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while True:
            ready = dict(self._events.poll(1000 * _WATCH_SECONDS))
            if self._output in ready:
                self._relay_output()
            if (now := time.monotonic()) - self._watched > _WATCH_SECONDS:
                self._watched = now
                self._watch()
            if self._channel.fileno() in ready:
                return
            if now > deadline:
                self._fail(f"it hung: no answer for {timeout:.3g} s (see --timeout)")

    def ask(self, request: tuple[Any, ...], timeout: float, descriptor: int | None = None) -> Reply:
        """One of server._Server's methods, and its arguments."""
        if self._is_stopped:
            self._signal(signal.SIGCONT)
        try:
            self._channel.send(request)
            if descriptor is not None:
                send_handle(self._channel, descriptor, self._id)
            self._wait(timeout)
            reply = dict(json.loads(self._channel.recv_bytes(_MOST_REPLY_BYTES)))
        except (OSError, EOFError):
            self._fail()
        except (ValueError, TypeError):
            self._fail("it wrote to the judge's channel")
        if "value" not in reply:
            self.close()
            raise WrongAnswer(reply["wrong"]) if "wrong" in reply else Failed(reply.get("error"))
        return reply["value"]

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
        memory = np.empty(size, np.uint8)
        try:
            with open(f"/proc/{self._id}/mem", "rb", buffering=0) as file:
                file.seek(address)
                done = 0
                while done < size:
                    if not (count := file.readinto(memory[done:].data)):
                        self._fail()
                    done += count
        except PermissionError:
            self._fail(
                "this system does not let the judge read its children's memory (ptrace_scope is above 1)"
            )
        except OSError:
            raise WrongAnswer("it returned a tensor whose memory is gone") from None
        return memory
