"""Puts Ridge's tables into a DLRM-shaped PyTorch model, checks its predictions, and times the whole model.

    python examples/dlrm/dlrm.py [--bits 4] [--batch 256] [--threads 1]

The model is untrained: this shows the speed, and that Ridge computes what PyTorch's own quantized
operators do. What quantizing costs in accuracy has to be measured on a real model.
"""

import argparse
import copy
import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn

import ridge
import ridge.torch

TABLES, DENSE_FEATURES = 26, 13


def perceptron(*widths: int) -> nn.Module:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU())))


class Bags(nn.Module):  # type: ignore[misc, unused-ignore]
    """One module for each feature. `values` and `lengths` are in TorchRec's jagged layout."""

    def __init__(self, modules: list[nn.Module]) -> None:
        super().__init__()
        self.bags = nn.ModuleList(modules)

    def forward(self, values: Tensor, lengths: Tensor) -> Tensor:
        indices, offsets = values.split(lengths.sum(1).tolist()), lengths.cumsum(1) - lengths
        return torch.stack(
            [bag(*inputs) for bag, *inputs in zip(self.bags, indices, offsets, strict=True)], 1
        )


class FusedBags(nn.Module):  # type: ignore[misc, unused-ignore]
    """The same in one call, which writes every feature's result where it belongs."""

    def __init__(self, bags: Bags) -> None:
        super().__init__()
        self.tables = ridge.EmbeddingTables({name: bag.table for name, bag in bags.bags.named_children()})

    def forward(self, values: Tensor, lengths: Tensor) -> Tensor:
        return torch.from_numpy(self.tables.lookup(values, lengths)).unflatten(1, (TABLES, -1))


class PackedBag(nn.Module):  # type: ignore[misc, unused-ignore]
    """PyTorch's own quantized and pruned lookup, which runs FBGEMM, on a table's bytes."""

    def __init__(self, table: ridge.EmbeddingTable) -> None:
        super().__init__()
        width = "byte" if table.bits == 8 else f"{table.bits}bit"
        self.operator = getattr(torch.ops.quantized, f"embedding_bag_{width}_rowwise_offsets").default
        self.rows = torch.tensor(table.rows)
        self.mapping = None if table.mapping is None else torch.tensor(table.mapping)

    def forward(self, indices: Tensor, offsets: Tensor) -> Tensor:
        return self.operator(
            self.rows, indices, offsets, False, 0, self.mapping is not None, None, self.mapping
        )


class DLRM(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, rows: int, dim: int) -> None:
        super().__init__()
        self.sparse: nn.Module = Bags([nn.EmbeddingBag(rows, dim, mode="sum") for _ in range(TABLES)])
        for weight in self.sparse.parameters():
            nn.init.uniform_(weight, -0.1, 0.1)
        self.bottom = perceptron(DENSE_FEATURES, 512, 256, dim)
        above, below = torch.triu_indices(TABLES + 1, TABLES + 1, offset=1)
        self.pairs = above * (TABLES + 1) + below
        self.top = nn.Sequential(perceptron(dim + len(self.pairs), 512, 256), nn.Linear(256, 1), nn.Sigmoid())

    def forward(self, dense: Tensor, values: Tensor, lengths: Tensor) -> Tensor:
        dense = self.bottom(dense)
        features = torch.cat([dense[:, None], self.sparse(values, lengths)], 1)
        interactions = (features @ features.mT).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([dense, interactions], 1))


def with_sparse(model: DLRM, sparse: nn.Module) -> DLRM:
    return copy.deepcopy(model, memo={id(model.sparse): sparse})


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=200_000, help="in each table")
    parser.add_argument("--dim", type=int, default=64)
    parser.add_argument("--bits", type=int, choices=[2, 4, 8], default=4)
    parser.add_argument("--prune", type=float, default=0.7, help="the share of rows to drop")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--bag", type=int, default=100, help="the most indices in a bag")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2, help="to spend on timing each model")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.set_num_threads(options.threads)
    ridge.set_threads(options.threads)

    torch.manual_seed(0)
    model = DLRM(options.rows, options.dim)
    # This one line is all that an existing model needs.
    ridge.torch.replace_embedding_bags(model, options.bits, prune=options.prune)

    assert isinstance(model.sparse, Bags)
    tables = [bag.table for bag in model.sparse.bags]
    floats = [
        nn.EmbeddingBag.from_pretrained(torch.from_numpy(table.dequantize()), mode="sum") for table in tables
    ]
    models: dict[str, Callable[..., Tensor]] = {
        "PyTorch, quantized": with_sparse(model, Bags([PackedBag(table) for table in tables])),
        "PyTorch, float32": with_sparse(model, Bags(floats)),
        "Ridge, drop-in": model,
        "Ridge, one call": with_sparse(model, FusedBags(model.sparse)),
    }

    def make_batch() -> tuple[Tensor, Tensor, Tensor]:
        lengths = torch.randint(1, options.bag + 1, (TABLES, options.batch))
        return (
            torch.rand(options.batch, DENSE_FEATURES),
            torch.randint(options.rows, (int(lengths.sum()),)),
            lengths,
        )

    before, after = TABLES * options.rows * options.dim * 4, sum(table.nbytes for table in tables)
    print(f"{TABLES} tables: {before / 1e6:.0f} MB as float32, {after / 1e6:.0f} MB now")
    # Every model's predictions must match the first's, or it gets no time.
    result = ridge.bench(models, inputs=make_batch, name="dlrm", input_sets=8, seconds=options.seconds)
    print(result)
    return 0 if result.ok else 1


if __name__ == "__main__":
    raise SystemExit(main())
