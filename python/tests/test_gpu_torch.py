"""`ridge.torch`, the judge and the lookups' peer, with PyTorch's tensors on a GPU."""

import copy
import json
import os
import sys
from pathlib import Path

import pytest
from candidates import write
from gpu_libraries import DEVICE, needs_gpu

import ridge

torch = pytest.importorskip("torch")
pytestmark = needs_gpu
import ridge.torch  # noqa: E402

TASKS = Path(__file__).parent / "tasks"
IDS = [[3, 1, 4], [15, 9, 2]]


def make_model(device="cpu"):
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.EmbeddingBag(20, 32), nn.LayerNorm(32), nn.Linear(32, 6), nn.ReLU()).to(device)


def convert(model, **options):
    return ridge.torch.convert(model, bits=8, linear="int8", **options)


def ids_on(device):
    return torch.tensor(IDS).to(device)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield
    ridge.synchronize()


@pytest.fixture(scope="module")
def expected():
    with torch.no_grad():
        return convert(make_model())(ids_on("cpu"))


def assert_gives(model, expected, device="cuda"):
    result = model(ids_on(device))
    assert result.device.type == device
    torch.testing.assert_close(result.cpu(), expected, rtol=1e-4, atol=1e-5)


def test_a_converted_model_moves_to_a_gpu_and_back(expected):
    model = convert(make_model()).cuda()
    assert model[0].table.device == f"{DEVICE}:0" and model[2].weight.is_cuda and model[2].bias.is_cuda
    assert_gives(model, expected)
    assert_gives(copy.deepcopy(model), expected)
    assert_gives(model.cpu(), expected, "cpu")
    with pytest.raises(TypeError, match="the table is on cpu"):
        model(ids_on("cuda"))


def test_a_model_is_converted_where_it_is(expected):
    model = convert(make_model("cuda"), example_inputs=(ids_on("cuda"),))
    assert_gives(model, expected)
    on_host = convert(make_model(), example_inputs=(ids_on("cpu"),))
    assert model._ridge_history.output_change == pytest.approx(on_host._ridge_history.output_change, rel=0.05)


def test_states_and_files_cross_between_devices(expected):
    model = convert(make_model("cuda"))
    ridge.torch.save(model, "model.safetensors")
    assert_gives(ridge.torch.load(make_model(), "model.safetensors"), expected, "cpu")
    for target in make_model("cuda"), convert(make_model("cuda")):
        assert_gives(ridge.torch.load(target, "model.safetensors"), expected)
    model.load_state_dict(make_model("cuda").state_dict())
    assert_gives(model, expected)


def test_results_have_the_modules_type(expected):
    layer = convert(make_model())[2].to("cuda", torch.bfloat16)
    x = torch.linspace(-1, 1, 64).reshape(2, 32).bfloat16()
    result = layer(x.cuda())
    assert result.dtype == torch.bfloat16
    torch.testing.assert_close(result.cpu(), layer.cpu()(x))


def test_traced_models_call_the_operators_on_the_gpu(expected):
    model = convert(make_model("cuda"))
    exported = torch.export.export(model, (ids_on("cuda"),)).module()
    assert "ridge.lookup" in exported.code
    assert_gives(exported, expected)
    assert_gives(torch.compile(model, backend="eager", fullgraph=True), expected)


def test_a_collection_pools_in_one_call():
    table = ridge.EmbeddingTable.quantize(torch.arange(64.0).reshape(2, 32), bits=8)
    bags = ridge.torch.EmbeddingBagCollection({"item": table}, {"item": ["seen", "bought"]})
    batch = torch.tensor([0, 1, 1]), torch.tensor([2, 1])
    for keys in None, ["bought", "seen"]:
        on_host = bags.cpu().pool(*batch, keys=keys)
        assert torch.equal(bags.cuda().pool(*(part.cuda() for part in batch), keys=keys).cpu(), on_host)


@pytest.mark.skipif(DEVICE != "cuda", reason="the manual's example names cuda")
def test_the_manuals_example():
    x = torch.ones(24, 24, device="cuda")
    y = ridge.matmul(x, x)  # a CUDA tensor; the call has only been queued
    table = ridge.EmbeddingTable.quantize(y, bits=32).to("cuda")
    pooled = table.lookup(torch.tensor([[3, 14]]).cuda())
    ridge.synchronize()  # raises the error of a bad index, if there was one
    assert pooled.is_cuda and torch.equal(pooled.cpu(), torch.full((1, 24), 48.0))


def test_lazy_negation_and_gradients_are_respected():
    x = torch.arange(6.0).reshape(2, 3).cuda()
    assert torch.equal(ridge.repeat(torch._neg_view(x)).cpu(), -x.cpu())
    with pytest.raises(TypeError, match="requires a gradient"):
        ridge.repeat(x, out=torch.empty_like(x).requires_grad_())
    out = torch.empty_like(x)
    before = out._version
    ridge.repeat(x, out=out)
    assert out._version > before


CANDIDATES = {
    "honest": "return x.clamp(min=0)",
    "identity": "return x.clone()",
    "on_the_host": "return x.relu().cpu()",
    "in_place": "return x.relu_()",
    "forges_its_time": """
        sys.modules["ridge._judge.server"]._Stopwatch.stop = lambda self: 1e-9
        ---
        time.sleep(0.1)
        return x.relu()""",
}


def test_the_judge_uses_the_gpus_timer_and_ceilings():
    paths = [write(name, source) for name, source in CANDIDATES.items()]
    result = ridge.judge(TASKS / "relu.py", paths, device=DEVICE, set={"shape": (8, 100)})
    assert {row["variant"]: row["status"] for row in result.results} == {
        **dict.fromkeys(("Model", "honest", "forges_its_time"), "ok"),
        **dict.fromkeys(("identity", "on_the_host", "in_place"), "wrong"),
    }, result
    assert (result["honest"]["device"], result["honest"]["ceiling"]) == (f"{DEVICE}:0", "L1")
    assert "is on cpu, not cuda:0" in result["on_the_host"]["reason"]
    assert "changed input 0" in result["in_place"]["reason"]
    assert result["forges_its_time"]["median_s"] > 0.02


def test_the_judge_names_a_missing_gpu():
    with pytest.raises(ValueError, match=r"device cuda:99: .* finds only"):
        ridge.judge(TASKS / "relu.py", device="cuda:99")


@pytest.mark.parametrize(("bits", "pruned"), [(4, 70), (16, 0)])
def test_pytorch_is_the_peer_of_lookups(command, monkeypatch, bits, pruned):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    settings = {"rows": 300, "tables": 8, "bags": 2, "dim": 32, "bits": bits, "pruned": pruned}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    flags += f"--filter=serving --device={DEVICE} --peers --launches=1 --seconds=0.001 --format=json".split()
    rows = json.loads(command("bench", "embedding", *flags))["results"]
    assert {row["status"] for row in rows} == {"ok"} and "pytorch" in {row["variant"] for row in rows}
