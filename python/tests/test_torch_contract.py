"""A replacement does all that the original does. The oracle is the original, holding the rounded weights."""

import copy
import itertools
import pickle

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn.utils import parametrizations, prune  # noqa: E402
from torch.testing import assert_close  # noqa: E402

import ridge.torch  # noqa: E402
from ridge.torch import ConversionWarning, convert  # noqa: E402

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
ACTIVATIONS = [nn.Identity, nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh, lambda: nn.GELU("tanh")]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def with_oracle(module, **settings):
    """The converted module, and PyTorch's in float64 with the weights that the first really uses."""
    oracle, converted = copy.deepcopy(module).double(), convert(module, **settings)
    for name, new in converted.named_modules():
        if hasattr(new, "rounding"):
            used = new.layer if isinstance(new, ridge.torch.Linear) else new.table
            oracle.get_submodule(name).weight.data = torch.from_numpy(used.dequantize()).double()
    return converted, oracle


def assert_same(actual, expected, dtype):
    """Sums are in float32, and rounded once more to a narrower type."""
    assert actual.dtype == dtype and type(actual) is torch.Tensor
    assert_close(actual.double(), expected, rtol=max(torch.finfo(dtype).eps, 1e-5), atol=2e-5)


def widened(arguments):
    return {name: x.double() if x.is_floating_point() else x for name, x in arguments.items()}


def ways_to_call(bag, dtype):
    for index_type, count in itertools.product([torch.int64, torch.int32], [0, 1, 24]):
        ids = torch.randint(bag.num_embeddings, (2 * count,), dtype=index_type)[::2]
        starts = [0, *sorted(torch.randint(count + 1, (5,)).tolist())] + [count] * bag.include_last_offset
        calls = [{"input": ids, "offsets": torch.tensor(starts, dtype=index_type)}]
        calls += [{"input": ids.reshape(4, 6)}, {"input": ids.reshape(6, 4).T}] if count == 24 else []
        yield from calls
        for call in calls if bag.mode == "sum" else []:
            yield {**call, "per_sample_weights": torch.randn(call["input"].shape).to(dtype)}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_a_bag_with_any_options(dtype, mode):
    for bits, padding, with_end in itertools.product([2, 4, 8, 16, 32], [None, 0, -2], [False, True]):
        options = {"mode": mode, "padding_idx": padding, "include_last_offset": with_end, "dtype": dtype}
        bag, oracle = with_oracle(nn.EmbeddingBag(7, int(torch.randint(1, 70, ())), **options), bits=bits)
        for name in ("num_embeddings", "embedding_dim", "mode", "padding_idx", "include_last_offset"):
            assert getattr(bag, name) == getattr(oracle, name)
        for call in ways_to_call(bag, dtype):
            assert_same(bag(**call), oracle(**widened(call)), dtype)
            assert torch.equal(bag(*call.values()) if "offsets" in call else bag(**call), bag(**call))


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_embedding_with_any_options(dtype):
    for bits, padding in itertools.product([2, 4, 8, 16, 32], [None, 3]):
        module = nn.Embedding(7, 19, padding, dtype=dtype)
        module.weight.data[3] = 1  # The padding's row is read like any other.
        table, oracle = with_oracle(module, bits=bits)
        assert table.padding_idx == padding
        for shape, index_type in itertools.product(
            [(), (0,), (5,), (2, 0), (3, 4, 2)], [torch.int64, torch.int32]
        ):
            ids = torch.randint(7, shape, dtype=index_type)
            assert_same(table(ids), oracle(ids), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("storage", ["float32", "float16", "bfloat16", "int8", "int4"])
def test_a_linear_layer_with_any_options(dtype, storage):
    for activation, bias in itertools.product(ACTIVATIONS, [True, False]):
        inputs, outputs = torch.randint(1, 90, (2,)).tolist()
        model = nn.Sequential(nn.Linear(inputs, outputs, bias, dtype=dtype), activation())
        model, oracle = with_oracle(model, linear=storage)
        is_fused = isinstance(model[1], ridge.torch.FusedActivation)
        assert is_fused == (activation in ACTIVATIONS[1:5])
        for shape in [(), (0,), (1,), (7,), (2, 3, 2)]:
            x = torch.randn(*shape, 2 * inputs).to(dtype)[..., ::2]
            actual, expected = (model, oracle) if is_fused else (model[0], oracle[0])
            assert_same(actual(x), expected(x.double()), dtype)


def test_int8_arithmetic_is_close_and_ignores_the_batch():
    layer, oracle = with_oracle(nn.Linear(300, 40), linear="int8", compute="int8")
    x = torch.randn(9, 300) * 10.0 ** torch.arange(-4, 5)[:, None]
    step = x.abs().amax(1, keepdim=True) / 127
    assert ((layer(x) - oracle(x.double())).abs() <= step / 2 * oracle.weight.abs().sum(1) + 1e-6).all()
    assert torch.equal(layer(x), torch.stack([layer(row) for row in x]))


def test_results_follow_a_later_change_of_type():
    model = convert(nn.Sequential(nn.EmbeddingBag(9, 8), nn.Linear(8, 4), nn.LayerNorm(4)), linear="int8")
    ids = torch.tensor([[1, 2]])
    expected = model(ids)
    for move, dtype in [
        (nn.Module.double, torch.float64),
        (nn.Module.half, torch.float16),
        (lambda m: m.to(torch.bfloat16), torch.bfloat16),
    ]:
        assert move(model)(ids).dtype == model[0].weight.dtype == model[1].bias.dtype == dtype
    assert torch.equal(model.float().cpu().share_memory()(ids), expected)
    with pytest.raises(RuntimeError, match=r"EmbeddingBag works .* on the CPU"):
        model.to("meta")


def test_autocast():
    model = nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 4))
    converted, ids = convert(copy.deepcopy(model), 32, "float32"), torch.tensor([1, 2])
    with torch.autocast("cpu", torch.bfloat16):
        assert converted[0](ids).dtype == model[0](ids).dtype
        assert_close(converted(ids), model(ids), rtol=0.02, atol=0.02)


