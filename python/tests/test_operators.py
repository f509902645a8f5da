"""`ridge.matmul` and `ridge.repeat`, against numpy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridge


def whole_numbers(random, shape):
    """Their products are exact, whatever the order of the sum."""
    return random.integers(-9, 10, shape).astype(np.float32)


def views_of(x):
    """The same values, laid out in every way."""
    yield from [x, np.asfortranarray(x), x.astype(np.float64), x.astype(">f4")]
    yield np.flip(np.flip(x).copy())
    yield np.repeat(x, 2, -1)[..., ::2]
    yield np.pad(x, 3)[tuple(slice(3, 3 + extent) for extent in x.shape)]
    yield np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 33)),
        ((1, 7), (7, 1)),
        ((5, 1), (1, 4)),
        ((7,), (7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((3, 5, 7), (3, 7, 2)),
        ((3, 5, 7), (7, 2)),
        ((1, 5, 7), (3, 7, 2)),
        ((7,), (3, 7, 2)),
        ((2, 3, 5, 7), (7,)),
        ((2, 1, 5, 7), (3, 7, 2)),
        ((0, 7), (7, 3)),
        ((5, 0), (0, 3)),
        ((0, 5, 7), (7, 3)),
        ((2, 0, 5, 7), (7, 3)),
    ],
)
def test_matmul_is_numpys(random, left, right):
    a, b = whole_numbers(random, left), whole_numbers(random, right)
    for a_view in views_of(a):
        for b_view in views_of(b):
            assert_array_equal(ridge.matmul(a_view, b_view), a_view @ b_view, strict=True)
    out = np.full_like(a @ b, np.nan)
    assert ridge.matmul(a, b, out=out) is out
    assert_array_equal(out, a @ b)


def test_matmul_of_broadcast_and_overlapping_views(random):
    x = whole_numbers(random, 12)
    for a in [np.broadcast_to(x[:4], (9, 4)), np.lib.stride_tricks.sliding_window_view(x, 4)]:
        assert_array_equal(ridge.matmul(a, a.T), a @ a.T)


def test_matmul_on_each_device(random, device):
    a, b = whole_numbers(random, (130, 150)), whole_numbers(random, (170, 150))
    assert_array_equal(ridge.matmul(a, b.T, device=device), a @ b.T)


def test_matmul_into_a_slice_or_an_operand(random):
    a, b = whole_numbers(random, (40, 40)), whole_numbers(random, (40, 40))
    expected, wide = a @ b, np.zeros((40, 50), np.float32)
    ridge.matmul(a, b, out=wide[:, 10:], variant="portable")
    assert_array_equal(wide, np.pad(expected, [(0, 0), (10, 0)]))
    assert_array_equal(ridge.matmul(a, b, out=b), expected)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (
            {"b": np.ones((2, 4))},
            ValueError,
            r"a of shape \(2, 3\) cannot be multiplied by b of shape \(2, 4\)",
        ),
        ({"a": np.ones((2, 2, 3)), "b": np.ones((3, 3, 4))}, ValueError, "cannot be multiplied"),
        ({"b": np.ones(2)}, ValueError, "cannot be multiplied"),
        ({"b": 2}, ValueError, "cannot be multiplied"),
        ({"a": np.ones((2, 3), complex)}, TypeError, "a holds complex128"),
        ({"b": "text"}, TypeError, "b holds <U4"),
        ({"out": np.ones((2, 4), ">f4")}, TypeError, "out holds >f4"),
        ({"device": "cuda:999"}, RuntimeError, "cuda"),
        ({"device": 0}, TypeError, "device is 0"),
        ({"variant": "mmx"}, RuntimeError, "no variant 'mmx'"),
    ],
)
def test_bad_products(arguments, error, message):
    with pytest.raises(error, match=message):
        ridge.matmul(**{"a": np.ones((2, 3)), "b": np.ones((3, 4))} | arguments)


def repeated(x, inner, outer):
    x = x.reshape((1,) * (len(inner) - x.ndim) + x.shape)
    for axis, count in enumerate(inner, x.ndim - len(inner)):
        x = np.repeat(x, count, axis)
    return np.tile(x, outer)


def test_repeat_is_numpys(random):
    for _ in range(100):
        shape, inner, outer = (
            random.integers(low, 4, random.integers(least, 4)) for low, least in [(1, 1), (0, 0), (1, 0)]
        )
        for x in views_of(whole_numbers(random, shape)):
            assert_array_equal(ridge.repeat(x, inner, tuple(outer)), repeated(x, inner, outer), strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", ">i4", "c16", "U3", "M8[s]", "i2,f8"])
def test_repeat_keeps_the_type(dtype, device):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    assert_array_equal(ridge.repeat(x, 2, [2, 1], device=device), repeated(x, [2], [2, 1]), strict=True)


def test_repeat_of_a_scalar_and_into_its_source():
    assert_array_equal(ridge.repeat(7, outer=(2, 2)), np.full((2, 2), 7))
    x = np.arange(8)
    assert ridge.repeat(x[:4], 2, out=x) is x
    assert x.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"inner": -1}, ValueError, "inner"),
        ({"inner": 1.5}, TypeError, "inner is 1.5"),
        ({"outer": [1] * 9}, ValueError, "outer has 9 counts"),
        ({"inner": 2**40, "outer": 2**40}, ValueError, "large|overflow|fit"),
        ({"inner": 2**50}, MemoryError, "allocate"),
        ({"x": np.zeros((1,) * 9)}, ValueError, "9"),
        ({"x": [None]}, TypeError, "x holds object"),
        ({"out": np.zeros(2)}, TypeError, "out holds float64"),
    ],
)
def test_bad_repeats(arguments, error, message):
    with pytest.raises(error, match=message):
        ridge.repeat(**{"x": [1, 2]} | arguments)


def test_any_producer_of_dlpack_is_read():
    class Foreign:
        def __dlpack__(self, **options):
            return np.eye(2).__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    assert_array_equal(ridge.matmul(Foreign(), [[1, 2], [3, 4]]), [[1, 2], [3, 4]])
