"""Replacing the tables and linear layers of a model."""

import dataclasses
import fnmatch
import warnings
from collections.abc import Mapping
from typing import Any, cast, get_args

import torch
from torch import nn

from .._embedding import EmbeddingTable
from .._from_torch import current_weight, is_quantized
from .._linear import Compute, Storage
from ._embedding import Embedding, EmbeddingBag
from ._fusion import fuse_activations
from ._linear import Linear
from ._replacement import Anything, Module, Replacement
from ._report import ConversionWarning, History, bytes_of, compare_outputs, measure_rounding, run_example
from ._surgery import Surgery, is_table, obstacle

_WIDTHS = (2, 4, 8, 16, 32)


@dataclasses.dataclass(frozen=True)
class _Settings:
    bits: int | None = None
    prune: float = 0
    linear: Storage | None = None
    compute: Compute = "float32"
    group: int | None = None

    def __post_init__(self) -> None:
        allowed = {
            "bits": (None, *_WIDTHS),
            "linear": (None, *get_args(Storage)),
            "compute": get_args(Compute),
        }
        for name, choices in allowed.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} is {getattr(self, name)!r}; it must be one of {choices}")

    def with_override(self, glob: str, override: Mapping[str, Any] | None) -> "_Settings":
        if override is None:
            return _Settings()
        known = [field.name for field in dataclasses.fields(self)]
        if not isinstance(override, Mapping) or not set(override) <= set(known):
            raise ValueError(
                f"overrides[{glob!r}] is {override!r}; it must be None, or a dictionary of {known}"
            )
        # What went with the old storage may not go with the new.
        implied: dict[str, Any] = {}
        if "linear" in override:
            implied = (
                {"group": None}
                if override["linear"] in ("int8", "int4")
                else {"group": None, "compute": "float32"}
            )
        return dataclasses.replace(self, **{**implied, **override})


def _matches(glob: str, names: list[str]) -> bool:
    return any(name == glob or fnmatch.fnmatchcase(name, glob) for name in names)


class _Conversion(Surgery):
    def __init__(self, model: nn.Module) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(f"the model is a {type(model).__name__}; it must be a torch.nn.Module")
        super().__init__(model)
        self.tables: dict[object, dict[int | None, EmbeddingTable]] = {}
        self.history: History = vars(model).get("_ridge_history") or History(bytes_of(model))
        self.obstructed: dict[str, list[str]] = {}

    def _table_for(self, module: nn.Module, bits: int | None, prune: float) -> EmbeddingTable:
        """Modules that share a weight share a table, or at least its rows if they skip different indices."""
        weight = module._parameters.get("weight")
        source = (
            module if weight is None else (weight.data_ptr(), weight.shape, weight.stride(), weight.dtype)
        )
        by_padding = self.tables.setdefault((source, bits, prune), {})
        padding = module.padding_idx if isinstance(module, nn.EmbeddingBag) else None
        if not by_padding:
            by_padding[padding] = EmbeddingTable.from_torch(module, bits, prune=prune)
        elif padding not in by_padding:
            layout = next(iter(by_padding.values()))._shared_layout()
            by_padding[padding] = EmbeddingTable(
                layout._replace(padding_index=-1 if padding is None else padding)
            )
        return by_padding[padding]

    def convert_table(self, module: nn.Module, bits: int | None, prune: float) -> Replacement:
        table = self._table_for(module, bits, prune)
        new = (Embedding if isinstance(module, nn.Embedding) else EmbeddingBag)._like(module, table)
        if not is_quantized(module):
            whole = EmbeddingTable(table._layout._replace(padding_index=-1))
            new.rounding = measure_rounding(
                current_weight(module),
                lambda start, stop: torch.from_numpy(whole.lookup(torch.arange(start, stop), mode="none")),
                bytes_of(module),
            )
        return new

    def convert_linear(self, module: nn.Module, settings: _Settings) -> Replacement:
        assert settings.linear
        new = Linear.from_torch(module, settings.linear, settings.compute, group=settings.group)
        used = torch.from_numpy(new.layer.dequantize())
        new.rounding = measure_rounding(module.weight, lambda start, stop: used[start:stop], bytes_of(module))
        return new

    def plan(self, module: nn.Module, settings: _Settings) -> None:
        name = self.names[module][0]
        if reason := self.obstacle(module):
            self.obstructed.setdefault(reason, []).append(name)
            return
        try:
            new = (
                self.convert_table(module, settings.bits, settings.prune)
                if is_table(module)
                else self.convert_linear(module, settings)
            )
        except (ValueError, TypeError) as error:
            raise type(error)(f"{name or 'the model'}: {error}") from None
        self.replace(module, new)

    def warn(self, what: str) -> None:
        """Before the swap, so that a warning that is made an error leaves the model as it was."""
        for reason, names in self.obstructed.items():
            listed = ", ".join(repr(name) for name in names)
            warnings.warn(f"{listed} left unconverted: {reason}", ConversionWarning, stacklevel=3)
        if not self.planned and not self.obstructed:
            warnings.warn(
                f"this {type(self.model).__name__} has no {what} to convert", ConversionWarning, stacklevel=3
            )