def test_bad_input_raises_what_pytorch_raises():
    ids = torch.tensor([1, 2])
    cases = [
        (nn.Embedding(3, 4), (ids + 5,)),
        (nn.Embedding(3, 4), (-ids,)),
        (nn.Embedding(3, 4), (ids.float(),)),
        (nn.EmbeddingBag(3, 4), (ids[None] + 5,)),
        (nn.EmbeddingBag(3, 4), (ids,)),
        (nn.EmbeddingBag(3, 4), (ids[None], ids * 0)),
        (nn.EmbeddingBag(3, 4), (ids, ids)),
        (nn.EmbeddingBag(3, 4, mode="max"), (ids[None], None, torch.ones(1, 2))),
        (nn.EmbeddingBag(3, 4, mode="mean"), (ids[None], None, torch.ones(1, 2))),
        (nn.EmbeddingBag(3, 4, mode="sum"), (ids[None], None, torch.ones(2, 1))),
        (nn.Linear(3, 4), (torch.ones(2, 4),)),
        (nn.Linear(3, 4), (torch.ones(()),)),
        (nn.Linear(3, 4), ([1.0, 2.0, 3.0],)),
    ]
    for module, arguments in cases:
        with pytest.raises(Exception) as expected:
            module(*arguments)
        with pytest.raises(expected.type):
            convert(module, linear="int8")(*arguments)
    with pytest.raises(ValueError, match="offsets"):
        convert(nn.EmbeddingBag(3, 4, include_last_offset=True))(ids, torch.tensor([0, 1]))


def test_hooks_and_attributes_are_kept():
    for module, x in [(nn.EmbeddingBag(9, 4), torch.tensor([[1, 2]])), (nn.Linear(2, 4), torch.randn(1, 2))]:
        plain = module(x)
        handles = [
            module.register_forward_hook(lambda _, inputs, output: output * 4),
            module.register_forward_pre_hook(
                lambda _, args, kwargs: ((args[0] * 2,), kwargs), with_kwargs=True
            ),
        ]
        module.label = "mine"
        expected, converted = module(x), convert(module.eval(), 32, "float32")
        assert_close(converted(x), expected)
        assert converted.label == "mine" and not converted.training
        for handle in handles:
            handle.remove()
        assert_close(converted(x), plain)


