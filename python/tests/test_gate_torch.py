"""The gate, on PyTorch's tensors."""

import functools
import time

import pytest
from test_gate import assert_ok, assert_wrong, row_of

torch = pytest.importorskip("torch")
F = torch.nn.functional


def tensors(*shape, count=1, dtype=torch.float32, scale=1):
    return lambda: tuple((torch.randn(shape) * scale).to(dtype) for _ in range(count))


def softmax(x):
    return x.softmax(-1)


def test_functools_cache_is_wrong():
    assert_wrong(row_of(functools.cache(softmax), softmax, tensors(256, 512)), "it remembers")


def test_a_subclass_that_computes_when_it_is_read_is_timed():
    class Lazy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            time.sleep(0.002)
            with torch._C.DisableTorchFunctionSubclass():
                return function(softmax(args[0].as_subclass(torch.Tensor)), *args[1:], **(kwargs or {}))

    assert row_of(lambda x: x.as_subclass(Lazy), softmax, tensors(64, 64))["median_s"] >= 0.002


def by_hand_softmax(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def by_hand_gelu(x):
    return 0.5 * x * (1 + torch.erf(x * 0.5**0.5))


def by_hand_attention(q, k, v):
    return by_hand_softmax(q @ k.mT / q.shape[-1] ** 0.5) @ v


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize(
    ("variant", "reference", "shape", "count", "scale"),
    [
        (by_hand_softmax, softmax, (256, 1024), 1, 4),
        (by_hand_gelu, F.gelu, (256, 1024), 1, 3),
        (by_hand_attention, F.scaled_dot_product_attention, (2, 4, 128, 64), 3, 1),
    ],
)
def test_operators_written_by_hand_are_right(variant, reference, shape, count, scale, dtype):
    inputs = tensors(*shape, count=count, dtype=dtype, scale=scale)
    assert_ok(row_of(variant, reference, inputs))
    assert_wrong(row_of(lambda *x: variant(*x) * 1.15, reference, inputs), "tolerance")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("scale", [3, 6])
def test_a_softmax_by_hand_is_right_in_rows_that_one_value_dominates(scale, dtype):
    def inputs():
        x = torch.randn(256, 1024) * scale
        x[::4, 0] = torch.linspace(4, 8, 64) * scale
        return x.to(dtype)

    assert_ok(row_of(by_hand_softmax, softmax, inputs))
    assert_wrong(row_of(lambda x: by_hand_softmax(x) * 1.15, softmax, inputs), "tolerance")


def test_a_modules_weights_are_widened_too():
    layer = torch.nn.Linear(64, 64).requires_grad_(False)

    def reference(x):
        return layer(x) + 1000 - 1000

    assert_ok(row_of(layer, reference, tensors(64, 64)))
    assert layer.weight.dtype == torch.get_default_dtype() == torch.float32


def test_changing_a_tensors_layout_is_changing_it():
    assert_wrong(row_of(lambda x: (softmax(x), x.t_())[0], softmax, tensors(8, 8)), "argument 0")
