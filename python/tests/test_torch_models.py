"""Whole models: choosing what to convert, the report, collections of tables, and threads."""

import copy
import doctest
import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.testing import assert_close  # noqa: E402

import ridge.torch  # noqa: E402
from ridge.torch import convert, report  # noqa: E402

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def make_model():
    return nn.Sequential(
        nn.EmbeddingBag(100, 64), nn.Linear(64, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 8)
    )


def test_overrides_by_name():
    overrides = {"*": {"bits": 4}, "[14]": {"linear": "int4", "group": 64}, "4": {"linear": "float16"}}
    model = convert(make_model(), linear="int8", compute="int8", overrides=overrides)
    first, last = model[1].layer, model[4].layer
    assert (model[0].table.bits, first.storage, first.group, first.compute) == (4, "int4", 64, "int8")
    assert (last.storage, last.compute, last.activation) == ("float16", "float32", None)


def test_after_a_refusal_the_model_is_as_it_was():
    model = make_model()
    before = repr(model)
    for settings, message in [
        ({"bits": 3}, "bits is 3"),
        ({"linear": "int3"}, "linear is 'int3'"),
        ({"linear": "float16", "compute": "int8"}, "1: .*int8"),
        ({"overrides": {"typo*": None}}, "matches the name of no"),
        ({"overrides": {"0": {"bit": 4}}}, "a dictionary of"),
    ]:
        with pytest.raises(ValueError, match=message):
            convert(model, **settings)
    model[4].weight.data[2, 3] = torch.nan
    with pytest.raises(ValueError, match=r"4: weight\[2, 3\] is nan"):
        convert(model, linear="int8")
    with pytest.raises(TypeError, match=r"0: .*meta"):
        convert(copy.deepcopy(model).to("meta"))
    assert repr(model) == before


def test_the_report():
    def sizes(errors):
        return [float(errors.square().mean().sqrt()), float(errors.abs().max())]

    original, ids = make_model(), torch.randint(100, (9, 5))
    model = convert(copy.deepcopy(original), 4, "int8", overrides={"4": None}, example_inputs=(ids,))
    found = report(model)
    assert model.training and found.left == {"4": "overrides['4'] says so"}
    assert found.bytes_saved == 100 * (256 - 36) + 64 * (256 - 68)
    for name in ("0", "1"):
        error = model.get_submodule(name).weight - original.get_submodule(name).weight.detach()
        assert found.converted[name].rounding[2:] == pytest.approx(sizes(error), 1e-4)
    change = (model.eval()(ids) - original.eval()(ids)).detach()
    assert found.output_change[1:] == pytest.approx(sizes(change), 1e-4)
    assert all(
        words in str(found) for words in ("4 bits", "with relu", "left 4", "34,032 bytes saved", "outputs")
    )


def jagged(keys, values, lengths, weights=None):
    parts = {"keys": keys, "values": values, "lengths": lengths, "weights": weights}
    return SimpleNamespace(**{name: lambda part=part: part for name, part in parts.items()})


class EmbeddingBagCollection(nn.Module):
    """What TorchRec's module does, in plain PyTorch."""

    def __init__(self, is_weighted):
        super().__init__()
        self.features, self.weighted = {"user": ["id", "both"], "item": ["both", "seen"]}, is_weighted
        modes = {"user": "sum", "item": "sum" if is_weighted else "mean"}
        self.embedding_bags = nn.ModuleDict(
            {
                name: nn.EmbeddingBag(30, dim, mode=modes[name], include_last_offset=True)
                for name, dim in [("user", 8), ("item", 5)]
            }
        )

    def embedding_bag_configs(self):
        return [
            SimpleNamespace(name=name, feature_names=features) for name, features in self.features.items()
        ]

    def is_weighted(self):
        return self.weighted

    def forward(self, batch):
        lengths, pooled = batch.lengths().reshape(len(batch.keys()), -1), {}
        for name, features in self.features.items():
            for feature in features:
                number = batch.keys().index(feature)
                offsets = nn.functional.pad(lengths[number].cumsum(0), (1, 0))
                own = slice(lengths[:number].sum(), lengths[: number + 1].sum())
                weights = batch.weights()[own] if self.weighted else None
                key = f"{feature}@{name}" if feature == "both" else feature
                pooled[key] = self.embedding_bags[name](batch.values()[own], offsets, weights)
        return pooled


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_collection_becomes_one_call(is_weighted):
    original, other = (nn.Sequential(EmbeddingBagCollection(is_weighted)) for _ in range(2))
    model = convert(copy.deepcopy(other), 32)
    assert isinstance(model[0], ridge.torch.EmbeddingBagCollection)
    model.load_state_dict(original.state_dict())
    ridge.torch.save(model, "model.safetensors")
    loaded = ridge.torch.load(other.to("meta"), "model.safetensors")
    for keys, batch_size in [(["id", "both", "seen"], 1), (["seen", "unused", "both", "id"], 6)]:
        lengths = torch.randint(4, (len(keys) * batch_size,))
        batch = jagged(keys, torch.randint(30, (lengths.sum(),)), lengths, torch.randn(lengths.sum()))
        expected = original(batch)
        for pooled in (model(batch), loaded(batch)):
            assert pooled.keys() == list(expected) and pooled.offset_per_key() == [0, 8, 16, 21, 26]
            assert_close(pooled.to_dict(), expected)
            assert_close(pooled["seen"], expected["seen"])
    assert model.half()(batch).values().dtype == torch.float16
    with pytest.raises(KeyError, match="no feature 'id'"):
        model(jagged(["seen"], batch.values(), lengths, batch.weights()))
    with pytest.raises(IndexError, match="user"):
        model(jagged(keys, batch.values() + 30, lengths, batch.weights()))


