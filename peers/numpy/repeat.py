"""numpy or PyTorch as a self-timed worker in the repeat suite.

Neither has one call that repeats into a given buffer, and which spelling is fastest depends on the case. So
the worker times every spelling below before it starts, and stands on the fastest.

Usage: repeat.py numpy|pytorch DTYPE C|F SHAPE INNER OUTER given|allocated
"""

import importlib
import itertools
import json
import math
import os
import socket
import sys
import time
from collections.abc import Callable
from io import BufferedRWPair
from pathlib import Path
from types import ModuleType
from typing import Any

Array = Any  # A numpy array or a PyTorch tensor.
Spelling = Callable[[Array], Array]

CHANNEL = 3
MOST_SLICES = 16  # With more copies than this, one pass for each is never the fastest.
SPIN_SECONDS = 0.003  # Long enough for OpenMP's threads to stop spinning, given the settings in main().


class Repeat:
    """The spellings that both libraries share. An axis of the output is three: outer, size and inner."""

    def __init__(self, library: ModuleType, shape: list[int], inner: list[int], outer: list[int]) -> None:
        self.library, self.shape, self.inner, self.outer = library, shape, inner, outer
        self.split_output = [extent for axis in zip(outer, shape, inner, strict=True) for extent in axis]
        self.split_source = [extent for size in shape for extent in (1, size, 1)]
        self.output: Array = None

    def destination(self, source: Array) -> Array:
        if self.output is None:
            return self.library.empty(self.split_output, dtype=source.dtype)
        return self.output

    def broadcast(self, source: Array) -> Array:
        output = self.destination(source)
        output[...] = source.reshape(self.split_source)
        return output

    def slice_by_slice(self, source: Array) -> Array:
        output = self.destination(source)
        choices = [[slice(None)] if place % 3 == 1 else range(n) for place, n in enumerate(self.split_output)]
        for index in itertools.product(*choices):
            output[index] = source
        return output

    def own_functions(self, source: Array) -> Array:
        repeat = getattr(self.library, "repeat_interleave", None) or self.library.repeat
        for axis, count in reversed(list(enumerate(self.inner))):
            if count > 1:
                source = repeat(source, count, axis)
        return self.library.tile(source, self.outer) if math.prod(self.outer) > 1 else source

    def stack(self, source: Array) -> Array:
        """For one count that is not 1."""
        place = next(place for place, n in enumerate(self.split_output) if place % 3 != 1 and n > 1)
        copies = [source.reshape(self.split_source)] * self.split_output[place]
        return self.library.concatenate(copies, place, out=self.destination(source))

    def spellings(self) -> list[Spelling]:
        counts = [count for count in self.inner + self.outer if count > 1]
        found: list[Spelling] = [self.broadcast]
        if self.output is None and counts:
            found.append(self.own_functions)
        if math.prod(counts) <= MOST_SLICES:
            found += [self.slice_by_slice, self.stack] if len(counts) == 1 else [self.slice_by_slice]
        return found


def seconds_for(spelling: Spelling, source: Array) -> float:
    start = time.perf_counter()
    spelling(source)
    return time.perf_counter() - start


def available_memory() -> int:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return int(fields["MemAvailable"].split()[0]) * 1024


class Worker:
    def __init__(self, channel: BufferedRWPair, arguments: list[str]) -> None:
        name, self.dtype, self.order, *lists, destination = arguments
        self.channel = channel
        self.numpy = importlib.import_module("numpy")
        self.torch = importlib.import_module("torch") if name == "pytorch" else None
        self.repeat = Repeat(self.torch or self.numpy, *(list(map(int, text.split(","))) for text in lists))
        self.allocates = destination == "allocated"
        self.sources: dict[int, Array] = {}
        self.fastest: Spelling | None = None
        self.result: Array = None

    def adopt(self, array: Array) -> Array:
        return self.torch.from_numpy(array) if self.torch else array

    def touched_buffer(self, size: int) -> Array:
        """Aligned to a cache line and on huge pages, as the harness's own buffers are."""
        block = self.numpy.ones(size + 64, "uint8")
        return block[-block.ctypes.data % 64 :][:size].view(self.dtype)

    def prepare(self, request: dict[str, Any]) -> dict[str, Any]:
        for size in request["inputs"]:
            source = self.touched_buffer(size)
            self.channel.readinto(source.data.cast("B"))
            self.sources[request["set"]] = self.adopt(source.reshape(self.repeat.shape, order=self.order))
        if self.fastest is None:
            # A buffer of its own, and room for the harness's, which may be untouched as yet.
            size, available = request["outputs"][0], available_memory()
            if 2.1 * size > available:
                return {
                    "unavailable": f"it needs {2.1 * size / 1e9:.3g} GB, and {available / 1e9:.3g} GB is free"
                }
            if self.torch:
                self.torch.set_num_threads(request["threads"])
            if not self.allocates:
                self.repeat.output = self.adopt(self.touched_buffer(size).reshape(self.repeat.split_output))
            source = self.sources[request["set"]]
            self.fastest = min(
                self.repeat.spellings(), key=lambda f: min(seconds_for(f, source) for _ in range(2))
            )
        if not self.allocates:
            self.numpy.asarray(self.repeat.output).view("uint8").fill(0xFF)
        return {}

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self.fastest
        sources = list(self.sources.values())
        start = time.perf_counter()
        for call in range(request["repeats"]):
            self.result = None  # Freed first, so that the next call can have its memory.
            self.result = self.fastest(sources[(request["set"] + call) % len(sources)])
        seconds = time.perf_counter() - start
        time.sleep(SPIN_SECONDS)
        return {"seconds": seconds}

    def fetch(self) -> None:
        reply(self.channel, {})
        self.channel.write(self.numpy.ascontiguousarray(self.result).data.cast("B"))
        self.channel.flush()

    def serve(self) -> None:
        for line in self.channel:
            request = json.loads(line)
            if request["do"] == "fetch":
                self.fetch()
            else:
                reply(
                    self.channel, self.prepare(request) if request["do"] == "prepare" else self.run(request)
                )


def reply(channel: BufferedRWPair, message: dict[str, Any]) -> None:
    channel.write(json.dumps(message).encode() + b"\n")
    channel.flush()


def main() -> None:
    # PyTorch asks for huge pages only when told to; numpy always does.
    os.environ.update(THP_MEM_ALLOC_ENABLE="1", KMP_BLOCKTIME="1", GOMP_SPINCOUNT="30000")
    channel = socket.socket(fileno=CHANNEL).makefile("rwb")
    try:
        worker = Worker(channel, sys.argv[1:])
    except ImportError as error:
        channel.read(sum(json.loads(channel.readline())["inputs"]))
        reply(channel, {"unavailable": f"{sys.executable}: {error}"})
    else:
        worker.serve()


if __name__ == "__main__":
    main()
