"""The inputs from which each fuzz target starts."""

import io
import json
import random
import struct
import subprocess
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).resolve().parents[1]
STORED = SOURCE / "tests/stored"


def kernel() -> Iterator[bytes]:
    tests = SOURCE / "tests/kernel"
    generated = subprocess.check_output(["node", tests / "random_kernels.mjs", "0", "24"])
    cases = [json.loads(line) for line in generated.splitlines()]
    cases += json.loads((tests / "cases.json").read_text()) + json.loads(
        (tests / "mistakes.json").read_text()
    )
    sources = [path.read_text() for path in sorted((SOURCE / "examples/kernels").glob("*.js"))]
    for number, source in enumerate(sources + [case["source"] for case in cases]):
        yield source.encode() + b"\0" + random.Random(number).randbytes(10)


def choices() -> Iterator[bytes]:
    for number in range(64):
        yield random.Random(number).randbytes(64)


def png(colour_type: int, depth: int, channels: int, interlaced: bool, **chunks: bytes) -> bytes:
    """Three rows of two pixels, or a single one if interlaced. Every sample is 0."""
    width, height = (1, 1) if interlaced else (2, 3)
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    rows = bytes(height * (1 + (width * channels * depth + 7) // 8))
    content = b"\x89PNG\r\n\x1a\n"
    for name, data in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        named = name.encode() + data
        content += struct.pack(">I", len(data)) + named + struct.pack(">I", zlib.crc32(named))
    return content


def npy() -> Iterator[bytes]:
    for number, code in enumerate(
        ["?", "i1", ">i2", "<i4", "<u8", "<f2", "<f4", ">f8", "<c8", "<U2", "<M8[s]"]
    ):
        shape = [(12,), (3, 4), (2, 3, 2), (1, 2, 1, 6)][number % 4]
        array = (np.arange(12) % 2).reshape(shape).astype(code, order="F" if number % 3 else "C")
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (1 + number % 3, 0))
        yield file.getvalue()
    yield png(0, 1, 1, False, tRNS=bytes(2))
    yield png(2, 16, 3, True, gAMA=struct.pack(">I", 45455))
    yield png(3, 4, 1, False, PLTE=bytes(range(6)), tRNS=b"\x80")
    yield png(4, 8, 2, False)
    yield png(6, 8, 4, True)


def tensors(metadata: dict[str, str], **shapes: tuple[str, int, list[int]]) -> bytes:
    """Each tensor is zeros of a type, an element size and a shape.

    An underscore in its name stands for a point, and a hyphen for an underscore."""
    header: dict[str, object] = {"__metadata__": metadata}
    end = 0
    for name, (dtype, size, shape) in shapes.items():
        begin, end = end, end + size * int(np.prod(shape))
        header[name.replace("_", ".").replace("-", "_")] = {
            "dtype": dtype,
            "shape": shape,
            "data_offsets": [begin, end],
        }
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(end)


def safetensors() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(STORED.rglob("*.safetensors")))
    yield tensors(
        {}, w2=("BF16", 2, [2, 9]), w10=("F8_E4M3", 1, [3]), w01=("I64", 8, []), e=("F32", 4, [0, 5])
    )
    for bits, row_bytes in [(2, 5), (4, 6), (8, 12), (16, 8), (32, 16)]:
        settings = {"format_version": "1", "t.bits": str(bits), "t.dim": "4", "t.padding_index": "1"}
        yield tensors(settings, t_mapping=("I32", 4, [3]), t_rows=("U8", 1, [2, row_bytes]))
    yield tensors({}, embeddings_whole_weight=("U8", 1, [3, 12]))
    halves = {"embeddings_t_weight-qscale": ("U8", 1, [3, 2]), "embeddings_t_weight-qbias": ("F16", 2, [3])}
    yield tensors({}, embeddings_t_weight=("U8", 1, [3, 8]), **halves)


def checkpoint() -> Iterator[bytes]:
    places = {}
    for path in sorted(STORED.glob("tables-*.safetensors")):
        content = path.read_bytes()
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        places |= {name: path.name for name in header if name != "__metadata__"}
        yield json.dumps({"weight_map": places}).encode()


def results() -> Iterator[bytes]:
    """The stored files, a few rows at a time; and small fleets with a slow rank and a missing one."""
    for path in sorted(STORED.rglob("results*.json")):
        document = json.loads(path.read_text())
        rows = [row | {"samples_s": (row["samples_s"] or [])[:4]} for row in document["results"]]
        for first in range(0, len(rows), 3):
            yield json.dumps(document | {"results": rows[first : first + 5]}).encode()
    extras: dict[str, dict[str, object]] = {
        "kernels": {"peer": True},
        "memory": {"chunk": 0},
        "paired": {"launch_speedups": [1, 2]},
    }
    for suite, extra in extras.items():
        fleet = []
        for rank, seconds in enumerate([1, 1, 2]):
            row = {"suite": suite, "case": "c/n=1", "variant": "v", "status": "ok", "median_s": seconds}
            machine = {"host": f"node{rank}", "rank": rank, "ranks": 4, "devices": [{"name": "cpu"}]}
            rows = [row | {"device": "cpu"}, row | {"device": "cuda:0"}, row | {"device": "cuda:1"} | extra]
            fleet.append({"format_version": 1, "complete": True, "machine": machine, "results": rows})
        yield json.dumps(fleet).encode()


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "checkpoint": checkpoint,
    "kernel": kernel,
    "linear": choices,
    "lookup": choices,
    "npy": npy,
    "results": results,
    "safetensors": safetensors,
}
