"""A converted model in one safetensors file, which loads into a model that was never converted.

The tensors are the model's state, and also the tensors that are not part of it, such as a table of positions,
since a model on the meta device has no values for those either. A tensor that is shared is stored once.
The metadata "ridge.torch" is JSON: the `version`; `modules`, the settings of each of Ridge's by its name;
and `aliases`, the stored name of each tensor that goes by another too.
"""

import json
import os
import uuid
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from .._arrays import FilePath
from .._embedding import EmbeddingTable, unknown_code
from ._embedding import Embedding, EmbeddingBag, TableModule, table_in
from ._fusion import fuse_activations
from ._linear import Linear, layer_in
from ._replacement import Anything, Module, Replacement, Rounding, State
from ._surgery import Surgery

_KEY, _VERSION = "ridge.torch", 1
_KINDS: dict[str, tuple[Anything, Anything]] = {
    "Linear": (Linear, nn.Linear),
    "Embedding": (Embedding, nn.Embedding),
    "EmbeddingBag": (EmbeddingBag, nn.EmbeddingBag),
}


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _slots(model: nn.Module) -> dict[str, tuple[dict[str, Any], str]]:
    """Where each tensor of PyTorch's own modules is kept: a dictionary, and its key there."""
    return {
        _join(prefix, name): (holder, name)
        for prefix, module in model.named_modules(remove_duplicate=False)
        if not isinstance(module, Replacement)
        for holder in (module._parameters, module._buffers, vars(module))
        for name, value in holder.items()
        if isinstance(value, Tensor)
    }


def _settings_of(module: Replacement) -> State:
    settings: State = {"dtype": str(module.dtype).removeprefix("torch."), "rounding": module.rounding}
    if isinstance(module, TableModule):
        return {**settings, "kind": type(module).__name__, "unknown": module.table.unknown}
    return {**settings, "kind": "Linear", "activation": module._activation}