@pytest.mark.parametrize("is_hooked_first", [True, False])
@pytest.mark.parametrize(
    ("place", "kind"), [(0, "forward_hook"), (1, "forward_pre_hook"), (1, "forward_hook")]
)
def test_a_hook_sees_what_it_would_without_fusion(is_hooked_first, place, kind):
    original, x = nn.Sequential(nn.Linear(8, 8), nn.Sigmoid()), torch.randn(3, 8)
    model = copy.deepcopy(original)
    hook = (
        (lambda _, inputs: inputs[0] - 1)
        if kind == "forward_pre_hook"
        else lambda _, inputs, y: y - inputs[0]
    )
    getattr(original[place], f"register_{kind}")(hook)
    if not is_hooked_first:
        convert(model, linear="float32")
    getattr(model[place], f"register_{kind}")(hook)
    if is_hooked_first:
        convert(model, linear="float32")
    assert_close(model(x), original(x))


def test_modules_that_are_used_twice():
    shared, relu = nn.Linear(4, 4), nn.ReLU()
    model, x = (
        nn.Sequential(shared, relu, shared, nn.Linear(4, 4), relu, nn.Dropout(0), relu),
        torch.randn(5, 4),
    )
    expected = model(x)
    assert_close(convert(model, linear="float32")(x), expected)
    assert model[0] is model[2] and model[6] is relu


def test_a_fused_sequential_can_be_sliced_and_edited():
    head, x = nn.Linear(8, 4), torch.randn(5, 8)

    def with_global_hook(model):
        with nn.modules.module.register_module_forward_hook(lambda module, _, y: y - 1):
            return model(x)

    original = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 4), nn.Sigmoid())
    for use in (
        lambda model: model[:-1](x),
        lambda model: model[1:](x),
        lambda model: model[1](model[0](x) - 1),
        lambda model: (model.__setitem__(2, head), model(x))[1],
        lambda model: (model.__setitem__(3, nn.Identity()), model(x))[1],
        lambda model: model.insert(1, nn.LayerNorm(8))(x),
        lambda model: (model.pop(1), model(x))[1],
        with_global_hook,
    ):
        assert_close(use(convert(copy.deepcopy(original), linear="float32")), use(copy.deepcopy(original)))
    with torch.profiler.profile() as profile:
        convert(original, linear="float32")(x)
    assert not {"aten::relu", "aten::sigmoid"} & {event.name for event in profile.events()}


def test_a_module_that_a_plain_list_holds_too_is_left():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    model.favourites = [model[1]]
    with pytest.warns(ConversionWarning, match="'1' left unconverted: a plain list"):
        convert(model, linear="int8")
    assert model[1] is model.favourites[0] and "plain list" in ridge.torch.report(model).left["1"]


def test_functional_call_with_anothers_buffers():
    model, other = (
        convert(nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 4)), linear="int8") for _ in range(2)
    )
    ids = torch.tensor([1, 2])
    assert torch.equal(torch.func.functional_call(model, dict(other.named_buffers()), ids), other(ids))


def test_shared_weights_make_one_table():
    model = nn.ModuleList(
        [nn.EmbeddingBag(50, 8), nn.Embedding(50, 8), nn.EmbeddingBag(50, 8, padding_idx=1)]
    )
    model[1].weight = model[2].weight = model[0].weight
    convert(model)
    assert model[0].table is model[1].table
    assert model[2].table.rows.ctypes.data == model[0].table.rows.ctypes.data
    assert ridge.torch.report(model).bytes_after == 50 * 16
    clone = copy.deepcopy(model)
    assert clone[0].table is clone[1].table is not model[0].table


def test_what_cannot_be_kept_is_left_with_a_warning_that_names_it():
    class Scaled(nn.Embedding):
        def forward(self, ids):
            return super().forward(ids) * 2

    patched, watched, extended = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
    patched.forward = lambda x: x
    watched.register_full_backward_hook(lambda *_: None)
    extended.gain = nn.Parameter(torch.ones(1))
    odd = [
        Scaled(4, 4),
        nn.Embedding(4, 4, max_norm=1),
        nn.LazyLinear(4),
        nn.Linear(4, 4, dtype=torch.cfloat),
    ]
    for module in [*odd, patched, watched, extended, parametrizations.weight_norm(nn.Linear(4, 4))]:
        model = nn.ModuleDict({"plain": nn.Embedding(4, 4), "odd": module})
        with pytest.warns(ConversionWarning, match="'odd' left unconverted"):
            convert(model, linear="int8")
        assert model["odd"] is module and list(ridge.torch.report(model).left) == ["odd"]
    for function in (convert, ridge.torch.replace_embedding_bags):
        with pytest.warns(ConversionWarning, match="this Sequential has no EmbeddingBag"):
            function(nn.Sequential(nn.Linear(4, 4)))