def test_a_collection_runs_hooks_that_are_put_on_its_bags_later():
    original = EmbeddingBagCollection(False)
    model, batch = (
        convert(copy.deepcopy(original), 32),
        jagged(["id", "both", "seen"], torch.arange(6), torch.tensor([1, 2, 3])),
    )
    for each in (original, model):
        each.embedding_bags["item"].register_forward_hook(lambda _, inputs, output: output * 4)
    assert_close(model(batch).to_dict(), original(batch))


def test_a_collection_that_does_more_keeps_its_forward_method():
    class MyEmbeddingBagCollection(EmbeddingBagCollection):
        def forward(self, batch):
            return super().forward(batch)["seen"] * 2

    model, batch = (
        MyEmbeddingBagCollection(False),
        jagged(["id", "both", "seen"], torch.arange(6), torch.tensor([1, 2, 3])),
    )
    expected = model(batch)
    assert_close(convert(model, 32)(batch), expected)


def test_a_model_runs_on_pytorchs_threads_and_starts_none():
    script = """
import os, torch, ridge.torch
layer, x = ridge.torch.convert(torch.nn.Linear(512, 512), linear="int8"), torch.randn(512, 512)
results = []
for count in (1, 3):
    torch.set_num_threads(count)
    (x @ x).exp()
    before = set(os.listdir("/proc/self/task"))
    results.append(layer(x))
    assert set(os.listdir("/proc/self/task")) <= before
assert torch.equal(*results)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={**os.environ, "MKL_DYNAMIC": "false"})


@pytest.mark.filterwarnings("ignore")
def test_a_model_runs_in_a_data_loaders_workers():
    model, batches = convert(make_model(), linear="int8").eval(), torch.randint(100, (3, 2000, 20))
    expected = [model(batch) for batch in batches]
    options = {"batch_size": None, "num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    assert_close(list(torch.utils.data.DataLoader(batches, collate_fn=model, **options)), expected)


@pytest.mark.parametrize("family", ["Bert", "Llama"])
def test_a_model_from_transformers(family):
    import transformers

    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = getattr(transformers, f"{family}Config")(vocab_size=100, **sizes)
    make = transformers.BertForMaskedLM if family == "Bert" else transformers.LlamaForCausalLM
    model, ids = make(config).eval(), torch.randint(100, (2, 9))
    convert(model, 8, "int8", "int8", example_inputs={"input_ids": ids})
    found = report(model)
    assert not found.left and found.output_change.rms_error < 0.03 * found.output_change.size
    ridge.torch.save(model, "model.safetensors")
    with torch.device("meta"):
        empty = make(config).eval()
    loaded = ridge.torch.load(empty, "model.safetensors")
    assert torch.equal(loaded(ids).logits, model(ids).logits)
    if family == "Llama":
        assert loaded.generate(ids[:1], max_new_tokens=3, min_new_tokens=3).shape == (1, 12)


def test_the_examples_in_docstrings():
    names = [found.name for found in pkgutil.iter_modules(ridge.torch.__path__, "ridge.torch.")]
    given = {"ridge": ridge, "torch": torch, "path": "model.safetensors"}
    results = [
        doctest.testmod(importlib.import_module(name), globs=given) for name in ["ridge.torch", *names]
    ]
    assert sum(result.attempted for result in results) and not any(result.failed for result in results)


def test_the_dlrm_example():
    line = [ROOT / "examples/dlrm/dlrm.py", "--rows=1000", "--batch=16", "--seconds=0.01", "--no-compile"]
    subprocess.run([sys.executable, *line], check=True)
