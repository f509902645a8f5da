"""Operators, kernels and `ridge.bench` on arrays that are in a GPU's memory. numpy is the oracle."""

import ctypes
import types

import numpy as np
import pytest
from gpu_libraries import DEVICE, CuPy, PyTorch, needs_gpu, queued_on, stand_in
from numpy.testing import assert_array_equal

import ridge

pytestmark = needs_gpu
SCALE = "function (x, k) { return x[this.thread.x] * k + this.constants.bias[this.thread.x] }"


@pytest.fixture(params=[CuPy, PyTorch])
def gpu(request):
    yield request.param()
    ridge.synchronize()


@pytest.fixture
def whole(random):
    """Sums of their products are exact in any order."""
    return lambda *shape: random.integers(-4, 5, shape).astype(np.float32)


@pytest.fixture
def table(whole):
    return ridge.EmbeddingTable.quantize(whole(10, 8), bits=32).to(DEVICE)


def test_matmul_takes_any_layout_and_type(gpu, whole):
    a, b = whole(20, 24), whole(24, 36)
    x, y = gpu.put(a), gpu.put(b)
    assert_array_equal(gpu.get(ridge.matmul(x, y)), a @ b)
    assert_array_equal(gpu.get(ridge.matmul(x[1:, ::2], y[::2, 4:])), a[1:, ::2] @ b[::2, 4:])
    assert_array_equal(gpu.get(ridge.matmul(y.T, x.T)), b.T @ a.T)
    assert_array_equal(gpu.get(ridge.matmul(x[0], y)), a[0] @ b)
    assert_array_equal(gpu.get(ridge.matmul(gpu.put(np.stack([a, -a])), y)), np.stack([a, -a]) @ b)
    assert_array_equal(gpu.get(ridge.matmul(gpu.put(a.astype(np.int8)), y)), a @ b)
    assert_array_equal(gpu.get(ridge.matmul(x[:, :0], y[:0])), np.zeros((20, 36)))
    assert gpu.get(ridge.matmul(x[:0], y)).shape == (0, 36)
    with pytest.raises(TypeError, match="integers on a GPU"):
        ridge.matmul(gpu.put(a.astype(np.int64)), gpu.put(b.astype(np.int64)))


def test_out_may_have_gaps_or_be_an_operand(gpu, whole):
    a = whole(24, 24)
    x, wide = gpu.put(a), gpu.put(np.full((24, 48), 7, np.float32))
    ridge.matmul(x, x, out=wide[:, ::2])
    assert_array_equal(gpu.get(wide)[:, ::2], a @ a)
    assert_array_equal(gpu.get(wide)[:, 1::2], 7)
    assert ridge.matmul(x, x, out=x) is x
    assert_array_equal(gpu.get(x), a @ a)
    with pytest.raises(TypeError, match="out holds int32"):
        ridge.repeat(x, out=gpu.put(a.astype(np.int32)))


@pytest.mark.parametrize("dtype", [np.int32, np.complex64])
def test_repeat_keeps_the_type(gpu, whole, dtype):
    x = whole(3, 5).astype(dtype)
    repeated = gpu.get(ridge.repeat(gpu.put(x).T, inner=(1, 2), outer=(3, 1)))
    assert repeated.dtype == dtype
    assert_array_equal(repeated, np.tile(np.repeat(x.T, 2, 1), (3, 1)))


def test_lookups_take_every_form_of_bag(gpu, table):
    rows, ids = table.dequantize(), np.array([[3, 1], [9, 0], [4, 4]])
    expected, flat = rows[ids].sum(1), gpu.put(ids.ravel())
    assert_array_equal(gpu.get(table.lookup(gpu.put(ids.astype(np.int16)))), expected)
    assert_array_equal(gpu.get(table.lookup(flat, gpu.put([0, 2, 4]))), expected)
    assert_array_equal(gpu.get(table.lookup(flat, lengths=gpu.put([2, 2, 2]))), expected)
    doubled = table.lookup(flat, gpu.put([0, 2, 4]), gpu.put(np.full(6, 2.0)), dtype="float16")
    assert gpu.get(doubled).dtype == np.float16
    assert_array_equal(gpu.get(doubled), 2 * expected)
    tables = ridge.EmbeddingTables({"first": table, "second": table})
    batch = gpu.put(np.tile(ids.ravel(), 2)), gpu.put([2] * 6)
    assert_array_equal(gpu.get(tables.lookup(*batch)), np.hstack([expected, expected]))
    pooled, unpooled = map(gpu.get, tables.lookup(*batch, mode=["sum", "none"]))
    assert_array_equal(pooled, expected)
    assert_array_equal(unpooled, rows[ids.ravel()])


