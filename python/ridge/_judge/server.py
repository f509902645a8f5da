"""A model's own process. It is asked in pickles and answers in JSON, since the judge does not trust it.

It never sends a result's elements. It says where they are, and the judge stops it and reads them from its
memory, so nothing that it does after answering can count.
"""

import ctypes
import json
import mmap
import os
import pickle
import resource
import signal
import sys
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path

import torch

from .._arguments import Nested, copy_of, map_arrays, seeded
from .._harness import Failed, WrongAnswer, describe
from .instance import Instance
from .shelf import Slot, map_slots
from .source import Sizes, Source

_PR_SET_PDEATHSIG = 1


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """With its elements side by side, in any order."""
    if tensor.layout != torch.strided:
        raise WrongAnswer(f"it returned a tensor of the layout {tensor.layout}")
    tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_contiguous():
        return tensor
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return tensor if tensor.permute(order).is_contiguous() else tensor.contiguous()


class _Shelved:
    """This process's view of a shelf. On a GPU, its tensors are copies."""

    def __init__(self, descriptor: int) -> None:
        self.memory = mmap.mmap(descriptor, 0)
        os.close(descriptor)
        self.tensors: dict[Slot, torch.Tensor] = {}
        self.values: Nested = None

    def read(self, layout: Nested, device: str) -> None:
        def tensor_at(slot: Slot) -> torch.Tensor:
            shared = slot.tensor_in(self.memory)
            if slot not in self.tensors:
                self.tensors[slot] = shared.to(device)
            elif device != "cpu":
                self.tensors[slot].copy_(shared)
            return self.tensors[slot]

        self.values = map_slots(tensor_at, layout)


class _Stopwatch:
    """Times a call by a GPU's events. It stops once the whole GPU is idle, so no stream can hide work."""

    def __init__(self, device: str) -> None:
        torch.cuda.set_device(device)
        self._start, self._stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._stream, self._synchronize = torch.cuda.current_stream(), torch.cuda.synchronize
        self._device = device

    def start(self) -> None:
        self._synchronize(self._device)
        self._start.record(self._stream)

    def stop(self) -> float:
        self._synchronize(self._device)
        self._stop.record(self._stream)
        self._stop.synchronize()
        return float(self._start.elapsed_time(self._stop)) / 1000


class _Server:
    """Each public method is a request."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._shelves: dict[str | int, _Shelved] = {}
        self._models: dict[str, Instance] = {}
        self._result: list[torch.Tensor] = []

    def load(self, path: Path, name: str, sizes: Sizes, only_from: Nested, seed: int, scratch: str) -> None:
        # Candidates give their extensions the same few names, and one that is killed leaves a lock behind.
        os.environ.setdefault("TORCH_EXTENSIONS_DIR", scratch)
        sys.path.append(str(path.resolve().parent))
        with seeded(seed):
            module = Source(path).load(sizes, only_from)
        if not hasattr(module, name):
            raise Failed(f"it defines no {name}")
        self._build = getattr(module, name)

    def configure(self, device: str, threads: int, resets: bool, copies: bool, is_bare: bool) -> None:
        self._device, self._resets, self._copies, self._is_bare = device, resets, copies, is_bare
        self._stopwatch = None if device == "cpu" else _Stopwatch(device)
        torch.set_num_threads(threads)

    def shelve(self, key: str | int, layout: Nested, is_new: bool) -> None:
        if is_new:
            self._shelves[key] = _Shelved(recv_handle(self._channel))
        self._shelves[key].read(layout, self._device if isinstance(key, int) else "cpu")

    def build(self, model: str, init_inputs: bytes, seed: int, dtype: torch.dtype | None) -> Nested:
        self._models[model] = Instance(self._build, pickle.loads(init_inputs), seed, self._device, dtype)
        return self._models[model].inventory()

    def move(self, model: str, names: dict[str, str]) -> None:
        values = self._shelves.pop("parameters").values
        self._models[model].assign({own: values[name] for name, own in names.items()})

    def drop(self, model: str) -> None:
        del self._models[model]

    def call(self, model: str, key: int) -> Nested:
        """Where the results are, and on a GPU the seconds that the call took."""
        self._result = []
        if self._stopwatch:
            self._stopwatch.start()
        inputs = self._shelves[key].values
        if self._resets:
            self._models[model].reset()
        tensors = self._models[model](map_arrays(copy_of, inputs) if self._copies else inputs)
        if self._is_bare and len(tensors) == 1 and not self._models[model].returns_one_tensor:
            raise WrongAnswer("it returned a container or a number, where the task returns a tensor")
        self._result = list(map(_dense, tensors))
        seconds = self._stopwatch.stop() if self._stopwatch else None
        return self._places(), seconds

    def download(self) -> Nested:
        """From a GPU, after the timer: the result, and the inputs for the judge to compare."""
        for key, shelved in self._shelves.items():
            for slot, tensor in shelved.tensors.items() if isinstance(key, int) else ():
                slot.tensor_in(shelved.memory).copy_(tensor)
        self._result = [tensor.cpu() for tensor in self._result]
        return self._places()

    def _places(self) -> Nested:
        return [(str(x.dtype), x.shape, str(x.device), x.stride(), x.data_ptr()) for x in self._result]


def serve(descriptor: int, output: int) -> None:
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    Path("/proc/self/oom_score_adj").write_text("1000")  # If memory runs out, this process goes first.
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.set_inheritable(descriptor, False)
    channel = Connection(descriptor)
    server, encode = _Server(channel), json.JSONEncoder().encode
    while True:
        request, *arguments = channel.recv()
        try:
            reply = {"value": getattr(server, request)(*arguments)}
        except BaseException as error:
            reply = {"wrong" if isinstance(error, WrongAnswer) else "error": describe(error)}
        sys.__stdout__.flush()  # type: ignore[union-attr]
        channel.send_bytes(encode(reply).encode())