def convert(
    model: Module,
    bits: int | None = 8,
    linear: Storage | None = None,
    compute: Compute = "float32",
    overrides: Mapping[str, Mapping[str, Any] | None] | None = None,
    example_inputs: Anything = None,
) -> Module:
    """Replaces the `EmbeddingBag`, `Embedding` and `Linear` modules of a model, in place, and returns it.

    A model that is itself one of those stays as it is, and its replacement is returned.

    `bits` is for the tables, and `linear` and `compute` are the `storage` and `compute` of `ridge.Linear`.
    None leaves that kind of module alone. An activation that follows a layer in a `Sequential` is fused.

    `overrides` maps globs of module names to settings of their own: those three, `prune` and `group`; or to
    None, which leaves them alone. The last match wins. With `example_inputs`, a tuple of arguments or a
    dictionary of keywords, the model is run before and after, and `report` gives the change in its outputs.

    A module whose behaviour cannot be kept is left, with a warning. After an error the model is as it was.

    >>> model = torch.nn.ModuleDict({"user": torch.nn.Embedding(99, 64), "head": torch.nn.Linear(64, 1)})
    >>> ridge.torch.convert(model, linear="int8", overrides={"us*": {"bits": 4}, "head": None})
    ModuleDict(
      (user): Embedding(99, 64, bits=4)
      (head): Linear(in_features=64, out_features=1, bias=True)
    )
    """
    conversion, defaults = _Conversion(model), _Settings(bits, linear=linear, compute=compute)
    candidates = {
        module: names
        for module, names in conversion.names.items()
        if is_table(module) or isinstance(module, nn.Linear)
    }
    for glob, override in (overrides or {}).items():
        defaults.with_override(glob, override)
        if not any(_matches(glob, names) for names in candidates.values()):
            raise ValueError(
                f"overrides[{glob!r}] matches the name of no table or linear layer that is still PyTorch's"
            )
    left = {}
    for module, names in candidates.items():
        settings, kind = defaults, "bits" if is_table(module) else "linear"
        reason = f"{kind} is None"
        for glob, override in (overrides or {}).items():
            if _matches(glob, names):
                settings = settings.with_override(glob, override)
                reason = f"overrides[{glob!r}] says so" if override is None or kind in override else reason
        if getattr(settings, kind) is None:
            left[names[0]] = reason
        else:
            conversion.plan(module, settings)
    conversion.gather_collections()
    conversion.warn(
        "EmbeddingBag or Embedding (and linear is None)" if linear is None else "table or linear layer"
    )
    before = None if example_inputs is None else run_example(model, example_inputs)
    with conversion.swap() as converted:
        change = None if before is None else compare_outputs(before, run_example(converted, example_inputs))
    fuse_activations(converted)
    left |= {name: reason for reason, names in conversion.obstructed.items() for name in names}
    converted._ridge_history = History(conversion.history.bytes_before, left, change)
    return cast(Module, converted)


def replace_embedding_bags(model: Module, bits: int | None = None, *, prune: float = 0) -> Module:
    """Replaces only the EmbeddingBags inside `model`, in place, and returns it.

    With no `bits`, their rows stay as they are. `convert` does this and more.
    """
    conversion = _Conversion(model)
    bags = [
        module for module in conversion.names if is_table(module) and not isinstance(module, nn.Embedding)
    ]
    if model in bags:
        raise TypeError("the model is itself an EmbeddingBag; use ridge.torch.EmbeddingBag.from_torch")
    for bag in bags:
        if getattr(bag, "max_norm", None) is not None and type(bag) is nn.EmbeddingBag:
            raise ValueError(f"{conversion.names[bag][0]}: {obstacle(bag)}; apply it first")
        conversion.plan(bag, _Settings(bits, prune))
    conversion.warn("EmbeddingBag")
    with conversion.swap():
        return model
