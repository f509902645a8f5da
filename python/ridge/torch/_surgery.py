"""Which of a model's modules can be replaced, and putting others in their places."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from torch import nn

from .._from_torch import computes_weight, is_quantized
from ._collection import EmbeddingBagCollection, is_collection
from ._embedding import EmbeddingBag

_OTHER_HOOKS = (
    "_backward_hooks", "_backward_pre_hooks", "_state_dict_hooks", "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks",
)  # fmt: skip


def is_table(module: nn.Module) -> bool:
    return isinstance(module, nn.EmbeddingBag | nn.Embedding) or is_quantized(module)


def _lost_behaviour(module: nn.Module) -> str | None:
    if "forward" in vars(module):
        return "its forward method has been replaced"
    if any(getattr(module, name) for name in _OTHER_HOOKS):
        return "it has hooks on its gradients or its state"
    return None


def obstacle(module: nn.Module) -> str | None:
    """Why a table or a linear layer cannot be replaced by one that does all that it does; or None."""
    if is_quantized(module) and type(module).__module__.startswith("torch."):
        return _lost_behaviour(module)
    if type(module) not in (nn.EmbeddingBag, nn.Embedding, nn.Linear):
        return f"it is a {type(module).__name__}, a subclass that may do more than PyTorch's own"
    if getattr(module, "max_norm", None) is not None:
        return "its max_norm rescales rows during lookups, which Ridge does not"
    is_computed = any(map(computes_weight, module._forward_pre_hooks.values()))
    for name in (*module._parameters, *module._buffers, *module._modules):
        if name not in ("weight", "bias") and not (is_computed and name.startswith(("weight_", "bias_"))):
            return f"it has a {name!r} of its own"
    if not module.weight.is_floating_point() or module.weight.element_size() == 1:
        return f"its weight is {module.weight.dtype}"
    return _lost_behaviour(module)


class Surgery:
    """A model's modules by name, and the replacements that are planned. Nothing changes until `swap`."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.modules: dict[str, nn.Module] = dict(model.named_modules(remove_duplicate=False))
        self.names: dict[nn.Module, list[str]] = defaultdict(list)
        for name, module in self.modules.items():
            self.names[module].append(name)
        self.planned: dict[str, nn.Module] = {}
        self._in_containers = {
            id(item)
            for module in self.names
            for name, value in vars(module).items()
            if name != "_modules" and isinstance(value, list | tuple | dict)
            for item in (value.values() if isinstance(value, dict) else value)
        }

    def replace(self, module: nn.Module, replacement: nn.Module) -> None:
        """Wherever it is."""
        self.planned.update(dict.fromkeys(self.names[module], replacement))

    def obstacle(self, module: nn.Module) -> str | None:
        """As the function, and knowing the rest of the model."""
        if id(module) in self._in_containers:
            return "a plain list, tuple or dictionary holds it too, where it would not be replaced"
        return obstacle(module)

    def gather_collections(self) -> None:
        """A collection whose bags are all Ridge's pools them in one call."""
        for module, (name, *_) in self.names.items():
            # Another class's forward method may do more, and works as it is on Ridge's bags.
            is_plain = is_collection(module) and type(module).forward.__qualname__.split(".")[-2:] == [
                "EmbeddingBagCollection",
                "forward",
            ]
            if not is_plain or _lost_behaviour(module) or module._parameters or module._buffers:
                continue
            prefix = f"{name}.embedding_bags.".removeprefix(".")
            bags = {key: self.planned.get(prefix + key, bag) for key, bag in module.embedding_bags.items()}
            if bags and all(isinstance(bag, EmbeddingBag) for bag in bags.values()):
                self.replace(module, EmbeddingBagCollection._like(module, bags))

    def _put(self, modules: dict[str, nn.Module]) -> None:
        for name in filter(None, self.planned):
            parent, _, own = name.rpartition(".")
            self.modules[parent]._modules[own] = modules[name]

    @contextlib.contextmanager
    def swap(self) -> Iterator[nn.Module]:
        """Gives the model, or what replaces it as a whole. An exception in the block puts everything back."""
        self._put(self.planned)
        try:
            yield self.planned.get("", self.model)
        except BaseException:
            self._put(self.modules)
            raise
