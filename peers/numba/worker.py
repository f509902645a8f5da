"""Numba as a self-timed worker in the kernels suite.

Usage: worker.py WORKLOAD exact|fast JOB
"""

import importlib
import json
import socket
import sys
import time
from typing import Any

import numba_kernels
import numpy as np
from numba_kernels import Array

CHANNEL = 3


def aligned(size: int) -> Array:
    block = np.ones(size + 64, np.uint8)
    return block[-block.ctypes.data % 64 :][:size].view(np.float32)


class Worker:
    def __init__(self, name: str, math: str, job: str) -> None:
        numba = importlib.import_module("numba")
        self.kernel = numba.njit(getattr(numba_kernels, name), fastmath=math == "fast", error_model="numpy")
        self.job = json.loads(job)
        self.channel = socket.socket(fileno=CHANNEL).makefile("rwb")
        self.sets: dict[int, list[Any]] = {}
        self.outputs: list[Array] = []

    def receive(self, argument: list[int] | float) -> Array:
        if not isinstance(argument, list):
            return np.float32(argument)
        array = aligned(4 * int(np.prod(argument)))
        self.channel.readinto(array.data.cast("B"))
        return array.reshape(argument)

    def call(self, arguments: list[Any]) -> None:
        for left in range(self.job["steps"], 0, -1):
            output = self.outputs[1 - left % 2]
            self.kernel(output, *arguments)
            arguments = [output]

    def prepare(self, request: dict[str, Any]) -> None:
        if request["inputs"] or request["set"] not in self.sets:
            self.sets[request["set"]] = [self.receive(argument) for argument in self.job["arguments"]]
        if not self.outputs:
            shape = [*reversed(self.job["output"]), -1]
            self.outputs = [aligned(request["outputs"][0]).reshape(shape) for _ in range(2)]
            self.outputs = [each[..., 0] if each.shape[-1] == 1 else each for each in self.outputs]
            self.call(self.sets[request["set"]])  # Compiles it.
        self.outputs[0].fill(np.nan)

    def run(self, request: dict[str, Any]) -> float:
        sets = list(self.sets.values())
        start = time.perf_counter()
        for call in range(request["repeats"]):
            self.call(sets[(request["set"] + call) % len(sets)])
        return time.perf_counter() - start

    def serve(self) -> None:
        for line in self.channel:
            request = json.loads(line)
            if request["do"] == "prepare":
                self.prepare(request)
            reply = {"seconds": self.run(request)} if request["do"] == "run" else {}
            self.channel.write(json.dumps(reply).encode() + b"\n")
            if request["do"] == "fetch":
                self.channel.write(self.outputs[0].tobytes())
            self.channel.flush()


if __name__ == "__main__":
    Worker(*sys.argv[1:]).serve()