def test_a_pruned_layer_has_its_current_weight():
    layer, x = prune.l1_unstructured(nn.Linear(8, 8), "weight", 0.5), torch.randn(2, 8)
    layer.weight_orig.data *= 10
    assert_close(convert(layer, linear="float32")(x), layer(x))


def test_the_weight_can_be_read_and_never_silently_written():
    for module in (nn.Embedding(5, 4), nn.Linear(4, 5)):
        weight, converted = module.weight.detach().clone(), convert(module, 32, "float32")
        assert converted.weight.shape == (5, 4) and converted.weight.device.type == "cpu"
        assert torch.equal(torch.ones(4) @ converted.weight.T, torch.ones(4) @ weight.T)
        assert converted.weight.detach().numpy().tolist() == converted.weight.tolist() == weight.tolist()
        for write in (
            lambda m: m.weight.zero_(),
            lambda m: m.weight.data.normal_(),
            lambda m: nn.init.ones_(m.weight),
            lambda m: nn.init.xavier_uniform_(m.weight),
            lambda m: m.weight.data[0].zero_(),
            lambda m: m.weight.T.mul_(2),
            lambda m: m.weight.__setitem__(0, 1),
            lambda m: m.weight.__iadd__(1),
            lambda m: torch.neg(torch.ones(5, 4), out=m.weight),
            lambda m: setattr(m.weight, "data", torch.ones(5, 4)),
            lambda m: setattr(m, "weight", nn.Parameter(torch.ones(5, 4))),
        ):
            with pytest.raises(RuntimeError, match="cannot be written"):
                write(converted)


@pytest.mark.parametrize("activation", ACTIVATIONS[:5])
def test_gradients_reach_the_input(activation):
    model, oracle = with_oracle(nn.Sequential(nn.Linear(9, 5), activation()), linear="int4")
    x = torch.randn(2, 3, 9, requires_grad=True)
    actual, expected = (torch.autograd.grad(y.square().sum(), x)[0] for y in (model(x), oracle(x.double())))
    assert_close(actual, expected)
    assert_close(torch.func.vmap(model, 1, 1)(x.detach()), model(x))
    exported = torch.export.export(model, (x.detach(),)).module()
    assert_close(torch.autograd.grad(exported(x).square().sum(), x)[0], expected)
    for jacobian in (torch.func.jacfwd, torch.func.jacrev):
        assert_close(jacobian(model)(x[0, 0]), jacobian(oracle)(x[0, 0].double()).float())


def test_gradients_reach_a_bags_weights():
    bag, oracle = with_oracle(nn.EmbeddingBag(9, 4, mode="sum", padding_idx=2))
    ids, weights = torch.tensor([[1, 2], [3, 3]]), torch.randn(2, 2, requires_grad=True)
    results = bag(ids, None, weights), oracle(ids, None, weights.double())
    assert_close(*(torch.autograd.grad(y.square().sum(), weights)[0] for y in results))


@pytest.mark.filterwarnings("ignore:.*nested")
def test_nested_tensors():
    ids = torch.nested.nested_tensor([torch.tensor([1, 2, 3]), torch.tensor([4])], layout=torch.jagged)
    for module in (
        nn.EmbeddingBag(9, 4, include_last_offset=True),
        nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 3)),
    ):
        expected = module(ids)
        assert_close(convert(module, 32, "float32")(ids).unbind(), expected.unbind())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_training", [True, False])
def test_pytorchs_transformer_which_reads_its_layers_weights(is_training):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, 0, batch_first=True), 2).train(
        is_training
    )
    x, mask = torch.randn(2, 5, 16), torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=mask)
        assert_close(convert(model, linear="float32")(x, src_key_padding_mask=mask)[~mask], expected[~mask])


def test_copies_and_modes_of_autograd():
    with torch.inference_mode():
        model = convert(nn.Sequential(nn.EmbeddingBag(9, 8), nn.Linear(8, 4), nn.ReLU()), linear="int4")
    ids = torch.tensor([[1, 2]])
    expected = model(ids)
    for clone in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        with torch.inference_mode():
            assert torch.equal(clone(ids), expected)
        assert clone(ids).add_(1).shape == (1, 4)
