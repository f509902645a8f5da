"""PyTorch's CUDA operators as a self-timed worker in the embedding suite.

It gives PyTorch its best case. All the tables are one tensor and take one call, whose indices are moved to
their tables beforehand, and whose results are put side by side afterwards. Only pruning is timed along with
the operator, since the operator has none of its own.

Usage: lookups.py BITS DIM TABLES ROW_BYTES pruned|whole int32|int64
"""

import importlib
import json
import socket
import sys
import time
from typing import Any

import numpy as np

Tensor = Any
Message = dict[str, Any]

CHANNEL = 3
ROWS, MAPPINGS, INDICES, OFFSETS, WEIGHTS = range(5)
CYCLES_PER_SECOND = 3e9  # No GPU's clock is faster.


class Lookups:
    def __init__(self, arguments: list[str], inputs: list[Any], device: str) -> None:
        self.torch = torch = importlib.import_module("torch")
        kind, _, number = device.partition(":")
        if kind != ("hip" if torch.version.hip else "cuda") or torch.cuda.device_count() <= int(number):
            raise ImportError(f"its PyTorch cannot use {device}")
        torch.cuda.set_device(int(number))
        self.bits, self.dim, self.tables, row_bytes = map(int, arguments[:4])
        self.index_type = np.dtype(arguments[5])
        rows = inputs[ROWS].reshape(-1, row_bytes)
        offsets = inputs[OFFSETS].view(self.index_type)
        mappings = inputs[MAPPINGS].view(np.int32).reshape(self.tables, -1)
        room = len(rows) // self.tables
        self.mapping = None
        if arguments[4] == "pruned":
            # A pruned index reads a last row, of zeros.
            places = np.where(mappings < 0, len(rows), mappings + room * np.arange(self.tables)[:, None])
            self.mapping = self.upload(places.ravel().astype(self.index_type))
            rows = np.concatenate([rows, np.zeros_like(rows[:1])])
        counts = np.diff(offsets[:: (len(offsets) - 1) // self.tables])
        self.first_rows = np.repeat(np.arange(self.tables) * mappings.shape[1], counts)
        self.rows = self.upload(rows.view({16: np.float16, 32: np.float32}.get(self.bits, np.uint8)))
        self.offsets = self.upload(offsets)
        self.sets: dict[int, tuple[Tensor, Tensor]] = {}
        self.result: Tensor = None

    def upload(self, array: Any) -> Tensor:  # noqa: ANN401
        return self.torch.from_numpy(array).to("cuda")

    def take_set(self, number: int, inputs: list[Any]) -> None:
        indices = (inputs[INDICES].view(self.index_type) + self.first_rows).astype(self.index_type)
        weights = inputs[WEIGHTS].view(np.float32).astype(np.float16 if self.bits == 16 else np.float32)
        self.sets[number] = self.upload(indices), self.upload(weights) if weights.size else None

    def call(self, indices: Tensor, weights: Tensor) -> Tensor:
        if self.mapping is not None:
            indices = self.mapping.index_select(0, indices)
        bags = {"offsets": self.offsets, "per_sample_weights": weights, "include_last_offset": True}
        if self.bits > 8:
            return self.torch.nn.functional.embedding_bag(indices, self.rows, mode="sum", **bags)
        name = f"embedding_bag_{'byte' if self.bits == 8 else '4bit'}_rowwise_offsets"
        return getattr(self.torch.ops.quantized, name)(self.rows, indices, **bags)

    def run(self, first_set: int, repeats: int) -> float:
        """The GPU sleeps while the calls are queued, as it does for Ridge's, so the host is not timed."""
        cuda, sets = self.torch.cuda, list(self.sets.values())
        started = time.perf_counter()
        self.call(*sets[first_set - 1])
        queueing = min(time.perf_counter() - started, 1e-3) * repeats
        start, stop = (cuda.Event(enable_timing=True) for _ in range(2))
        cuda._sleep(int(CYCLES_PER_SECOND * (queueing + 1e-4)))
        start.record()
        for call in range(repeats):
            self.result = self.call(*sets[(first_set + call) % len(sets)])
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1000

    def output(self) -> bytes:
        by_table = self.result.cpu().numpy().astype(np.float32).reshape(self.tables, -1, self.dim)
        return bytes(by_table.transpose(1, 0, 2).tobytes())


def serve(arguments: list[str]) -> None:
    channel = socket.socket(fileno=CHANNEL).makefile("rwb")
    lookups: Lookups | None = None
    for line in channel:
        request, payload = json.loads(line), b""
        reply: Message = {}
        inputs = [np.empty(size, np.uint8) for size in request.get("inputs", ())]
        for array in inputs:
            channel.readinto(array.data)
        try:
            lookups = lookups or Lookups(arguments, inputs, request["device"])
            if request["do"] == "prepare":
                reply = {"device": request["device"]}
                if inputs:
                    lookups.take_set(request["set"], inputs)
            elif request["do"] == "run":
                reply = {"seconds": lookups.run(request["set"], request["repeats"])}
            else:
                payload = lookups.output()
        except ImportError as error:
            reply = {"unavailable": f"{sys.executable}: {error}"}
        except RuntimeError as error:
            reply = {"error": str(error)}
        channel.write(json.dumps(reply).encode() + b"\n" + payload)
        channel.flush()


if __name__ == "__main__":
    serve(sys.argv[1:])
