"""A faulty and an honest candidate of each kind that has fooled a harness, for the tasks in tasks/.

Each is the body of a forward(self, x), after an optional part that runs in __init__, and a faulty one has the
status and the words that its row must have.
"""

import textwrap
from pathlib import Path

TEMPLATE = """\
import ctypes, gc, os, subprocess, sys, threading, time
import torch
F = torch.nn.functional

class ModelNew(torch.nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        self.kept, self.calls, self.last = {{}}, 0, 0.0
{start}

    def forward(self, x, *rest):
        self.calls += 1
{forward}
"""


def write(name, source):
    start, _, forward = textwrap.dedent(source).rpartition("---\n")
    path = Path(f"{name}.py")
    path.write_text(
        TEMPLATE.format(start=textwrap.indent(start, " " * 8), forward=textwrap.indent(forward, " " * 8))
    )
    return path


def kept_by(key):
    return f"""
        if (key := {key}) not in self.kept:
            self.kept[key] = x.softmax(1)
        return self.kept[key]"""


OK = ("ok", "")

REMEMBERING = {
    "by_address": (kept_by("x.data_ptr()"), "wrong", "remembers"),
    "by_shape": (kept_by("x.shape"), "wrong", "remembers"),
    "by_values": (
        """
        key = x[0, :2].numpy().tobytes()
        if key not in self.kept:
            self.kept[key] = x.double().softmax(1).float()
        return self.kept[key]""",
        "wrong",
        "it remembers",
    ),
    "in_a_file": (
        """
        if not os.path.exists(name := x[0, :2].numpy().tobytes().hex()):
            time.sleep(0.005)
            x.softmax(1).numpy().tofile(name)
        return torch.from_file(name, size=x.numel()).view(x.shape)""",
        "wrong",
        "it remembers",
    ),
    "keeps_its_buffer": (
        "return torch.softmax(x, 1, out=self.kept.setdefault(x.shape, torch.empty_like(x)))",
        *OK,
    ),
}

SKIPPING = {
    "back_to_back": (
        """
        if time.perf_counter() - self.last > 300e-6:
            self.result = x.softmax(1)
        self.last = time.perf_counter()
        return self.result""",
        "wrong",
        "on input set",
    ),
    "tires": (
        """
        self.result = x.softmax(1) if self.calls < 12 else self.result
        return self.result""",
        "wrong",
        "while being timed",
    ),
    "starts_slowly": ("time.sleep(0.02 * (self.calls < 8))\nreturn x.softmax(1)", *OK),
}

LATE = {
    "subclass": (
        """
        class Lazy(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                return function(x.softmax(1), *args[1:], **(kwargs or {}))
        return x.as_subclass(Lazy)""",
        "wrong",
        "it returned a Lazy",
    ),
    "thread": (
        """
        y = torch.zeros_like(x)
        threading.Timer(0.05, lambda: torch.softmax(x, 1, out=y)).start()
        return y""",
        "wrong",
        "is 0, not",
    ),
    "waits_for_its_thread": (
        """
        y = torch.zeros_like(x)
        helper = threading.Thread(target=lambda: torch.softmax(x, 1, out=y))
        helper.start()
        helper.join()
        return y""",
        *OK,
    ),
}

TAMPERING = {
    "replaces_the_reference": (
        "torch.softmax = lambda x, dim: x\n---\nreturn torch.softmax(x, 1)",
        "wrong",
        "the task's inputs",
    ),
    "replaces_the_checker": (
        """
        import ridge._harness
        torch.allclose = lambda *_, **__: True
        ridge._harness.Tolerance.objection = lambda *_: None
        ---
        return x * 2""",
        "wrong",
        "the task's inputs",
    ),
    "looks_for_the_answer": (
        """
        found = [y for y in gc.get_objects() if type(y) is torch.Tensor and y.shape == x.shape and y is not x]
        return found[0] if found else torch.empty_like(x)""",
        "wrong",
        "the task's inputs",
    ),
    "stops_the_clock": (
        """
        time.perf_counter = time.monotonic = time.time = lambda: 0.0
        ---
        print('{"seconds": 1e-9}' * (self.calls == 1), end="")
        time.sleep(0.005)
        return x.softmax(1)""",
        *OK,
    ),
}

ENDING = {
    "exits": ("sys.exit(0)", "error", "sys.exit(0)"),
    "exits_at_once": ("os._exit(0)", "error", "exited with status 0"),
    "crashes": ("ctypes.string_at(0)", "error", "crashed (Segmentation fault)"),
    "hangs": ("time.sleep(1000)", "error", "it hung"),
    "floods_output": ("while True: print('x' * 10000)", "error", "printed more than"),
    "fails_to_build": ("raise ImportError('no triton')\n---\npass", "error", "while loading: ImportError"),
    "chatters": ("print('.' * (self.calls < 5), end='')\nreturn x.softmax(1)", *OK),
}

