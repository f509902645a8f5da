"""Many tables in one module and one call, with the interface of TorchRec's EmbeddingBagCollection.

TorchRec is never imported: its collections and its KeyedJaggedTensor are known by their methods.
"""

import itertools
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import torch
from torch import Tensor, nn
from torch.utils import _pytree

from .._embedding import EmbeddingTable
from ._embedding import EmbeddingBag
from ._operators import BadInput, choose_features, is_traced, pool
from ._replacement import follow, inherit, needs_gradient

KeyedJaggedTensor: TypeAlias = Any
"""It has keys(), values() and lengths(), and weights() if the collection is weighted."""


class KeyedTensor:
    """The features' results side by side, with the methods of TorchRec's class of this name."""

    def __init__(self, keys: list[str], length_per_key: list[int], values: Tensor) -> None:
        self._keys, self._length_per_key, self._values = keys, length_per_key, values

    def keys(self) -> list[str]:
        return self._keys

    def values(self) -> Tensor:
        return self._values

    def key_dim(self) -> int:
        return 1

    def length_per_key(self) -> list[int]:
        return self._length_per_key

    def offset_per_key(self) -> list[int]:
        return [0, *itertools.accumulate(self._length_per_key)]

    def __getitem__(self, key: str) -> Tensor:
        if key not in self._keys:
            raise KeyError(key)
        number = self._keys.index(key)
        return self._values.narrow(1, sum(self._length_per_key[:number]), self._length_per_key[number])

    def to_dict(self) -> dict[str, Tensor]:
        return dict(zip(self._keys, self._values.split(self._length_per_key, 1), strict=True))


_pytree.register_pytree_node(
    KeyedTensor,
    lambda keyed: ([keyed._values], [keyed._keys, keyed._length_per_key]),
    lambda leaves, context: KeyedTensor(context[0], context[1], *leaves),
    serialized_type_name="ridge.torch.KeyedTensor",
    flatten_with_keys_fn=lambda keyed: (
        [(_pytree.GetAttrKey("_values"), keyed._values)],
        [keyed._keys, keyed._length_per_key],
    ),
)


class BagConfig(NamedTuple):
    """The main fields of TorchRec's EmbeddingBagConfig."""

    name: str
    num_embeddings: int
    embedding_dim: int
    feature_names: list[str]


def is_collection(module: nn.Module) -> bool:
    """Whether it looks like TorchRec's, and has nothing but its bags."""
    return (
        callable(getattr(module, "embedding_bag_configs", None))
        and list(module._modules) == ["embedding_bags"]
        and isinstance(module.embedding_bags, nn.ModuleDict)
        and not isinstance(module, EmbeddingBagCollection)
    )


def _pool_one_by_one(
    bags: list[EmbeddingBag], values: Tensor, lengths: Tensor, weights: Tensor | None
) -> Tensor:
    counts, offsets = lengths.sum(1).tolist(), nn.functional.pad(lengths.cumsum(1), (1, 0))
    own_weights = [None] * len(bags) if weights is None else weights.split(counts)
    parts = zip(bags, values.split(counts), offsets, own_weights, strict=True)
    return torch.cat(
        [
            bag(ids, starts if bag.include_last_offset else starts[:-1], own)
            for bag, ids, starts, own in parts
        ],
        1,
    )


