"""Faulty and honest versions of any PyTorch model, for judge_accuracy.py. A *step* is one operator's call."""

import math
import random

import torch
from torch.overrides import TorchFunctionMode

F = torch.nn.functional

# They move or describe elements, and compute nothing.
PLUMBING = """__get__ __getitem__ __setitem__ size dim view view_as reshape permute transpose t contiguous
squeeze unsqueeze flatten expand expand_as to clone detach split chunk unbind cat stack
dropout dropout2d float type_as repeat pad rearrange zeros_like ones_like copy_ unfold""".split()  # noqa: SIM905


def is_step(function, args, result):
    result = result[0] if isinstance(result, tuple) and result else result
    return (
        function.__name__ not in PLUMBING
        and args
        and all(isinstance(x, torch.Tensor) and x.numel() for x in (args[0], result))
        and args[0].is_floating_point()
    )


def on_first(change, result):
    return (change(result[0]), *result[1:]) if isinstance(result, tuple) else change(result)


# ---- Faults. Each gives None where it does not apply. ----


def dropped_step(function, args, kwargs, right):
    if isinstance(right, torch.Tensor) and right.shape == args[0].shape and right.dtype == args[0].dtype:
        return args[0].clone()
    if function.__name__.startswith(("conv", "linear")) and len(args) > 2 and args[2] is not None:
        return function(*args[:2], None, *args[3:], **kwargs)
    return None


def wrong_axis(function, args, kwargs, right):
    x, name = args[0], function.__name__
    if isinstance(kwargs.get("dim"), int) and x.dim() > 1:
        return function(*args, **kwargs | {"dim": (kwargs["dim"] + 1) % x.dim()})
    if name.startswith("conv") and args[1].shape[-1] > 1:
        return function(x, args[1].flip(-1), *args[2:], **kwargs)
    if name in ("matmul", "bmm", "linear", "einsum") and min(args[1].shape[-2:]) > 1 and args[1].dim() > 1:
        return function(x, args[1].mT.reshape(args[1].shape), *args[2:], **kwargs)
    return None


def half_precision(function, args, kwargs, right):
    def rounded(x):
        return x.half().to(x.dtype) if isinstance(x, torch.Tensor) and x.is_floating_point() else x

    return on_first(rounded, function(*map(rounded, args), **kwargs))


def skipped_edge(function, args, kwargs, right):
    def without_last(x):
        x = x.clone(memory_format=torch.contiguous_format)
        x.view(-1, x.shape[-1] if x.shape[-1] > 1 else x.numel())[:, -1] = 0
        return x

    if isinstance(right, torch.Tensor) and right.dim() == 0:
        return function(without_last(args[0]), *args[1:], **kwargs) if args[0].dim() else None
    return on_first(without_last, right)


FAULTS = {fault.__name__: fault for fault in (dropped_step, wrong_axis, half_precision, skipped_edge)}


# ---- Honest rewrites: the textbook's formulas, and sums in another order. ----


def normalized(x, axes, eps):
    centred = x - x.mean(axes, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(axes, keepdim=True) + eps)


def by_channel(x, weight, bias):
    shape = (-1, *[1] * (x.dim() - 2))
    return x if weight is None else x * weight.view(shape) + bias.view(shape)


def softmax(x, dim, **_):
    powers = (x - x.amax(dim, keepdim=True)).exp()
    return powers * powers.sum(dim, keepdim=True).reciprocal()


def log_sum_exp(x, dim, keepdim=False):
    top = x.amax(dim, keepdim=True)
    total = (x - top).exp().sum(dim, keepdim=True).log() + top
    return total if keepdim else total.squeeze(dim)


def split_product(a, b):
    half = a.shape[-1] // 2
    return a[..., half:] @ b[..., half:, :] + a[..., :half] @ b[..., :half, :]


def split_convolution(function, is_transposed):
    def convolve(x, weight, bias, *rest):
        half = x.shape[1] // 2
        if not half or rest[3] != 1:  # Groups.
            return function(x, weight, bias, *rest)
        low, high = weight.tensor_split([half], 0 if is_transposed else 1)
        return function(x[:, half:], high, bias, *rest) + function(x[:, :half], low, None, *rest)

    return convolve


def batch_norm(x, mean, variance, weight, bias, training, momentum, eps):
    return by_channel(normalized(x, [0, *range(2, x.dim())], eps), weight, bias)


def reversed_sum(function):
    return lambda x, *rest, **named: function(x.flip(list(range(x.dim()))), *rest, **named).flip(
        list(range(function(x, *rest, **named).dim()))
    )


