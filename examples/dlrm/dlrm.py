"""Converts a DLRM-shaped PyTorch model, checks its predictions, and times it beside PyTorch at its best.

    python examples/dlrm/dlrm.py [--batch 1 32 256 2048] [--threads 1 2] [--no-compile]

The model is untrained: this shows the speed, and that the predictions are close to the float model's.
What quantizing costs in accuracy has to be measured on a real model.
"""

import argparse
import copy
import functools
import itertools
import statistics
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.ao import quantization

import ridge
import ridge.torch

TABLES, DENSE_FEATURES = 26, 13


def perceptron(*widths: int) -> nn.Module:
    layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(*(module for layer in layers for module in (layer, nn.ReLU())))


class Bags(nn.Module):  # type: ignore[misc, unused-ignore]
    """One module for each feature. `ids` and `offsets` have a row for each."""

    def __init__(self, rows: int, dim: int) -> None:
        super().__init__()
        self.bags = nn.ModuleList(
            nn.EmbeddingBag(rows, dim, mode="sum", include_last_offset=True) for _ in range(TABLES)
        )
        for weight in self.parameters():
            nn.init.uniform_(weight, -0.1, 0.1)

    def forward(self, ids: Tensor, offsets: Tensor, lengths: Tensor) -> Tensor:
        return torch.cat([bag(*inputs) for bag, *inputs in zip(self.bags, ids, offsets, strict=True)], 1)


class Collection(nn.Module):  # type: ignore[misc, unused-ignore]
    """The same in one call, from converted bags."""

    def __init__(self, bags: Bags) -> None:
        super().__init__()
        self.bags = ridge.torch.EmbeddingBagCollection(dict(bags.bags.named_children()))

    def forward(self, ids: Tensor, offsets: Tensor, lengths: Tensor) -> Tensor:
        return self.bags.pool(ids.view(-1), lengths)


class DLRM(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, rows: int, dim: int) -> None:
        super().__init__()
        self.sparse: nn.Module = Bags(rows, dim)
        self.bottom = perceptron(DENSE_FEATURES, 512, 256, dim)
        above, below = torch.triu_indices(TABLES + 1, TABLES + 1, offset=1)
        self.pairs = above * (TABLES + 1) + below
        self.top = nn.Sequential(perceptron(dim + len(self.pairs), 1024, 512, 256), nn.Linear(256, 1))

    def forward(self, dense: Tensor, ids: Tensor, offsets: Tensor, lengths: Tensor) -> Tensor:
        dense = self.bottom(dense)
        features = torch.cat([dense, self.sparse(ids, offsets, lengths)], 1).unflatten(1, (TABLES + 1, -1))
        interactions = (features @ features.mT).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([dense, interactions], 1))


def quantized_by_pytorch(model: DLRM) -> nn.Module:
    """8-bit bags, and dynamic int8 layers with their activations fused."""
    model = copy.deepcopy(model)
    for layers in (model.bottom, model.top[0]):
        quantization.fuse_modules(
            layers, [[str(i), str(i + 1)] for i in range(0, len(layers), 2)], inplace=True
        )
    int8 = quantization.per_channel_dynamic_qconfig
    kinds = {
        nn.EmbeddingBag: quantization.float_qparams_weight_only_qconfig,
        nn.Linear: int8,
        torch.ao.nn.intrinsic.LinearReLU: int8,
    }
    return quantization.quantize_dynamic(model, kinds, inplace=True)


def compile_alone(model: nn.Module) -> Callable[..., Tensor]:
    """PyTorch keeps what it has compiled with a function's code, so each model gets code of its own."""

    def run(*inputs: Tensor) -> Tensor:
        return model(*inputs)

    run.__code__ = run.__code__.replace()
    compiled: Callable[..., Tensor] = torch.compile(run, dynamic=False)
    return compiled


def make_batch(rows: int, batch: int, bag: int) -> tuple[Tensor, ...]:
    ids, lengths = torch.randint(rows, (TABLES, batch * bag)), torch.full((TABLES, batch), bag)
    return torch.rand(batch, DENSE_FEATURES), ids, nn.functional.pad(lengths.cumsum(1), (1, 0)), lengths


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=200_000, help="in each table")
    parser.add_argument("--dim", type=int, default=64)
    parser.add_argument("--bag", type=int, default=20, help="the ids in a bag")
    parser.add_argument("--batch", type=int, nargs="+", default=[256])
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=1, help="to spend on timing each model")
    parser.add_argument(
        "--no-compile", action="store_true", help="leaves out torch.compile, which takes a while"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # PyTorch is deprecating its quantized modules.
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    original = DLRM(options.rows, options.dim).eval()

    # This one line is all that an existing model needs.
    converted = ridge.torch.convert(copy.deepcopy(original), bits=8, linear="int8", compute="int8")

    print(str(ridge.torch.report(converted)).splitlines()[-1])
    assert isinstance(converted.sparse, Bags)
    collected = copy.copy(converted)
    collected._modules = {**converted._modules, "sparse": Collection(converted.sparse)}
    eager = {
        "PyTorch, quantized": quantized_by_pytorch(original),
        "PyTorch, float32": original,
        "Ridge": converted,
        "Ridge, collection": collected,
    }
    speedups: dict[str, list[float]] = {}
    for threads, batch in itertools.product(options.threads, options.batch):
        torch.set_num_threads(threads)
        inputs = functools.partial(make_batch, options.rows, batch, options.bag)
        models: dict[str, Callable[..., Tensor]] = dict(eager)
        torch.compiler.reset()
        for name, model in () if options.no_compile else eager.items():
            models[f"{name}, compiled"] = compiled = compile_alone(model)
            compiled(*inputs())
        # A model whose predictions are not within half their spread of the float model's gets no time.
        tolerance = 0.5 * float(original(*make_batch(options.rows, 1000, options.bag)).std())
        case = f"batch={batch} threads={threads}"
        result = ridge.bench(
            models, original, inputs, 0, tolerance, name=case, input_sets=8, seconds=options.seconds
        )
        print(result)
        if not result.ok:
            return 1
        best = max(
            result[name]["speedup"] if name != "PyTorch, quantized" else 1
            for name in models
            if "PyTorch" in name
        )
        for name in models:
            if "Ridge" in name:
                speedups.setdefault(name, []).append(result[name]["speedup"] / best)
    print("Over the fastest of PyTorch's, in each case and in geometric mean:")
    for name, each in speedups.items():
        print(
            f"  {name:28}", *(f"{ratio:5.2f}" for ratio in each), f" {statistics.geometric_mean(each):5.2f}"
        )
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
