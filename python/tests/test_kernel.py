"""`ridge.kernel`: its arguments, results, options and errors."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridge

MATMUL = """function (a, b) {
    let sum = 0;
    for (let i = 0; i < this.constants.size; i++) sum += a[this.thread.y][i] * b[i][this.thread.x];
    return sum;
}"""
COPY = "function (x) { return x[this.thread.x] }"


def test_a_product(random, device):
    a, b = random.integers(9, size=(5, 7)).astype("f4"), random.integers(9, size=(33, 7)).astype("f4").T
    multiply = ridge.kernel(MATMUL, output=(33, 5), constants={"size": 7}, device=device)
    assert_array_equal(multiply(a, b), a @ b, strict=True)
    assert_array_equal(multiply(a, b, output=[2, 3]), (a @ b)[:3, :2])
    out = np.zeros((5, 33), "f4")
    assert pickle.loads(pickle.dumps(multiply))(a, b, out=out) is out
    assert_array_equal(out, a @ b)


def test_arrays_of_any_type():
    copy = ridge.kernel(COPY, output=3)
    for x in [
        [1, 0, 1],
        *(np.array([1, 0, 1], dtype) for dtype in ["?", "i1", ">u2", "u8", "f2", ">f4", "f8", "g"]),
    ]:
        assert_array_equal(copy(x), [1, 0, 1])


def test_numbers_keep_their_kind():
    add_one = ridge.kernel("function (n) { return n + 1 }", output=1, dtype=np.float64, precision="f32")
    for whole in [2**40, np.int64(2**40), np.array(2**40)]:
        assert add_one(whole) == 2**40 + 1
    assert add_one(float(2**40)) == 2**40
    assert add_one(True) == add_one(np.True_) == add_one(np.float16(1)) == 2
    assert ridge.kernel("function (n) { return n + 1 }", 1, dtype=float, precision="f64")(0.1) == 1.1


def test_many_arguments_and_array_constants():
    names = [f"x{i}" for i in range(15)]
    source = f"function ({', '.join(names)}) {{ return this.constants.c[1] + {'[0] + '.join(names)}[0] }}"
    assert ridge.kernel(source, 1, {"c": [0, 1000]})(*[[i] for i in range(15)]) == 1105


def test_named_results():
    split = ridge.kernel(
        "function (x) { const v = x[this.thread.x]; return {twice: 2 * v, square: v * v} }", 2
    )
    assert {name: array.tolist() for name, array in split([3, 4]).items()} == {
        "twice": [6, 8],
        "square": [9, 16],
    }
    out = {"square": np.zeros(2, "f4"), "twice": np.zeros(2, "f4")}
    assert split([1, 5], out=out)["square"] is out["square"] and out["square"].tolist() == [1, 25]
    with pytest.raises(KeyError, match="twice"):
        split([1, 5], out={"square": out["square"]})
    with pytest.raises(TypeError, match="dictionary"):
        split([1, 5], out=out["square"])


def test_a_path_is_not_taken_for_source():
    Path("copy.js").write_text(COPY)
    with pytest.raises(ValueError, match=r"pass pathlib.Path\('copy.js'\)"):
        ridge.kernel("copy.js", 8)


def test_emitting():
    copy = ridge.kernel(COPY, 8)
    assert "float" in copy.emit("llvm", np.ones(8, "f4"))
    assert "export " in copy.emit("wasm", np.ones(8, "f4"))
    with pytest.raises(ValueError, match="cobol"):
        copy.emit("cobol", [1])


def test_seeds():
    noise = ridge.kernel("function () { return Math.random() }", 100)
    assert not np.array_equal(noise(), noise())
    assert_array_equal(noise(seed=7), noise(seed=7))


def test_a_file_is_named_in_errors():
    Path("bad.js").write_bytes(b"\xef\xbb\xbffunction () {\r\n  return 1 +;\r\n}")
    with pytest.raises(ValueError, match="bad.js:2:"):
        ridge.kernel(Path("bad.js"), 1)


@pytest.mark.parametrize(
    ("options", "call", "error", "message"),
    [
        ({"output": None}, {}, ValueError, "output is missing"),
        ({"output": (2, -1)}, {}, ValueError, r"output is \(2, -1\)"),
        ({"output": (1, 1, 1, 1)}, {}, ValueError, "one to three sizes"),
        ({"output": 3, "checked": True}, {}, ValueError, "kernel:1:"),
        ({"dtype": np.int64}, {}, ValueError, "dtype is int64"),
        ({"precision": "f16"}, {}, ValueError, "precision is 'f16'"),
        ({"constants": {"c": "text"}}, {}, TypeError, "the constant c holds"),
        ({}, {"seed": -1}, ValueError, "seed is -1"),
    ],
)
def test_bad_calls(options, call, error, message):
    with pytest.raises(error, match=message):
        ridge.kernel(COPY, **{"output": 2} | options)([1, 2], **call)


def test_bad_arguments():
    copy, x = ridge.kernel(COPY, 2), np.ones(2, "f4")
    for arguments, options in [([], {}), ([np.ones((1,) * 9)], {}), ([x], {"out": x[:1]})]:
        with pytest.raises(ValueError):
            copy(*arguments, **options)


def test_ctrl_c_stops_a_long_compilation():
    script = """
