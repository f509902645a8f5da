"""Tensors as operands, and tables made from PyTorch's modules and bytes."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridge

torch = pytest.importorskip("torch")

from torch.nn.utils import prune  # noqa: E402

import ridge.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:.*MaskedTensor"
)
quantized = torch.ops.quantized


@pytest.fixture
def bags():
    torch.manual_seed(1)
    return torch.randint(50, (51,)), torch.tensor([0, 3, 3, 43, 44, 51])


def test_tensors_in_any_form():
    x = torch.arange(12.0).reshape(3, 4)
    forms = [x, x.double(), x.half(), x.bfloat16(), x.int(), torch.nn.Parameter(x), x.T.contiguous().T]
    forms += [x.repeat_interleave(2, 1)[:, ::2], torch.cat([x, x])[3:], torch.complex(x, -x).conj().imag]
    for form in forms:
        result = ridge.matmul(form, form.T)
        assert type(result) is np.ndarray
        assert torch.equal(torch.from_dlpack(result).float(), x @ x.T)
        assert_array_equal(ridge.repeat(form, 2), x.repeat_interleave(2, 1))
    assert ridge.matmul(x[:0], x.T).shape == (0, 3)
    with pytest.raises(TypeError, match="a is on meta"):
        ridge.matmul(x.to("meta"), x.T)


def test_what_a_tensor_holds_outside_its_memory_is_kept_or_refused():
    one = torch.complex(torch.ones(1), torch.ones(1)).conj().imag
    assert (
        ridge.repeat(one, 2).tolist() == ridge.repeat(torch._neg_view(torch.ones(1)), 2).tolist() == [-1, -1]
    )
    assert ridge.repeat(torch.tensor([1j]).conj()).tolist() == [-1j]
    masked = torch.masked.masked_tensor(torch.ones(2), torch.tensor([True, False]))
    for x in [
        masked,
        torch.ones(2).to_sparse(),
        torch.quantize_per_tensor(torch.ones(2), 0.5, 0, torch.qint8),
    ]:
        with pytest.raises(TypeError):
            ridge.repeat(x, 2)
    for out in [one, torch.ones(1, requires_grad=True)]:
        with pytest.raises((TypeError, RuntimeError), match=r"negative bit|requires a gradient"):
            ridge.repeat(torch.ones(1), out=out)
    assert ridge.matmul(*torch.ones(2, 3).double(), dtype=torch.float32).dtype == np.float32


def test_a_tensor_with_no_memory_is_refused():
    freed = torch.ones(2, 2)
    freed.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="no memory of its own"):
        ridge.matmul(freed, torch.eye(2))
    with pytest.raises(TypeError, match="no memory of its own"):
        torch.func.functionalize(lambda x: ridge.matmul(x + 1, torch.eye(2)))(torch.ones(2, 2))


def test_pytorch_knows_that_an_out_was_written():
    x = torch.ones(2, 2)
    total = (torch.ones(2, 2, requires_grad=True) * x).sum()
    ridge.matmul(torch.eye(2), torch.eye(2), out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()
    with torch.inference_mode():
        assert ridge.repeat(torch.ones(1), out=torch.zeros(1)).tolist() == [1]


def test_a_weight_that_a_hook_computes_is_fresh(bags):
    module = torch.nn.EmbeddingBag(50, 8, mode="sum")
    prune.l1_unstructured(module, "weight", 0.5)
    module.weight_orig.data *= 10
    actual = ridge.torch.EmbeddingBag.from_torch(module)(*bags)
    torch.testing.assert_close(actual, module(*bags))


def test_tables_and_kernels_outlive_the_storage_that_they_came_from(bags):
    module = torch.nn.EmbeddingBag(50, 4096)
    packed, constant = quantized.embedding_bag_byte_prepack(module.weight.detach()), torch.ones(1 << 18)
    replacement = ridge.torch.EmbeddingBag.from_torch(module)
    table = ridge.EmbeddingTable.from_packed(packed.numpy(), 8, 4096)
    kernel = ridge.kernel("function () { return this.constants.c[9] }", 1, {"c": constant}, "reference")
    before = [replacement(*bags), table.lookup(*bags), kernel()]
    for tensor in (module.weight, packed, constant):
        tensor.share_memory_().detach().zero_()
    _reuse = [torch.full((size,), 7.0) for size in (50 * 4096, 50 * 1026, 1 << 18)]
    for expected, actual in zip(before, [replacement(*bags), table.lookup(*bags), kernel()], strict=True):
        assert_array_equal(actual, expected)
    with pytest.raises(TypeError, match="ask for bits=32"):
        ridge.EmbeddingTable.from_torch(module.double())


def test_tensors_are_shared():
    for dtype in [torch.float32, torch.uint8]:
        out = torch.zeros(4, dtype=dtype)
        assert ridge.repeat(torch.tensor([1, 2], dtype=dtype), 2, out=out) is out
        assert out.tolist() == [1, 1, 2, 2]
    result = ridge.matmul(np.eye(2), np.eye(2))
    assert torch.from_dlpack(result).data_ptr() == result.ctypes.data


@pytest.mark.parametrize(("bits", "name"), [(2, "2bit"), (4, "4bit"), (8, "byte")])
def test_its_bytes_and_its_bits(bags, bits, name):
    weights, scales = torch.randn(50, 64), torch.randn(51)
    packed = getattr(quantized, f"embedding_bag_{name}_prepack")(weights)
    assert_array_equal(ridge.EmbeddingTable.quantize(weights, bits).rows, packed)
    expected = getattr(quantized, f"embedding_bag_{name}_rowwise_offsets")(
        packed, *bags, per_sample_weights=scales
    )
    table = ridge.EmbeddingTable.from_packed(packed, bits, 64, borrow=True)
    assert table.rows.ctypes.data == packed.data_ptr()
    del packed
    assert_array_equal(table.lookup(*bags, scales), expected)


@pytest.mark.parametrize(
    "options",
    [{"mode": "sum"}, {"mode": "mean"}, {"padding_idx": -7}, {"mode": "sum", "include_last_offset": True}],
)
def test_a_float_module(bags, options):
    module = torch.nn.EmbeddingBag(50, 24, **options)
    replacement = ridge.torch.EmbeddingBag.from_torch(module, borrow=True)
    assert replacement.table.rows.ctypes.data == module.weight.data_ptr()
    calls = [bags, (bags[0].int(), bags[1].int()), (bags[0].reshape(17, 3),)]
    for arguments in calls + [(*bags, torch.randn(51))] * (module.mode == "sum"):
        torch.testing.assert_close(replacement(*arguments), module(*arguments))
    smaller = ridge.EmbeddingTable.from_torch(module, bits=4)
    assert_array_equal(smaller.rows, quantized.embedding_bag_4bit_prepack(module.weight.detach()))


@pytest.mark.parametrize(
    "config", ["float_qparams_weight_only_qconfig", "float_qparams_weight_only_qconfig_4bit"]
)
def test_a_quantized_module(bags, config):
    module = torch.nn.EmbeddingBag(50, 24, mode="sum", include_last_offset=True)
    module.qconfig = getattr(torch.ao.quantization, config)
    module = torch.ao.nn.quantized.EmbeddingBag.from_float(module)
    replacement = ridge.torch.EmbeddingBag.from_torch(module)
    assert replacement.table.bits == (4 if config.endswith("4bit") else 8)
    assert torch.equal(replacement(*bags), module(*bags))


def test_modules_that_it_cannot_replace():
    model = torch.nn.ModuleList([torch.nn.EmbeddingBag(5, 4), torch.nn.EmbeddingBag(5, 4, max_norm=1)])
    with pytest.raises(ValueError, match=r"1: .*max_norm"):
        ridge.torch.replace_embedding_bags(model)
    assert type(model[0]) is torch.nn.EmbeddingBag
    with pytest.raises(TypeError, match="Linear"):
        ridge.EmbeddingTable.from_torch(torch.nn.Linear(2, 2))


def test_a_model_is_replaced_saved_and_copied(bags):
    def make():
        shared = torch.nn.EmbeddingBag(50, 8, dtype=torch.bfloat16)
        model = torch.nn.ModuleDict({"first": shared, "more": torch.nn.ModuleList([shared])})
        return ridge.torch.replace_embedding_bags(model, bits=4, prune=0.5)

    model, other = make(), make()
    assert model["first"] is model["more"][0] and len(model["first"].table.rows) == 25
    torch.save(model.state_dict(), "state.pt")
    other.load_state_dict(torch.load("state.pt"))
    for clone in [other, copy.deepcopy(model)]:
        assert torch.equal(clone["first"](*bags), model["first"](*bags))


@pytest.mark.filterwarnings("ignore")
def test_in_a_data_loaders_workers():
    ridge.set_threads(2)
    table, indices = ridge.EmbeddingTable.quantize(torch.randn(100, 8)), torch.randint(100, (4, 300, 100))
    expected = [table.lookup(batch) for batch in indices]
    options = {"batch_size": None, "num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    assert_array_equal(
        list(torch.utils.data.DataLoader(indices, collate_fn=table.lookup, **options)), expected
    )


def test_maxima_and_rows_are_pytorchs():
    weights, ids = torch.randn(30, 9, generator=torch.Generator().manual_seed(1)), torch.arange(40) * 7 % 30
    offsets, table = torch.tensor([0, 0, 1, 12]), ridge.EmbeddingTable.quantize(weights, 32, padding_index=0)
    expected = torch.nn.functional.embedding_bag(ids, weights, offsets, mode="max", padding_idx=0)
    assert_array_equal(table.lookup(ids, offsets, mode="max"), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_tensors_are_read_and_written(dtype):
    generator = torch.Generator().manual_seed(1)
    weight, x = (torch.randn(rows, 70, generator=generator).to(dtype) for rows in (9, 4))
    layer = ridge.Linear(weight, storage=str(dtype).removeprefix("torch."))
    wide = torch.as_tensor(layer(x, dtype=torch.float32))
    torch.testing.assert_close(wide, x.float() @ weight.float().T)
    torch.testing.assert_close(torch.as_tensor(layer(x)), wide.to(dtype), rtol=0, atol=0)
    out = torch.empty(9, 4, dtype=dtype).T
    assert layer(torch.nn.Parameter(x.T.contiguous().T), out=out) is out
    assert torch.equal(out, wide.to(dtype))
    table = ridge.EmbeddingTable.quantize(weight, 8)
    pooled = torch.as_tensor(table.lookup([[1, 2]], dtype=dtype))
    assert torch.equal(pooled, torch.as_tensor(table.lookup([[1, 2]])).to(dtype))
