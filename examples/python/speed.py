"""What calls cost through Python, beside numpy and PyTorch: speed.py [GLOB] [--threads N]

It needs PyTorch. Speed-ups are over each case's first variant.
"""

import argparse
import fnmatch
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import ridge

Case = dict[str, Any]
random = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray[Any, Any]:
    return random.standard_normal(shape, dtype=np.float32)


def with_tensors(make: Callable[[], tuple[Any, ...]]) -> Callable[[], tuple[Any, ...]]:
    """Each array, then the same memory as tensors."""

    def both() -> tuple[Any, ...]:
        arrays = make()
        return *arrays, *map(torch.from_numpy, arrays)

    return both


def matmul(m: int, k: int, n: int) -> Case:
    return {
        "variants": {
            "numpy": lambda a, b, ta, tb: np.matmul(a, b),
            "PyTorch": lambda a, b, ta, tb: torch.matmul(ta, tb),
            "Ridge": lambda a, b, ta, tb: ridge.matmul(a, b),
            "Ridge, tensors": lambda a, b, ta, tb: ridge.matmul(ta, tb),
        },
        "inputs": with_tensors(lambda: (floats(m, k), floats(k, n))),
    }


def repeat(rows: int, columns: int, count: int) -> Case:
    return {
        "variants": {
            "numpy": lambda x, tx: np.repeat(x, count, 1),
            "numpy, method": lambda x, tx: x.repeat(count, 1),
            "PyTorch": lambda x, tx: tx.repeat_interleave(count, 1),
            "Ridge": lambda x, tx: ridge.repeat(x, count),
            "Ridge, tensors": lambda x, tx: ridge.repeat(tx, count),
        },
        "inputs": with_tensors(lambda: (floats(rows, columns),)),
    }


def tile(rows: int, columns: int, count: int) -> Case:
    return {
        "variants": {
            "numpy": lambda x, tx: np.tile(x, (1, count)),
            "PyTorch": lambda x, tx: tx.repeat(1, count),
            "Ridge": lambda x, tx: ridge.repeat(x, outer=(1, count)),
        },
        "inputs": with_tensors(lambda: (floats(rows, columns),)),
    }


def lookup(rows: int, dim: int, bags: int, longest: int) -> Case:
    keep = random.random(rows) < 0.3
    some_rows = ridge.EmbeddingTable.quantize(floats(1009, dim), bits=4).rows
    packed = np.resize(some_rows, (keep.sum(), some_rows.shape[1]))
    mapping = np.where(keep, keep.cumsum() - 1, -1).astype(np.int32)
    table = ridge.EmbeddingTable.from_packed(packed, 4, dim, mapping)
    fbgemm = torch.ops.quantized.embedding_bag_4bit_rowwise_offsets.default
    their_rows, their_mapping = torch.from_numpy(packed), torch.from_numpy(mapping)

    def make() -> tuple[Any, ...]:
        lengths = random.integers(1, longest + 1, bags)
        return random.integers(rows, size=lengths.sum()), lengths.cumsum() - lengths

    return {
        "variants": {
            "PyTorch": lambda i, o, ti, to: fbgemm(their_rows, ti, to, False, 0, True, None, their_mapping),
            "Ridge": lambda i, o, ti, to: table.lookup(i, o),
            "Ridge, tensors": lambda i, o, ti, to: table.lookup(ti, to),
        },
        "inputs": with_tensors(make),
        "input_sets": 32,
        "rtol": 0,
    }


def kernel(size: int) -> Case:
    source = (
        "function (v) { const t = v[this.thread.x]; return t * t * 0.5 + Math.sqrt(Math.abs(t)) - t * 0.25 }"
    )
    compiled = ridge.kernel(source, output=size)
    return {
        "variants": {
            "numpy": lambda t: t * t * 0.5 + np.sqrt(abs(t)) - t * 0.25,
            "Ridge": lambda t: compiled(t),
        },
        "inputs": lambda: floats(size),
    }


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    sizes: list[tuple[str, Callable[..., Case], tuple[int, ...]]] = [
        ("tiny", matmul, (4, 4, 4)),
        ("tiny", repeat, (4, 4, 2)),
        ("tiny", tile, (4, 4, 2)),
        ("tiny", lookup, (1000, 64, 2, 8)),
        ("tiny", kernel, (16,)),
        ("large", matmul, (256, 256, 256)),
        ("large", matmul, (1024, 1024, 1024)),
        ("large", repeat, (512, 1024, 3)),
        ("large", repeat, (256, 1024, 64)),
        ("large", lookup, (4_000_000, 64, 2048, 201)),
        ("large", lookup, (4_000_000, 256, 2048, 201)),
        ("large", kernel, (4 << 20,)),
    ]
    for kind, make, size in sizes:
        yield f"{kind}-{make.__name__}-{'x'.join(map(str, size))}", functools.partial(make, *size)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glob", nargs="?", default="*")
    parser.add_argument("--threads", type=int, default=1, help="set OPENBLAS_NUM_THREADS to match, for numpy")
    parser.add_argument("--seconds", type=float, default=0.25)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    ridge.set_threads(options.threads)
    all_right = True
    for name, make in cases():
        if fnmatch.fnmatch(name, options.glob):
            result = ridge.bench(**make(), name=name, seconds=options.seconds, threads=options.threads)
            print(result, end="\n\n", flush=True)
            all_right &= result.ok
    return 0 if all_right else 1


if __name__ == "__main__":
    raise SystemExit(main())
