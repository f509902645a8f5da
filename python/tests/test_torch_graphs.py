"""Converted models under PyTorch's tracers. Each graph is made from one input and tried on others."""

import copy
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

import ridge.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.bag, self.rows = nn.EmbeddingBag(20, 8, mode="sum"), nn.Embedding(20, 8)
        self.top = nn.Sequential(nn.Linear(24, 40), nn.ReLU(), nn.Linear(40, 3, bias=False))
        table = ridge.EmbeddingTable.quantize(torch.randn(20, 4), 4, prune=0.5)
        self.many = ridge.torch.EmbeddingBagCollection({"t": table}, {"t": ["a", "b"]})

    def forward(self, ids):
        many = self.many.pool(
            ids.T.flatten(), torch.ones(3 * ids.shape[0], dtype=torch.int64), keys=["b", "c", "a"]
        )
        bags = self.bag(ids, None, ids.to(many.dtype))
        return self.top(torch.cat([bags, self.rows(ids[:, 0]), many], 1))


def make_model(dtype=torch.float32):
    return ridge.torch.convert(Model(), 4, "int4", "int8").to(dtype)


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(1)
    torch.compiler.reset()


def export(model, ids):
    return torch.export.export(model, (ids,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])


TRACERS = {
    "make_fx": lambda model, ids: make_fx(model)(ids),
    "make_fx, symbolic": lambda model, ids: make_fx(
        model, tracing_mode="symbolic", _allow_non_fake_inputs=True
    )(ids),
    "export": lambda model, ids: export(model, ids).module(),
    "export, strict": lambda model, ids: torch.export.export(model, (ids,), strict=True).module(),
    "export, decomposed": lambda model, ids: export(model, ids).run_decompositions().module(),
    "compile": lambda model, _: torch.compile(model, fullgraph=True, backend="aot_eager"),
    "jit.trace": lambda model, ids: torch.jit.trace(model, (ids,)),
}


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_graph_follows_its_input(tracer, dtype):
    model = make_model(dtype)
    graph = TRACERS[tracer](model, torch.zeros(4, 3, dtype=torch.int64))
    for batch in (4, 4 if tracer in ("make_fx", "export, strict") else 7):
        ids = torch.randint(20, (batch, 3))
        torch.testing.assert_close(graph(ids), model(ids), rtol=0, atol=0)


def test_fx_symbolic_trace():
    model = ridge.torch.convert(
        nn.Sequential(nn.EmbeddingBag(9, 4), nn.Linear(4, 4), nn.ReLU()), linear="int8"
    )
    ids = torch.tensor([[1, 2]])
    assert torch.equal(torch.fx.symbolic_trace(model)(ids), model(ids))


def test_inductor_and_a_state_loaded_after_compiling():
    model, other, ids = make_model(), make_model(), torch.randint(20, (4, 3))
    compiled = torch.compile(model, fullgraph=True)
    with torch.no_grad():
        assert torch.equal(compiled(ids), model(ids))
        model.load_state_dict(other.state_dict())
        assert torch.equal(compiled(ids), other(ids))
        model.rows.table.update(ids[0, :1], torch.ones(1, 8))
        assert torch.equal(compiled(ids), model(ids)) and not torch.equal(model(ids), other(ids))
        with pytest.raises(IndexError, match="20"):
            compiled(ids * 0 + 20)


def test_an_exported_program_runs_in_another_process():
    model, ids = make_model(), torch.randint(20, (5, 3))
    torch.export.save(export(model, ids[:3]), "model.pt2")
    torch.save([ids, model(ids)], "case.pt")
    check = (
        "ids, y = torch.load('case.pt'); assert torch.equal(torch.export.load('model.pt2').module()(ids), y)"
    )
    subprocess.run([sys.executable, "-c", f"import torch, ridge.torch; {check}"], check=True)


def test_a_graph_outlives_its_model():
    model, ids = make_model(), torch.randint(20, (5, 3))
    expected, graph = model(ids), copy.deepcopy(export(model, ids).module())
    del model
    assert torch.equal(graph(ids), expected)


def test_the_operators_keep_pytorchs_rules():
    model, ids = make_model(), torch.tensor([1, 2, 3])
    bag, layer = model.bag, model.top[0]
    for operator, arguments in [
        ("lookup", (bag._form, bag.rows, None, ids, torch.tensor([0, 1]), None, "max", False, torch.float16)),
        ("lookup", (bag._form, bag.rows, None, ids[None], None, None, "none", False, torch.float32)),
        (
            "linear",
            (layer._form, layer.packed, torch.randn(24, 2, 3).permute(2, 1, 0), "gelu", torch.float32),
        ),
        ("linear_parameters", (layer._form, layer.packed)),
    ]:
        assert set(torch.library.opcheck(getattr(torch.ops.ridge, operator), arguments).values()) == {
            "SUCCESS"
        }


def test_a_compiled_layer_has_a_gradient():
    model, x = make_model().top, torch.randn(2, 24, requires_grad=True)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(each(x).sum(), x) for each in (compiled, model)))
