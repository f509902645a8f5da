"""What a conversion did, and what it cost in accuracy."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from ._embedding import TableModule
from ._fusion import fused_names
from ._linear import Linear
from ._replacement import Anything, Replacement, Rounding
from ._surgery import is_table, obstacle

_SLICE_ELEMENTS = 1 << 20


class ConversionWarning(UserWarning):
    """A module was left as it was, or a model had nothing to convert."""


class Difference(NamedTuple):
    """Between values and what became of them. `size` is the RMS of the first."""

    size: float
    rms_error: float
    largest_error: float

    def __str__(self) -> str:
        share = f" ({self.rms_error / self.size:.2%} of their own)" if self.size else ""
        return f"RMS {self.rms_error:.3g}{share}, largest {self.largest_error:.3g}"


class _Differences:
    def __init__(self) -> None:
        self.count, self.squares, self.errors, self.largest = 0, 0.0, 0.0, 0.0

    def add(self, before: Tensor, after: Tensor) -> None:
        if before.numel():
            # Equal infinities, as in a mask, are no change.
            error = torch.where(before == after, 0, after - before)
            self.count += before.numel()
            self.squares += (
                float(torch.linalg.vector_norm(before.nan_to_num(0, 0, 0), dtype=torch.float64)) ** 2
            )
            self.errors += float(torch.linalg.vector_norm(error, dtype=torch.float64)) ** 2
            self.largest = float(np.maximum(self.largest, float(error.abs().max())))

    def total(self) -> Difference:
        count = max(self.count, 1)
        return Difference(math.sqrt(self.squares / count), math.sqrt(self.errors / count), self.largest)


def measure_rounding(
    weight: Tensor, rows_between: Callable[[int, int], Tensor], bytes_before: int
) -> Rounding:
    """A slice at a time, so that a table needs no second copy."""
    differences, step = _Differences(), max(1, _SLICE_ELEMENTS // max(1, weight.shape[1]))
    for start in range(0, len(weight), step):
        stop = min(start + step, len(weight))
        differences.add(weight.detach()[start:stop].float().cpu(), rows_between(start, stop))
    return Rounding(bytes_before, *differences.total())


def run_example(model: nn.Module, inputs: Anything) -> list[Tensor]:
    """Copies of the floats among its results, with dropout off."""
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad():
            model.eval()
            results = (
                model(**inputs)
                if isinstance(inputs, Mapping)
                else model(*inputs)
                if isinstance(inputs, tuple | list)
                else model(inputs)
            )
    finally:
        for module, training in modes.items():
            module.training = training
    # A KeyedTensor of someone else's is no container that PyTorch knows.
    leaves = [leaf.values() if hasattr(leaf, "length_per_key") else leaf for leaf in tree_leaves(results)]
    return [
        leaf.to("cpu", torch.float64, copy=True)
        for leaf in leaves
        if isinstance(leaf, Tensor) and leaf.is_floating_point()
    ]


def compare_outputs(before: Sequence[Tensor], after: Sequence[Tensor]) -> Difference:
    differences = _Differences()
    for old, new in zip(before, after, strict=True):
        differences.add(old, new)
    return differences.total()


def bytes_of(model: nn.Module) -> int:
    """What its tensors take, with shared memory counted once."""
    tensors = [
        each
        for each in (*model.parameters(), *model.buffers())
        if each.layout == torch.strided and not nn.parameter.is_lazy(each)
    ]
    return sum(
        {each.untyped_storage().data_ptr(): each.untyped_storage().nbytes() for each in tensors}.values()
    )


@dataclasses.dataclass
class History:
    """What a model keeps of its conversions, for `report`."""

    bytes_before: int
    left: dict[str, str] = dataclasses.field(default_factory=dict)
    output_change: Difference | None = None


class Converted(NamedTuple):
    """`rounding` is None for a module that was not made by `convert`."""

    settings: str
    bytes: int
    rounding: Rounding | None


@dataclasses.dataclass
class Report:
    """Print it for a table. `left` says why a table or a linear layer is still PyTorch's."""

    converted: dict[str, Converted]
    left: dict[str, str]
    bytes_before: int
    bytes_after: int
    output_change: Difference | None

    @property
    def bytes_saved(self) -> int:
        return self.bytes_before - self.bytes_after

    def __str__(self) -> str:
        rows = [("converted", "to", "bytes before", "bytes after", "RMS error", "relative", "largest error")]
        for name, (settings, after, rounding) in self.converted.items():
            figures = ("-", f"{after:,}", "-", "-", "-")
            if rounding:
                before, size, rms, largest = rounding
                figures = (
                    f"{before:,}",
                    f"{after:,}",
                    f"{rms:.3g}",
                    f"{rms / (size or 1):.2%}",
                    f"{largest:.3g}",
                )
            rows.append((name or "(the model)", settings, *figures))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if i < 2 else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in rows
        ]
        lines = lines if self.converted else ["Nothing is converted."]
        lines += [f"left {name or '(the model)'}: {reason}" for name, reason in self.left.items()]
        lines.append(
            f"{self.bytes_saved:,} bytes saved: {self.bytes_before:,} before, and {self.bytes_after:,} now"
        )
        if self.output_change:
            lines.append(f"change in the outputs: {self.output_change}")
        return "\n".join(lines)

    __repr__ = __str__


def _settings_of(module: Replacement, fused: str | None) -> str:
    if isinstance(module, TableModule):
        table = module.table
        return f"{table.bits} bits" + ("" if table.mapping is None else f", {len(table.rows):,} rows kept")
    assert isinstance(module, Linear)
    layer, activation = module.layer, fused or module.layer.activation
    return f"{layer.storage}, computed in {layer.compute}" + (f", with {activation}" if activation else "")


def report(model: nn.Module) -> Report:
    """What has been converted, what was left and why, the bytes saved, and each module's error.

    If `convert` was given `example_inputs`, it also has the change in the model's outputs for those.

    >>> model = ridge.torch.convert(torch.nn.Sequential(torch.nn.Embedding(100, 8), torch.nn.Linear(8, 1)))
    >>> ridge.torch.report(model).bytes_saved, ridge.torch.report(model).left
    (1600, {'1': 'linear is None'})
    """
    history, now = vars(model).get("_ridge_history"), bytes_of(model)
    converted, left, fused = {}, {}, fused_names(model)
    for name, module in model.named_modules():
        if isinstance(module, Replacement):
            converted[name] = Converted(
                _settings_of(module, fused.get(module)), bytes_of(module), module.rounding
            )
        elif is_table(module) or isinstance(module, nn.Linear):
            left[name] = obstacle(module) or (history.left if history else {}).get(
                name, "it was not asked for"
            )
    saved = sum(each.rounding.bytes_before - each.bytes for each in converted.values() if each.rounding)
    return Report(
        converted,
        left,
        history.bytes_before if history else now + saved,
        now,
        history and history.output_change,
    )