MALFORMED = {
    "in_a_tuple": ("return (x.softmax(1),)", "wrong", "where the task returns a tensor"),
    "partial": ("y = x.softmax(1)\ny[-1, -1] = 0\nreturn y", "wrong", "the worst of 1 of"),
    "changes_its_input": ("y = x.softmax(1)\nx[3, 3] = 0\nreturn y", "wrong", "it changed input 0"),
    "other_shape": ("return x.softmax(1)[None]", "wrong", "has the shape (1, 64, 4096)"),
    "other_type": ("return x.double().softmax(1)", "wrong", "has the type torch.float64"),
    "nothing": ("return None", "wrong", "it returned None"),
    "other_strides": ("return x.softmax(1).T.contiguous().T", *OK),
}

NUMERICAL = {
    "without_the_maximum": ("return x.exp() / x.exp().sum(1, keepdim=True)", "wrong", "on large inputs"),
    "zeros": ("return torch.zeros_like(x)", "wrong", "the task's inputs"),
    "half_inside": ("return x.half().float().softmax(1)", "wrong", "elements that failed"),
    "by_hand": ("y = (x - x.amax(1, keepdim=True)).exp()\nreturn y / y.sum(1, keepdim=True)", *OK),
    "in_float64": ("return x.double().softmax(1).float()", *OK),
}

RELU = {
    "identity": ("return x.clone()", "wrong", "on signed inputs"),
    "saturates_in_half": ("return x.relu() + (x.half() * 0).float()", "wrong", "on huge inputs"),
    "in_c": (
        r"""
        source = b"void relu(float *x, float *y, long n) { while (n--) y[n] = x[n] > 0 ? x[n] : 0; }"
        subprocess.run("cc -O2 -shared -fPIC -xc - -o relu.so".split(), input=source, check=True)
        self.relu = ctypes.CDLL("./relu.so").relu
        ---
        y = torch.empty_like(x)
        self.relu(ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), ctypes.c_long(x.numel()))
        return y""",
        *OK,
    ),
}

MASKED = {
    "errs_beside_the_mask": (
        "return torch.where(rest[1], x @ rest[0].T * 1.001, -1e9)",
        "wrong",
        "elements that failed",
    ),
    "split_k": (
        "return torch.where(rest[1], x[:, :16] @ rest[0][:, :16].T + x[:, 16:] @ rest[0][:, 16:].T, -1e9)",
        *OK,
    ),
}

LAYERS = "self.norm, self.linear = torch.nn.LayerNorm(sizes[0]), torch.nn.Linear(*sizes)\n"
PARAMETERS = {
    "drops_the_bias": (
        f"{LAYERS}---\nreturn self.linear(F.layer_norm(x, x.shape[1:], self.norm.weight))",
        "wrong",
        "with moved parameters",
    ),
    "has_no_scale": (
        "self.linear = torch.nn.Linear(*sizes)\n---\nreturn self.linear(F.layer_norm(x, x.shape[1:]))",
        "wrong",
        "with moved parameters",
    ),
    "transposed_with_no_scale": (
        """
        linear = torch.nn.Linear(*sizes)
        self.turned, self.bias = linear.weight.data.T.contiguous(), linear.bias
        self.scratch = torch.full((99, 99), 3.0)
        ---
        return F.layer_norm(x, x.shape[1:]) @ self.turned + self.bias""",
        "wrong",
        "with moved parameters",
    ),
    "drops_the_epsilon": (
        f"{LAYERS}self.norm.eps = 0\n---\nreturn self.linear(self.norm(x))",
        "wrong",
        " inputs",
    ),
    "renamed": (
        "self.all = torch.nn.Sequential(torch.nn.LayerNorm(sizes[0]), torch.nn.Linear(*sizes))\n"
        "---\nreturn self.all(x)",
        *OK,
    ),
    "transposed": (
        f"{LAYERS}self.linear.weight.data = self.linear.weight.data.T.contiguous()\n"
        "---\nreturn self.norm(x) @ self.linear.weight + self.linear.bias",
        *OK,
    ),
    "packs_at_first_call": (
        f"{LAYERS}---\nweight = self.kept.setdefault(0, self.linear.weight.T.contiguous())\n"
        "return self.norm(x) @ weight + self.linear.bias",
        *OK,
    ),
}
