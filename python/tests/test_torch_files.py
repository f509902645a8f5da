"""States, and the files of ridge.torch.save."""

import json
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

import safetensors.torch  # noqa: E402
from torch import nn  # noqa: E402

import ridge.torch  # noqa: E402
from ridge.torch import convert, load, save  # noqa: E402

STORED = Path(__file__).parents[2] / "tests/stored"
IDS = torch.arange(12).reshape(4, 3)


class Model(nn.Module):
    def __init__(self, rows=12):
        super().__init__()
        self.bag, self.same_rows = nn.EmbeddingBag(rows, 8, padding_idx=1), nn.Embedding(rows, 8)
        self.same_rows.weight = self.bag.weight
        self.top = nn.Sequential(
            nn.Linear(8, 33), nn.GELU(), nn.BatchNorm1d(33), nn.Linear(33, 2, bias=False)
        )
        self.again = self.top
        self.register_buffer("gain", torch.rand(2), persistent=False)
        self.shift = torch.rand(2)
        self.eval()

    def forward(self, ids):
        return self.top(self.bag(ids) + self.same_rows(ids[:, 0])) * self.gain + self.shift


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def plain(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.EmbeddingBag(12, 8), nn.Linear(8, 40), nn.ReLU(), nn.Linear(40, 2, bias=False))


@pytest.mark.parametrize("storage", ["float32", "float16", "bfloat16", "int8", "int4"])
def test_a_state_goes_through_safetensors(storage):
    model, other = (convert(plain(seed), 4, storage, overrides={"0": {"prune": 0.25}}) for seed in (1, 2))
    safetensors.torch.save_file(model.state_dict(), "state.safetensors")
    other.load_state_dict(safetensors.torch.load_file("state.safetensors"))
    assert torch.equal(other(IDS), model(IDS))


def test_the_state_of_the_float_model_is_rounded_as_it_loads():
    model = convert(plain(1), 4, "int8")
    model.load_state_dict(plain(2).state_dict())
    assert torch.equal(model(IDS), convert(plain(2), 4, "int8")(IDS))


@pytest.mark.parametrize("key", ["0.weight", "1.weight", "1.bias"])
def test_a_part_of_a_float_state(key):
    original, model, part = plain(1), convert(plain(1), 32, "float32"), {key: plain(2).state_dict()[key]}
    for each in (original, model):
        each.load_state_dict(part, strict=False)
    torch.testing.assert_close(model(IDS), original(IDS))
    model.load_state_dict(original.bfloat16().state_dict(), assign=True)
    assert model[0](IDS).dtype == model(IDS).dtype == torch.bfloat16


def test_an_explicit_activation_and_an_extra_state_are_saved():
    class Shift(nn.Module):
        amount = 0

        def forward(self, x):
            return x + self.amount

        def get_extra_state(self):
            return torch.tensor(self.amount)

        def set_extra_state(self, state):
            self.amount = int(state)

    model, x = (
        nn.Sequential(ridge.torch.Linear.from_torch(nn.Linear(8, 4), activation="relu"), Shift()),
        torch.randn(5, 8),
    )
    model[1].amount = 3
    save(torch.compile(model), "model.safetensors")
    assert torch.equal(load(nn.Sequential(nn.Linear(8, 4), Shift()), "model.safetensors")(x), model(x))


def test_a_state_that_does_not_fit_gets_pytorchs_errors():
    for make in (nn.EmbeddingBag, nn.Embedding, lambda rows, dim: nn.Linear(dim, rows)):
        small, large = (convert(nn.Sequential(make(*shape)), linear="int8") for shape in [(7, 4), (100, 16)])
        with pytest.raises(RuntimeError, match=r"size mismatch for 0.weight: .*\[7, 4\].*\[100, 16\]"):
            large.load_state_dict(small.state_dict())
        with pytest.raises(RuntimeError, match=r'Missing key.*"0.format"'):
            large.load_state_dict({})
        assert large.load_state_dict({**large.state_dict(), "0.more": IDS}, False).unexpected_keys == [
            "0.more"
        ]
        damaged = {
            key: value[..., :-1] if value.dtype == torch.uint8 else value
            for key, value in large.state_dict().items()
        }
        with pytest.raises(RuntimeError, match="cannot load 0"):
            large.load_state_dict(damaged)