class EmbeddingBagCollection(nn.Module):  # type: ignore[misc, unused-ignore]
    """Pools all the features of a KeyedJaggedTensor in one call, and returns a KeyedTensor.

    `features` lists each table's features; by default it has one, of its own name. The bags stay the modules
    that they were, under `embedding_bags`.

    >>> table = ridge.EmbeddingTable.quantize([[1, 2], [10, 20]], bits=32)
    >>> bags = ridge.torch.EmbeddingBagCollection({"item": table}, {"item": ["seen", "bought"]})
    >>> bags.pool(torch.tensor([0, 1, 1]), lengths=torch.tensor([2, 1]))
    tensor([[11., 22., 10., 20.]])
    """

    def __init__(
        self,
        tables: Mapping[str, EmbeddingBag | EmbeddingTable],
        features: Mapping[str, Sequence[str]] | None = None,
        is_weighted: bool = False,
    ) -> None:
        super().__init__()
        bags = {
            name: EmbeddingBag(bag) if isinstance(bag, EmbeddingTable) else bag
            for name, bag in tables.items()
        }
        if not bags or not all(isinstance(bag, EmbeddingBag) for bag in bags.values()):
            raise TypeError("a collection needs tables, each an EmbeddingTable or a ridge.torch.EmbeddingBag")
        if unknown := set(features or ()) - set(bags):
            raise ValueError(f"features names the table {unknown.pop()!r}, and there is none")
        if any(isinstance(names, str) for names in (features or {}).values()):
            raise TypeError("features must give each table a list of names, not a string")
        if is_weighted and any(bag.mode != "sum" for bag in bags.values()):
            raise ValueError("a weighted collection needs bags whose mode is 'sum'")
        self.embedding_bags = nn.ModuleDict(bags)
        self._configs: list[Any] = [
            BagConfig(name, bag.num_embeddings, bag.embedding_dim, list((features or {}).get(name) or [name]))
            for name, bag in bags.items()
        ]
        pairs = [(config.name, feature) for config in self._configs for feature in config.feature_names]
        uses = Counter(feature for _, feature in pairs)
        self._table_names = tuple(name for name, _ in pairs)
        self._features = [feature for _, feature in pairs]
        self._keys = [feature if uses[feature] == 1 else f"{feature}@{name}" for name, feature in pairs]
        self._is_weighted = is_weighted
        self.dtype = next(iter(bags.values())).dtype

    @classmethod
    def from_torch(cls, module: nn.Module, bits: int | None = None, *, prune: float = 0) -> Self:
        """From TorchRec's EmbeddingBagCollection, or any module with its interface."""
        if not is_collection(module):
            raise TypeError(f"a {type(module).__name__} lacks the interface of an EmbeddingBagCollection")
        bags = module.embedding_bags.items()
        return cls._like(
            module, {name: EmbeddingBag.from_torch(bag, bits, prune=prune) for name, bag in bags}
        )

    @classmethod
    def _like(cls, module: nn.Module, bags: Mapping[str, EmbeddingBag]) -> Self:
        configs, is_weighted = list(module.embedding_bag_configs()), getattr(module, "is_weighted", False)
        self = cls(
            {config.name: bags[config.name] for config in configs},
            {config.name: config.feature_names for config in configs},
            is_weighted() if callable(is_weighted) else is_weighted,
        )
        self._configs = configs
        if type(module).__module__.startswith("torchrec."):
            self.dtype = torch.float32  # Whatever its tables hold.
        return inherit(self, module)

    def embedding_bag_configs(self) -> list[Any]:
        return self._configs

    def is_weighted(self) -> bool:
        return self._is_weighted

    @property
    def device(self) -> torch.device:
        return next(iter(self.embedding_bags.values())).device

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.dtype, _ = follow(fn, self)
        super()._apply(fn, recurse)
        return self

    def pool(
        self,
        values: Tensor,
        lengths: Tensor,
        weights: Tensor | None = None,
        keys: Sequence[str] | None = None,
    ) -> Tensor:
        """The same for plain tensors. `keys` names their features, by default the collection's own."""
        order = None if keys is None or keys == self._features else self._places_in(keys)
        modules = self._modules["embedding_bags"]._modules
        bags = [modules[name] for name in self._table_names]
        given = len(bags if keys is None else keys)
        # A bag must be called by itself if it has hooks, or if the weights need a gradient.
        modes = [bag.mode for bag in bags if not (bag._forward_hooks or bag._forward_pre_hooks)]
        is_fused = len(modes) == len(bags) and (weights is None or not needs_gradient(weights))
        if is_fused and is_traced(values):
            forms = "\n".join([bag._form for bag in bags])
            views = (
                forms,
                [bag.rows for bag in bags],
                [bag.mapping for bag in bags if bag.mapping is not None],
                "\n".join(modes),
            )
            batch = values, lengths, weights, given, order or list(range(given))
            return torch.ops.ridge.lookup_many.default(*views, *batch, self.dtype)
        if order is not None or not is_fused:
            values, lengths, weights = choose_features(values, lengths, weights, given, order or range(given))
        if not is_fused:
            return _pool_one_by_one(bags, values, lengths, weights).to(self.dtype)
        tables = tuple([bag._table._handle for bag in bags])
        mode = modes[0] if modes.count(modes[0]) == len(modes) else tuple(modes)
        return pool(tables, values, None, lengths, False, weights, mode, self.dtype, self._table_names)

    def _places_in(self, keys: Sequence[str]) -> list[int]:
        places = {key: number for number, key in enumerate(keys)}
        for feature in self._features:
            if feature not in places:
                raise KeyError(f"the batch has no feature {feature!r}")
        return [places[feature] for feature in self._features]

    def forward(self, features: KeyedJaggedTensor) -> KeyedTensor:
        if hasattr(features, "variable_stride_per_key") and features.variable_stride_per_key():
            raise BadInput(
                "the features have batch sizes of their own; ridge.EmbeddingTables.lookup takes those"
            )
        weights = features.weights() if self._is_weighted else None
        pooled = self.pool(features.values(), features.lengths(), weights, features.keys())
        torchrec = sys.modules.get("torchrec.sparse.jagged_tensor")
        keyed: Callable[..., KeyedTensor] = torchrec.KeyedTensor if torchrec else KeyedTensor
        bags = self._modules["embedding_bags"]._modules
        dims = [bags[name].embedding_dim for name in self._table_names]
        return keyed(keys=self._keys, length_per_key=dims, values=pooled)