import os, signal, threading, time, ridge
helpers = "".join(f"const f{i + 1} = x => f{i}(f{i}(x) + {i});" for i in range(13))
source = f"const f0 = x => x * 1.5 + Math.floor(x) % 3; {helpers} (v) => f13(v[this.thread.x])"
kernel = ridge.kernel(source, 64)
threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    kernel([0.5] * 64)
except KeyboardInterrupt:
    before = time.process_time() - time.thread_time()
    time.sleep(0.3)
    print(time.process_time() - time.thread_time() > before + 0.01)  # LLVM was left at work.
    print(ridge.kernel("() => 7", 1)()[0], flush=True)
    os._exit(0)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "7.0"]


def test_ctrl_c_stops_it():
    slow = ridge.kernel(
        "function (n) { let x = this.thread.x; for (let i = 0; i < n; i++) x = x * x % 7; return x }"
    )
    slow(1, output=1 << 22)
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        slow(1 << 14, output=1 << 22)


ROWS = np.random.default_rng(3).uniform(-2, 2, (37, 131)).astype(np.float32)
X, Y = "this.thread.x", "this.thread.y"
SUM = "let s = 0; for (let i = 0; i < {}; i++) s += {};"
# Kernels that passes rearrange: each source, its arguments, its output, and what numpy makes of it.
REARRANGED = {
    "flat walk": (
        f"(m, n) => {{ {SUM.format('n', f'm[{X} * n + i]')} return s }}",
        [ROWS.ravel(), 131],
        37,
        ROWS.sum(1),
    ),
    "guarded walk": (
        f"(m, n) => {{ if ({X} % 3 == 0) return 0; {SUM.format('n', f'm[{X}][i] ** 2')} return s }}",
        [ROWS, 131],
        37,
        (ROWS**2).sum(1) * (np.arange(37) % 3 > 0),
    ),
    "walk past the end": (f"m => {{ {SUM.format(140, f'm[{X}][i]')} return s }}", [ROWS], 37, ROWS.sum(1)),
    "walk of doubles": (
        f"m => {{ {SUM.format(131, f'm[{X}][i]')} return s }}",
        [ROWS.astype(float)],
        37,
        ROWS.sum(1),
    ),
    "one cell": (
        f"m => {{ {SUM.format(131, 'Math.sin(m[2][i])')} return s }}",
        [ROWS],
        1,
        np.sin(ROWS[2]).sum(),
    ),
    "transpose": (f"m => m[{X}][{Y}] * 2", [ROWS], (37, 131), 2 * ROWS.T),
    "transpose of doubles": (f"m => m[{X}][{Y}]", [ROWS.astype(float)], (37, 131), ROWS.T),
    "share of a row": (
        f"m => {{ {SUM.format(131, f'Math.exp(m[{Y}][i])')} return Math.exp(m[{Y}][{X}]) / s }}",
        [ROWS],
        (131, 37),
        np.exp(ROWS) / np.exp(ROWS).sum(1, keepdims=True),
    ),
    "three stages": (
        f"""m => {{
            let all = 0, row = 0, column = 0;
            for (const each of m) for (const e of each) all = Math.max(all, e);
            for (let i = 0; i < 131; i++) row += m[{Y}][i] / all;
            for (let i = 0; i < 37; i++) column += m[i][{X}] > 0;
            return row + column;
        }}""",
        [ROWS],
        (131, 37),
        ROWS.sum(1, keepdims=True) / ROWS.max() + (ROWS > 0).sum(0),
    ),
    "an endless loop that no cell reaches": (
        f"(m, n) => {{ if (m[0][{X}] < 9) return 1; let s = 1; while (s < n) s = -s; return s }}",
        [ROWS, 5],
        131,
        np.ones(131),
    ),
}


@pytest.mark.parametrize("device", ["cpu", "wasm"])
@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("name", REARRANGED)
def test_rearranged_kernels(name, fast_math, device):
    source, arguments, output, expected = REARRANGED[name]
    result = ridge.kernel(source, output, device=device, fast_math=fast_math)(*arguments)
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=2e-5)
    if not fast_math and "Math.exp" not in source and "Math.sin" not in source:
        assert_array_equal(result, ridge.kernel(source, output, device="reference")(*arguments))


@pytest.mark.parametrize(
    ("name", "fast_math", "mark"),
    [
        ("flat walk", False, "load runs"),
        ("transpose", False, "load runs"),
        ("flat walk", True, "tile of 1 x 1"),
        ("three stages", False, "stage 4 of 4"),
    ],
)
def test_they_are_rearranged(name, fast_math, mark):
    source, arguments, output, _ = REARRANGED[name]
    assert mark in ridge.kernel(source, output, fast_math=fast_math).emit("vector-ir", *arguments)