def test_a_state_shares_the_rows_and_a_loaded_one_does_not():
    model, other = convert(plain(1)), convert(plain(2))
    state, expected = model.state_dict(), model(IDS)
    assert state["0.rows"].data_ptr() == model[0].table.rows.ctypes.data
    fused = ridge.EmbeddingTables({"t": other[0].table})
    other.load_state_dict(state)
    model[0].table.update([0], torch.ones(1, 8))
    assert torch.equal(other(IDS), expected)
    assert fused.lookup(IDS[0], [3], mode="mean").tolist() == other[0](IDS[:1]).tolist()


def test_a_state_in_the_first_form():
    expected = json.loads((STORED / "torch-state-1-expected.json").read_text())
    model = nn.ModuleDict({name: nn.EmbeddingBag(12, 8, mode="sum") for name in expected})
    ridge.torch.replace_embedding_bags(model).load_state_dict(torch.load(STORED / "torch-state-1.pt"))
    assert {name: bag(IDS).tolist() for name, bag in model.items()} == expected


def test_a_state_and_a_model_that_release_2_saved():
    def make():
        bag = nn.EmbeddingBag(12, 8, mode="sum", padding_idx=1)
        return nn.Sequential(bag, nn.Linear(8, 40), nn.ReLU(), nn.Linear(40, 3, bias=False))

    expected = json.loads((STORED / "2.0/expected.json").read_text())["model"]
    assert load(make(), STORED / "2.0/torch-model.safetensors")(IDS).tolist() == expected
    model = convert(make(), linear="int8")
    model.load_state_dict(torch.load(STORED / "2.0/torch-state.pt"))
    assert model(IDS).tolist() == expected


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("target", ["meta", "cpu", "converted"])
def test_a_model_is_saved_and_loaded(target, dtype):
    model = convert(Model().to(dtype), 4, "int4", "int8", {"top.3": None})
    save(model, "model.safetensors")
    with torch.device("meta" if target == "meta" else "cpu"):
        other = Model()
    if target != "meta" and dtype is torch.float32:
        other.gain, other.shift = model.gain, model.shift  # They are no part of the state.
    elif target != "meta":
        other.shift = model.shift
    other = load(
        convert(other, 8, "int8", overrides={"top.3": None}) if target == "converted" else other,
        "model.safetensors",
    )
    Path("model.safetensors").write_bytes(b"")
    assert torch.equal(other(IDS), model(IDS)) and repr(other) == repr(model)
    assert other.bag.table.rows.ctypes.data == other.same_rows.table.rows.ctypes.data
    assert ridge.torch.report(other).converted == ridge.torch.report(model).converted


def test_a_file_that_does_not_fit_leaves_the_model_alone():
    save(convert(Model(), linear="int8"), "model.safetensors")
    safetensors.torch.save_file({"x": IDS}, "other.safetensors")
    Path("short.safetensors").write_bytes(Path("model.safetensors").read_bytes()[:-9])
    longer, shorter = Model(), Model()
    longer.more = nn.LayerNorm(2)
    shorter.top[2] = nn.Identity()
    for model, name, message in [
        (Model(rows=13), "model", "bag: size mismatch"),
        (plain(1), "model", "bag: the file has"),
        (longer, "model", "lacks the model's tensor 'more.weight'"),
        (shorter, "model", "no place for"),
        (Model(), "other", "not written by ridge.torch.save"),
        (Model(), "short", "short.safetensors"),
    ]:
        before, expected = repr(model), model(IDS)
        with pytest.raises(ValueError, match=message):
            load(model, f"{name}.safetensors")
        assert repr(model) == before and torch.equal(model(IDS), expected)
    with pytest.raises(FileNotFoundError):
        load(Model(), "absent.safetensors")


def test_a_failed_save_keeps_the_old_file():
    Path("model.safetensors").write_text("old")
    with pytest.raises(TypeError, match="not a plain tensor on the CPU"):
        save(nn.Linear(2, 2, device="meta"), "model.safetensors")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