def test_empty_arrays_have_no_address(gpu, table):
    nothing = gpu.put(np.zeros(0, np.int64))
    assert_array_equal(gpu.get(table.lookup(nothing, gpu.put([0, 0]))), np.zeros((2, 8)))
    assert gpu.get(table.lookup(nothing, nothing)).shape == (0, 8)
    assert gpu.get(ridge.repeat(nothing, inner=3)).shape == (0,)
    layer = ridge.Linear(np.ones((6, 32)), device=DEVICE)
    assert gpu.get(layer(gpu.put(np.zeros((0, 32), np.float32)))).shape == (0, 6)


def test_a_layer_takes_weights_from_a_gpu(gpu, whole):
    weight, bias, x = whole(6, 32), whole(6), whole(3, 64)
    layer = ridge.Linear(gpu.put(weight), gpu.put(bias), device=DEVICE)
    assert_array_equal(gpu.get(layer(gpu.put(x)[:, ::2])), x[:, ::2] @ weight.T + bias)
    assert_array_equal(layer(x[:, :32]), x[:, :32] @ weight.T + bias)


def test_a_kernel_runs_where_its_arguments_are(gpu, whole):
    x, bias = whole(40), whole(40)
    for constant in bias, gpu.put(bias):
        scale = ridge.kernel(SCALE, output=40, constants={"bias": constant})
        assert_array_equal(gpu.get(scale(gpu.put(x), 2.5)), x * 2.5 + bias)
        assert_array_equal(gpu.get(scale(gpu.put(x), gpu.put(np.float32(2.5)))), x * 2.5 + bias)
    assert "__global__" in scale.emit("cuda", gpu.put(x), 2.5)


def test_arrays_in_different_places_are_refused(gpu, whole, table):
    a = whole(4, 4)
    with pytest.raises(TypeError, match=f"b is in host memory, and another array is on {DEVICE}:0"):
        ridge.matmul(gpu.put(a), a)
    with pytest.raises(TypeError, match="out is in host memory"):
        ridge.matmul(gpu.put(a), gpu.put(a), out=a)
    with pytest.raises(TypeError, match="is in host memory"):
        ridge.matmul(a, a, out=gpu.put(a))
    with pytest.raises(ValueError, match="device is 'reference', but the arrays are on"):
        ridge.repeat(gpu.put(a), device="reference")
    with pytest.raises(TypeError, match="the table is on cpu; move it"):
        table.to("cpu").lookup(gpu.put([[1]]))


def test_a_second_gpu_gives_its_own_results(gpu, whole):
    if gpu.count_gpus() < 2:
        pytest.skip("there is one GPU")
    a = whole(3, 5)
    twice = ridge.repeat(gpu.put(a, 1), inner=(1, 2))
    assert twice.__dlpack_device__()[1] == 1
    assert_array_equal(gpu.get(twice), np.repeat(a, 2, 1))
    with pytest.raises(TypeError, match=f"b is on {DEVICE}:1, and another array is on {DEVICE}:0"):
        ridge.matmul(gpu.put(a), gpu.put(a, 1).T)


def test_a_bad_index_is_a_later_error(gpu, table):
    bad, good = gpu.put([[10]]), gpu.put([[1]])
    table.lookup(bad)
    with pytest.raises(ValueError, match=r"an earlier call.* is 10, but the table has 10 rows"):
        ridge.synchronize()
    gpu.get(table.lookup(bad))
    with pytest.raises(ValueError, match=r"an earlier call.* is 10"):
        table.lookup(good)
    assert_array_equal(gpu.get(table.lookup(good)), table.dequantize()[1:2])


def test_an_update_comes_after_queued_lookups(gpu, table):
    before = table.dequantize()[1:2]
    table.update([2], np.zeros((1, 8)))
    with gpu.new_stream()[0]:
        pooled = table.lookup(gpu.put([[1]]))
        table.update([1], np.ones((1, 8)))
        assert_array_equal(gpu.get(pooled), before)
        assert_array_equal(gpu.get(table.lookup(gpu.put([[1]]))), 1)


def test_calls_follow_the_current_stream(gpu, whole):
    a = whole(24, 24)
    for _ in range(2):
        with gpu.new_stream()[0]:
            x = gpu.put(a)
            assert_array_equal(gpu.get(ridge.matmul(ridge.matmul(x, x), x)), a @ a @ a)