def _write(tensors: dict[str, Tensor], metadata: dict[str, str], path: Path) -> None:
    import safetensors.torch  # Only files need it.

    aside = path.with_name(f"{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        aside.touch(exist_ok=False)
        mode = (path if path.exists() else aside).stat().st_mode
        safetensors.torch.save_file(tensors, aside, metadata)
        aside.chmod(mode)
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def save(model: nn.Module, path: FilePath) -> None:
    """Writes all of a model, converted or not. An old file is replaced only when all is written."""
    model = getattr(model, "_orig_mod", model)  # What torch.compile has wrapped.
    named = {key: holder[name] for key, (holder, name) in _slots(model).items()} | model.state_dict()
    tensors: dict[str, Tensor] = {}
    aliases: dict[str, str] = {}
    first_names: dict[object, str] = {}
    storages: set[int] = set()
    for key, tensor in named.items():
        if (
            not isinstance(tensor, Tensor)
            or not (tensor.is_cpu or tensor.is_cuda)
            or tensor.is_quantized
            or tensor.layout != torch.strided
        ):
            raise TypeError(
                f"{key!r} is not a plain tensor on the CPU or a GPU, which is all that a file can hold"
            )
        place = (tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()) if tensor.numel() else key
        if (first := first_names.setdefault(place, key)) != key:
            aliases[key] = first
            continue
        storage = tensor.untyped_storage().data_ptr()
        tensors[key] = tensor.detach().clone() if storage in storages else tensor.detach()
        tensors[key] = tensors[key].cpu().contiguous()
        storages.add(storage)
    modules = {
        name: _settings_of(module)
        for name, module in model.named_modules()
        if isinstance(module, Replacement)
    }
    description = json.dumps({"version": _VERSION, "modules": modules, "aliases": aliases})
    _write(tensors, {"format": "pt", _KEY: description}, Path(os.path.realpath(path)))


class _Loading(Surgery):
    def __init__(self, model: nn.Module, file: Anything) -> None:
        super().__init__(model)
        if _KEY not in (file.metadata() or {}):
            raise ValueError("it was not written by ridge.torch.save")
        self.description = json.loads(file.metadata()[_KEY])
        if self.description["version"] != _VERSION:
            raise ValueError(f"its version is {self.description['version']}; a newer Ridge may open it")
        self.file = file
        self.stored_names: dict[str, str] = {key: key for key in file.keys()} | self.description["aliases"]  # noqa: SIM118
        self.tables: dict[str, dict[tuple[int, int], EmbeddingTable]] = {}  # By rows, then by policy.
        self.taken: set[str] = set()

    def _state_of(self, name: str) -> State:
        keys = {own: _join(name, own) for own in ("rows", "mapping", "codes", "scales", "bias", "format")}
        return {
            own: self.file.get_tensor(self.stored_names[key])
            for own, key in keys.items()
            if key in self.stored_names
        }

    def _table(self, name: str, settings: State) -> EmbeddingTable:
        state = self._state_of(name)
        alike = self.tables.setdefault(self.stored_names[_join(name, "rows")], {})
        policy = int(state["format"][2]), unknown_code(settings["unknown"])
        if policy not in alike:
            layout = next(iter(alike.values()))._shared_layout() if alike else table_in(state)._layout
            alike[policy] = EmbeddingTable(layout._replace(padding_index=policy[0], unknown=policy[1]))
            alike[policy]._owns_rows = len(alike) == 1
        return alike[policy]

    def _linear(self, name: str, module: nn.Module, settings: State) -> Linear:
        new = Linear._like(module, layer_in(self._state_of(name), settings["activation"]))
        if new._has_bias != (module.bias is not None):
            raise ValueError("only one of the file and the model gives it a bias")
        return new

    def plan(self, name: str, settings: State) -> None:
        module: Anything = self.modules.get(name)
        ours, theirs = _KINDS[settings["kind"]]
        if not isinstance(module, ours | theirs):
            found = "none" if module is None else f"a {type(module).__name__}"
            raise ValueError(f"the file has a {settings['kind']} there, and the model {found}")
        if reason := isinstance(module, theirs) and self.obstacle(module):
            raise ValueError(f"it cannot be converted: {reason}")
        new = (
            self._linear(name, module, settings)
            if ours is Linear
            else ours._like(module, self._table(name, settings))
        )
        if new._shape != module.weight.shape:
            raise ValueError(
                f"size mismatch: the file has {new._shape}, and the model {tuple(module.weight.shape)}"
            )
        new.dtype = getattr(torch, settings["dtype"])
        new.rounding = settings["rounding"] and Rounding(*settings["rounding"])
        self.replace(module, new)
        self.taken.update(self.names[module])

    def read_tensors(self, model: nn.Module) -> list[tuple[dict[str, Any], str, Tensor]]:
        """The new value of each slot. Tensors that were shared when they were saved are shared again."""
        slots = _slots(model)
        for name, module in model.named_modules():
            if isinstance(module, Replacement) and name not in self.taken:
                raise ValueError(f"{name!r} is converted in the model, and not in the file")
        for key in self.stored_names:
            owner, _, name = key.rpartition(".")
            has_place = hasattr(
                self.modules.get(owner), "set_extra_state" if name == "_extra_state" else name
            )
            if key not in slots and owner not in self.taken and not has_place:
                raise ValueError(f"the model has no place for its tensor {key!r}")
        values, read = [], {}
        for key, (holder, name) in slots.items():
            old, is_state = holder[name], self._is_state(key)
            is_stored = key in self.stored_names
            if not (is_state or old.is_meta or (is_stored and self._stored_type(key) != old.dtype)):
                continue
            if not is_stored:
                raise ValueError(f"it lacks the model's tensor {key!r}")
            identity = self.stored_names[key], isinstance(old, nn.Parameter)
            if identity not in read:
                new = self.file.get_tensor(identity[0]).clone()  # Or it would follow the file.
                new = new.to(old.device) if old.is_cuda else new
                read[identity] = nn.Parameter(new, old.requires_grad) if identity[1] else new
            if is_state and read[identity].shape != old.shape:
                stored, own = tuple(read[identity].shape), tuple(old.shape)
                raise ValueError(f"size mismatch for {key}: the file has {stored}, and the model {own}")
            values.append((holder, name, read[identity]))
        return values

    def _stored_type(self, key: str) -> torch.dtype:
        return self.file.get_tensor(self.stored_names[key]).dtype

    def read_extra_states(self) -> dict[nn.Module, Tensor]:
        keys = {module: _join(name, "_extra_state") for name, module in self.modules.items()}
        return {
            module: self.file.get_tensor(self.stored_names[key]).clone()
            for module, key in keys.items()
            if key in self.stored_names
        }

    def _is_state(self, key: str) -> bool:
        owner, _, own = key.rpartition(".")
        module = self.modules.get(owner)
        return (
            module is not None
            and own in (*module._parameters, *module._buffers)
            and own not in module._non_persistent_buffers_set
        )


def load(model: Module, path: FilePath) -> Module:
    """Converts a model as the saved one was, gives it the saved weights, and returns it.

    It may be on the meta device, so that its float weights never exist. An error leaves it as it was.

    >>> ridge.torch.save(ridge.torch.convert(torch.nn.Sequential(torch.nn.Embedding(100, 8))), path)
    >>> ridge.torch.load(torch.nn.Sequential(torch.nn.Embedding(100, 8, device="meta")), path)
    Sequential(
      (0): Embedding(100, 8, bits=8)
    )
    """
    import safetensors

    try:
        with safetensors.safe_open(os.fspath(path), "pt") as file, torch.device("cpu"):
            loading = _Loading(model, file)
            for name, settings in loading.description["modules"].items():
                try:
                    loading.plan(name, settings)
                except ValueError as error:
                    raise ValueError(f"{name or 'the model'}: {error}") from None
            loading.gather_collections()
            with loading.swap() as loaded:
                values, extra_states = loading.read_tensors(loaded), loading.read_extra_states()
    except (ValueError, safetensors.SafetensorError) as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    for holder, name, value in values:
        holder[name] = value
    for module, state in extra_states.items():
        module.set_extra_state(state)
    fuse_activations(loaded)
    return cast(Module, loaded)