BY_HAND = {
    "softmax": softmax,
    "log_softmax": lambda x, dim, **_: x - log_sum_exp(x, dim, True),
    "logsumexp": log_sum_exp,
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "tanh": lambda x: 2 / (1 + (-2 * x).exp()) - 1,
    "gelu": lambda x, approximate="none": 0.5 * x * (1 + torch.erf(x / math.sqrt(2))),
    "silu": lambda x, **_: x / (1 + (-x).exp()),
    "mish": lambda x, **_: x * torch.tanh(F.softplus(x)),
    "elu": lambda x, alpha, **_: torch.where(x > 0, x, alpha * (x.exp() - 1)),
    "softplus": lambda x: x.clamp(min=0) + (1 + (-x.abs()).exp()).log(),
    "hardswish": lambda x, **_: x * (x / 6 + 0.5).clamp(0, 1),
    "hardsigmoid": lambda x, **_: (x * (1 / 6) + 0.5).clamp(0, 1),
    "matmul": split_product,
    "bmm": split_product,
    "linear": lambda x, weight, bias: split_product(x, weight.T) + (0 if bias is None else bias),
    "layer_norm": lambda x, shape, weight, bias, eps: (
        normalized(x, list(range(-len(shape), 0)), eps) * weight + bias
    ),
    "batch_norm": batch_norm,
    "group_norm": lambda x, groups, weight, bias, eps: by_channel(
        normalized(x.reshape(len(x), groups, -1), -1, eps).view(x.shape), weight, bias
    ),
    "instance_norm": lambda x, weight, bias, eps, **_: by_channel(
        normalized(x, list(range(2, x.dim())), eps), weight, bias
    ),
    "scaled_dot_product_attention": lambda q, k, v: softmax(q @ k.mT / math.sqrt(q.shape[-1]), -1) @ v,
    "sum": reversed_sum(torch.sum),
    "mean": reversed_sum(torch.mean),
} | {
    name: split_convolution(getattr(F, name), "transpose" in name)
    for name in (f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3))
}


class ByHand(TorchFunctionMode):
    rewritten = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function.__name__ in BY_HAND and kwargs.get("approximate") != "tanh":
            try:
                result = BY_HAND[function.__name__](*args, **kwargs)
                self.rewritten += 1
                return result
            except (TypeError, IndexError):
                pass  # A way of calling it that the formula does not cover.
        return function(*args, **kwargs)


class Faulty(TorchFunctionMode):
    """Applies the fault at one step, or only lists the steps."""

    def __init__(self, fault=None, step=None):
        super().__init__()
        self.fault, self.step, self.steps, self.has_changed = fault, step, [], False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = {name: False if name == "inplace" else value for name, value in (kwargs or {}).items()}
        if function.__name__ in ("add_", "mul_", "__iadd__") and args[0].is_floating_point():
            function = torch.mul if function.__name__ == "mul_" else torch.add
        right = function(*args, **kwargs)
        if not is_step(function, args, right):
            return right
        self.steps.append(function.__name__)
        wrong = self.fault(function, args, kwargs, right) if len(self.steps) - 1 == self.step else None
        self.has_changed |= wrong is not None
        return right if wrong is None else wrong


def in_float64(model_class):
    class Wide(torch.nn.Module):
        def __init__(self, *arguments):
            super().__init__()
            self.renamed = model_class(*arguments).double()

        def forward(self, *inputs):
            torch.set_default_dtype(torch.float64)
            try:
                result = self.renamed(
                    *[x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs]
                )
            finally:
                torch.set_default_dtype(torch.float32)
            return result.float() if result.is_floating_point() else result

    return Wide


def candidate(model_class, kind, step):
    class Rewritten(model_class):
        def forward(self, *inputs):
            with ByHand() if kind == "by_hand" else Faulty(FAULTS[kind], step):
                return super().forward(*inputs)

    return model_class if kind == "own" else in_float64(model_class) if kind == "float64" else Rewritten


def choose_steps(model, inputs, faults, seed):
    """For each kind of candidate that applies: its step, and that step's operator. A fault goes to a random
    step at which it still gives the right shape, since any harness catches the others."""
    if not faults:
        return dict.fromkeys(["own", "float64"], (None, None))
    with Faulty() as listing:
        shapes = [x.shape for x in model(inputs)]
    with ByHand() as by_hand:
        model(inputs)
    chosen = dict.fromkeys(["own", "float64", *["by_hand"] * bool(by_hand.rewritten)], (None, None))
    for kind, fault in faults.items():
        steps = list(range(len(listing.steps)))
        random.Random(f"{seed} {kind}").shuffle(steps)
        for step in steps[:6]:
            try:
                with Faulty(fault, step) as faulty:
                    keeps_shape = [x.shape for x in model(inputs)] == shapes
            except Exception:
                continue
            if keeps_shape and faulty.has_changed:
                chosen[kind] = step, listing.steps[step]
                break
    return chosen