def test_calls_neither_wait_nor_copy(gpu, whole, table):
    stand_in()
    entering, stream = gpu.new_stream()
    with entering:
        x, ids, offsets = gpu.put(whole(24, 24)), gpu.put([1, 2]), gpu.put([0])
        gpu.get(table.lookup(ids, offsets))
        for calls in range(1, 4):
            ridge.matmul(x, x)
            table.lookup(ids, offsets)
            assert queued_on(stream) == 3 * calls  # A lookup is followed by a copy of its record of faults.
    assert queued_on(None) == 0


def test_calls_can_be_captured_in_a_graph(gpu, whole, table):
    driver = stand_in()
    entering, stream = gpu.new_stream()
    handle, weight = ctypes.c_void_p(stream), whole(8, 8)
    with entering:
        ids, offsets, y = gpu.put([1, 2]), gpu.put([0]), gpu.put(weight)
        driver.stand_in_begin_capture(handle)
        result = ridge.matmul(table.lookup(ids, offsets), y)
        graph = ctypes.c_void_p(driver.stand_in_end_capture(handle))
        ids[:] = gpu.put([5, 7])
        driver.stand_in_replay(graph, handle)
        assert_array_equal(gpu.get(result)[0], table.dequantize()[[5, 7]].sum(0) @ weight)
        ridge.synchronize()
        driver.stand_in_replay(graph, handle)
        table.update([5], np.zeros((1, 8)))  # It comes after the replay.
        assert queued_on(stream) == 0
        driver.stand_in_destroy_graph(graph)


class Standard:
    """An array with DLPack and the array API and nothing else, as JAX's is. It does not name its stream."""

    def __init__(self, inner):
        self.inner, self.shape, self.dtype, self.device = inner, inner.shape, inner.dtype, "the first"

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()

    def __dlpack__(self, *, stream):
        return self.inner.__dlpack__(stream=stream)

    def __array_namespace__(self):
        return STANDARD


STANDARD = types.SimpleNamespace(
    float32=np.float32,
    empty=lambda shape, dtype, device: Standard(CuPy().put(np.empty(shape, dtype))),
    astype=lambda x, dtype: Standard(CuPy().put(x.inner.get().astype(dtype))),
    reshape=lambda x, shape: Standard(CuPy().put(x.inner.get().reshape(shape))),
)


def test_other_libraries_are_waited_for(whole, table):
    gpu, a = CuPy(), whole(24, 24)
    product = ridge.matmul(Standard(gpu.put(a.astype(np.int8))), Standard(gpu.put(a)))
    with gpu.new_stream()[0]:
        assert_array_equal(gpu.get(product.inner), a @ a)
    with pytest.raises(ValueError, match=r"^indices.* is 10"):
        table.lookup(Standard(gpu.put([10])), Standard(gpu.put([0])))
    with pytest.raises(TypeError, match="b is of another library"):
        ridge.matmul(gpu.put(a), product)


def test_bench_uses_the_gpus_timer_and_ceilings(gpu, random):
    def inputs():
        return gpu.put(random.random((16, 8)).astype(np.float16))

    variants = {
        "queued": lambda x: ridge.repeat(x, inner=(1, 2)),
        "mistaken": lambda x: ridge.repeat(x, outer=(1, 2)),
    }
    with gpu.new_stream()[0]:
        result = ridge.bench(
            variants, lambda x: np.repeat(gpu.get(x), 2, 1), inputs, seconds=0.01, bytes=768, flops=1e12
        )
    assert [(row["device"], row["status"]) for row in result.results] == [
        (f"{DEVICE}:0", "ok"),
        (f"{DEVICE}:0", "wrong"),
    ]
    assert result["queued"]["ceiling"] == "L1"  # That of arithmetic does not bound float16.


def test_bench_can_be_told_the_device(gpu):
    x = gpu.put(np.arange(8, dtype=np.int32))
    variants, sets = {"copies": lambda count: ridge.repeat(x[count : count + 2], inner=2)}, [1, 2]
    for asked, used in (None, f"{DEVICE}:0"), ("cpu", "cpu"), (DEVICE, f"{DEVICE}:0"):
        (row,) = ridge.bench(variants, inputs=sets, seconds=0.001, device=asked).results
        assert (row["device"], row["status"]) == (used, "ok")
    with pytest.raises(ValueError, match="device is 'opencl'"):
        ridge.bench(variants, inputs=sets, device="opencl")
