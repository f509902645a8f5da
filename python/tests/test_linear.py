import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridge

KINDS = [(storage, "float32") for storage in ("float32", "float16", "bfloat16", "int8", "int4")]
KINDS += [("int8", "int8"), ("int4", "int8")]
ACTIVATIONS = {
    None: lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "gelu": lambda y: y * (1 + np.vectorize(math.erf)(y / 2**0.5)) / 2,
    "silu": lambda y: y / (1 + np.exp(-y)),
    "sigmoid": lambda y: 1 / (1 + np.exp(-y)),
}


@pytest.mark.parametrize(("storage", "compute"), KINDS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_result_is_the_product_with_the_dequantized_weights(random, device, storage, compute, activation):
    weight, bias = random.standard_normal((37, 75)) / 8, random.standard_normal(37)
    x = random.standard_normal((2, 3, 75), np.float32)
    layer = ridge.Linear(weight, bias, storage, compute, activation, device=device)
    used = layer.dequantize().astype(np.float64)
    assert_allclose(used, weight, atol=abs(weight).max() / 14)
    step = abs(x).max(-1, keepdims=True) / 127
    seen = np.rint(x / step) * step if compute == "int8" else x
    y = layer(x)
    assert y.dtype == np.float32
    assert_allclose(y, ACTIVATIONS[activation](seen @ used.T + bias), atol=2e-5)


def test_any_layout_of_x_and_out(random):
    layer = ridge.Linear(random.standard_normal((6, 6)), storage="int8", compute="int8")
    x = random.standard_normal((4, 5, 6), np.float32)
    expected = layer(x)
    assert_array_equal(layer(x[1, 2]), expected[1, 2], strict=True)
    for view in (np.s_[::2], np.s_[:, ::2], np.s_[::-1], np.s_[:, 1], np.s_[:0], np.s_[None, :, :1]):
        assert_array_equal(layer(x[view]), expected[view], strict=True)
        out = np.full((4, 5, 9), np.nan, np.float32)[..., :6][view]
        assert layer(x[view], out=out) is out
        assert_array_equal(out, expected[view])
    for same in (np.asfortranarray(x), x.astype(">f4"), x.astype(np.float64), x.tolist()):
        assert_array_equal(layer(same), expected, strict=True)
    assert_array_equal(layer(np.broadcast_to(x[0, 0], (3, 6))), np.tile(expected[0, 0], (3, 1)))
    assert_array_equal(layer(x, out=x), expected)


def test_the_result_has_the_type_of_dtype_or_out_or_x(random):
    layer = ridge.Linear(random.standard_normal((5, 9)))
    x = random.standard_normal((3, 9)).astype(np.float16)
    wide = layer(x.astype(np.float32))
    assert_array_equal(layer(x), wide.astype(np.float16), strict=True)
    assert_array_equal(layer(x, dtype="float32"), wide, strict=True)
    assert_array_equal(layer(x, out=np.empty((3, 5), np.float32)), wide, strict=True)
    assert layer(x.astype(np.uint16)).dtype == np.float32
    with pytest.raises(TypeError, match="out holds float32, and the result is float16"):
        layer(x, out=wide, dtype=np.float16)
    for other in (np.float64, np.uint16):
        with pytest.raises(TypeError, match="out holds"):
            layer(x, out=np.empty((3, 5), other))


def test_layers_with_no_inputs_or_no_outputs():
    assert_array_equal(
        ridge.Linear(np.ones((2, 0)), [1, -1], "int4", "int8", "relu")(np.ones((1, 0))), [[1, 0]]
    )
    assert ridge.Linear(np.ones((0, 3)))(np.ones((2, 3))).shape == (2, 0)


@pytest.mark.parametrize(("storage", "compute"), KINDS)
def test_files_pickles_and_copies_give_the_same_bits(random, storage, compute):
    weight, x = random.standard_normal((9, 131)), random.standard_normal((2, 131))
    layer = ridge.Linear(weight, weight[:, 0], storage, compute, "silu", 64 if storage == "int4" else None)
    table = ridge.EmbeddingTable.quantize(np.ones((3, 5)))
    ridge.save_tables("both.safetensors", {"fc": layer, "ids": table, "plain": ridge.Linear(weight)})
    layer.to("reference").save("one.safetensors")
    both = ridge.load_tables("both.safetensors", mmap=True)
    assert list(both) == ["ids", "fc", "plain"]
    assert both["plain"].bias is None
    assert both.lookup([1], [1]).shape == (1, 5)
    loaded = [both["fc"], ridge.load_tables("one.safetensors")["weight"]]
    for other in (*loaded, pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer)):
        assert (repr(other), other.nbytes) == (repr(layer), layer.nbytes)
        assert_array_equal(other(x), layer(x))


def test_the_layer_keeps_no_hold_on_its_arrays_and_serves_many_threads(random):
    weight, bias = random.standard_normal((300, 200), np.float32), np.ones(300, np.float32)
    layer, x = ridge.Linear(weight, bias), random.standard_normal((50, 200))
    expected = layer(x)
    weight[:] = bias[:] = 0
    with ThreadPoolExecutor(4) as pool:
        for y in pool.map(layer, [x] * 20):
            assert_array_equal(y, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weight": [[1, 2], [3, np.nan]]}, r"weight\[1, 1\] is nan"),
        (
            {"weight": [[1e5, 2]], "storage": "float16"},
            r"weight\[0, 0\] is 100000, which is not finite in float16",
        ),
        ({"weight": [1, 2]}, "outputs by inputs"),
        ({"bias": [1, 2]}, r"1 outputs, but bias has the shape \(2,\)"),
        ({"storage": "fp16"}, "storage is 'fp16'"),
        ({"compute": "int4"}, "compute is 'int4'"),
        ({"compute": "int8"}, "needs int8 or int4 storage"),
        ({"activation": "tanh"}, "activation is 'tanh'"),
        ({"storage": "int4", "group": 0}, "group is 0"),
    ],
)
def test_bad_layers_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ridge.Linear(**{"weight": [[1, 2]], **arguments})


def test_a_bad_x_is_refused():
    layer = ridge.Linear(np.ones((2, 3)))
    for x in (np.ones((3, 2)), 1.0):
        with pytest.raises(ValueError, match="the layer's 3 inputs"):
            layer(x)
    with pytest.raises(TypeError, match="real numbers"):
        layer(np.ones(3, complex))
