"""Each converted module beside PyTorch's quantized one, from a batch of 1 to 2048.

python examples/pytorch/modules.py [--threads 2] [GLOB]
"""

import argparse
import copy
import fnmatch
import functools
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.ao import quantization

import ridge
import ridge.torch

BATCHES = (1, 4, 32, 256, 2048)
Inputs = Callable[[int], tuple[Tensor, ...]]


def bag(rows: int, dim: int, length: int) -> tuple[nn.Module, Inputs]:
    module = nn.EmbeddingBag(rows, dim, mode="sum", include_last_offset=True)
    return module, lambda batch: (torch.randint(rows, (batch * length,)), torch.arange(batch + 1) * length)


def embedding(rows: int, dim: int) -> tuple[nn.Module, Inputs]:
    return nn.Embedding(rows, dim), lambda batch: (torch.randint(rows, (batch,)),)


def linear(outputs: int, inputs: int) -> tuple[nn.Module, Inputs]:
    return nn.Linear(inputs, outputs), lambda batch: (torch.randn(batch, inputs),)


CASES: dict[str, Callable[[], tuple[nn.Module, Inputs]]] = {
    "bag 1000x32, 20 ids": lambda: bag(1000, 32, 20),
    "bag 1000x128, 20 ids": lambda: bag(1000, 128, 20),
    "bag 1000000x64, 1 id": lambda: bag(1_000_000, 64, 1),
    "bag 1000000x64, 20 ids": lambda: bag(1_000_000, 64, 20),
    "embedding 30522x768": lambda: embedding(30522, 768),
    "linear 512x13": lambda: linear(512, 13),
    "linear 1x256": lambda: linear(1, 256),
    "linear 256x512": lambda: linear(256, 512),
    "linear 768x768": lambda: linear(768, 768),
    "linear 768x3072": lambda: linear(768, 3072),
}


def quantized_by_pytorch(module: nn.Module) -> nn.Module:
    rows = quantization.float_qparams_weight_only_qconfig
    kinds = {nn.EmbeddingBag: rows, nn.Embedding: rows, nn.Linear: quantization.per_channel_dynamic_qconfig}
    return quantization.quantize_dynamic(nn.Sequential(module), kinds)[0]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("glob", nargs="?", default="*")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # PyTorch is deprecating its quantized modules.
    torch.set_grad_enabled(False)
    torch.set_num_threads(options.threads)
    print(f"{'batch':24}", *(f"{batch:17}" for batch in BATCHES))
    for name in fnmatch.filter(CASES, options.glob):
        module, inputs = CASES[name]()
        converted = ridge.torch.convert(copy.deepcopy(module), bits=8, linear="int8", compute="int8")
        variants = {"PyTorch": quantized_by_pytorch(module), "Ridge": converted}
        # Quantizing moves a result by a few hundredths of the results' spread, and a mistake by all of it.
        tolerance = 0.2 * float(module(*inputs(1000)).std())
        cells = []
        for batch in BATCHES:
            result = ridge.bench(
                variants, module, functools.partial(inputs, batch), 0, tolerance, input_sets=32
            )
            if not result.ok:
                print(result)
                return 1
            cells.append(f"{result['Ridge']['median_s'] * 1e6:7.1f} us {result['Ridge']['speedup']:5.2f}x")
        print(f"{name:24}", *cells, flush=True)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
