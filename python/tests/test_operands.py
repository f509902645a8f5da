"""Data keeps its type, its meaning and its life."""

import locale
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import ridge

STORED = Path(__file__).parents[2] / "tests/stored"


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def run(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", f"import numpy as np, os, ridge\n{program}"],
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


# ---- Types ----


@pytest.mark.parametrize(
    ("left", "right", "result"),
    ["ddd", "fdd", "eef", "eff", "hff", "ifd", "lfd", "bbl", "Bll", "??l", "Lhl"],
)
def test_a_product_loses_nothing(left, right, result, random, device):
    a, b = random.integers(0, 100, (2, 9, 70)).astype(left), random.integers(0, 100, (70, 11)).astype(right)
    assert_same(ridge.matmul(a, b, device=device), (a.astype(int) @ b.astype(int)).astype(result))


def test_integers_are_exact_or_refused(random):
    assert_same(ridge.matmul([[16777217]], [[1]]), np.array([[16777217]]))
    a, b = random.integers(-(2**22), 2**22, (2, 130, 130))
    assert_same(ridge.matmul(a, b), a @ b)
    with pytest.raises(ValueError, match="exact only below 2"):
        ridge.matmul([2**53 + 1], [1])
    assert ridge.matmul([2**53 + 1], [1], dtype=np.float64) == 2.0**53


def test_narrowing_is_asked_for(random):
    a, b = random.normal(size=(2, 40, 40))
    np.testing.assert_allclose(ridge.matmul(a, b), a @ b, atol=1e-13)
    narrow = ridge.matmul(a.astype(np.float32), b.astype(np.float32))
    assert_same(ridge.matmul(a, b, dtype="float32"), narrow)
    assert_same(ridge.matmul(a, b, out=np.empty((40, 40), np.float32)), narrow)
    assert_same(ridge.matmul(a.astype(np.longdouble), b, dtype=np.float32), narrow)
    with pytest.raises(TypeError, match="wider than"):
        ridge.matmul(a.astype(np.longdouble), b)
    with pytest.raises(ValueError, match="float32 or float64"):
        ridge.matmul(a, b, dtype=np.float16)
    with pytest.raises(ValueError, match="infinite in float32"):
        ridge.EmbeddingTable.quantize([[1]], 32).lookup([0], [0], weights=[1e39])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_broadcasting_copies_nothing(dtype):
    peak = "int(next(x for x in open('/proc/self/status') if 'VmHWM' in x).split()[1])"
    growth = run(f"""
a, b = np.ones((200, 1, 64, 512), np.{dtype.__name__}), np.ones((1, 60, 512, 2), np.{dtype.__name__})
before = {peak}
assert (ridge.matmul(a, b) == 512).all()
print({peak} - before)""")
    assert int(growth) < (16_000 if dtype is np.float32 else 48_000)


@pytest.mark.parametrize("seed", range(60))
def test_any_views_are_multiplied_as_numpy_does(seed):
    random = np.random.default_rng(seed)
    m, n, k = random.integers(1, 9, 3)
    batch = random.integers(1, 3, random.integers(0, 9))

    def view(*matrix):
        shape = [*np.where(random.random(len(batch)) < 0.3, 1, batch)[random.integers(0, 3) :], *matrix]
        return scrambled(random.integers(-9, 9, shape).astype(random.choice(["f4", "f8", ">f8"])), random)

    a, b = view(m, k), view(k, n)
    assert_same(ridge.matmul(a, b), a @ b)
    out = scrambled(np.zeros_like(a @ b), random)
    assert ridge.matmul(a, b, out=out) is out
    assert_same(out, a @ b)


# ---- out ----


def scrambled(array, random):
    """The same values, with the axes in any order, some reversed and some with gaps."""
    order, steps = random.permutation(array.ndim), random.choice([1, 1, -1, 2], array.ndim)
    room = np.empty((np.array(array.shape) * abs(steps))[order], array.dtype).transpose(np.argsort(order))
    view = room[tuple(slice(None, None, step) for step in steps)]
    view[...] = array
    return view


def lookup_in(rows, out):
    return ridge.EmbeddingTable.from_packed(rows, 32, 6).lookup(np.arange(6)[::-1, None], out=out)


TURN = "function (x) { return x[this.thread.x][this.thread.y] }"
OPERATORS = {
    "matmul": (lambda x, out: ridge.matmul(x, x, out=out), lambda x: x @ x),
    "repeat": (lambda x, out: ridge.repeat(x[:3], (2, 1), out=out), lambda x: x[:3].repeat(2, 0)),
    "lookup": (lookup_in, lambda x: x[::-1]),
    "kernel": (lambda x, out: ridge.kernel(TURN, (6, 6), device="reference")(x, out=out), lambda x: x.T),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_out_has_one_rule(name, random):
    operator, oracle = OPERATORS[name]
    values = random.integers(-9, 9, (6, 6)).astype(np.float32)
    unaligned = np.zeros(145, np.uint8)[1:].view(np.float32).reshape(6, 6)
    for out in [unaligned, *(scrambled(values * 0, random) for _ in range(20))]:
        assert operator(values, out) is out
        assert_same(out, oracle(values))
    for place in (lambda room: room[:6], lambda room: room[1:], lambda room: room[:6].T):
        room = np.vstack([values, values[:1]])
        assert_same(operator(room[:6], place(room)), oracle(values))
    for strides in [(0, 4), (4, 4), (20, 4)]:
        with pytest.raises(ValueError, match="overlaps itself"):
            operator(values, as_strided(np.zeros(99, np.float32), (6, 6), strides))


@pytest.mark.parametrize("rank", [3, 4, 10])
def test_an_out_of_any_rank_must_not_overlap_itself(rank):
    a = np.ones((2,) * rank)
    with pytest.raises(ValueError, match="overlaps itself"):
        ridge.matmul(a, a, out=as_strided(a.copy(), strides=(0, *a.strides[1:])))


# ---- Meaning ----


class WithUnit(np.ndarray):
    unit = "km"


class StandsForMasked:
    def __array__(self, dtype=None, copy=None):
        return np.ma.array([3.0, -999.0, 5.0], mask=[0, 1, 0])


HIDING = [
    np.ma.array([3.0, -999.0, 5.0], mask=[0, 1, 0]),
    StandsForMasked(),
    deque([3.0, np.ma.masked, 5.0]),
    [3.0, np.ma.masked, 5.0],
    np.ones(3).view(WithUnit),
]
TABLE = ridge.EmbeddingTable.quantize(np.ones((3, 1)), 32)
USES = [
    lambda x: ridge.repeat(x, outer=2),
    lambda x: ridge.matmul([x], np.ones(3)),
    lambda x: ridge.EmbeddingTable.quantize([x]),
    lambda x: TABLE.lookup([0, 1, 2], [0], weights=x),
    lambda x: ridge.kernel("function (x) { return x[this.thread.x] }", 3, device="reference")(x),
    lambda x: ridge.kernel("function () { return this.constants.x[0] }", 3, {"x": x}),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("value", HIDING)
def test_meaning_outside_the_buffer_is_not_dropped(value, use):
    with pytest.raises(TypeError, match=r"masked elements|means more than its elements"):
        use(value)


def test_wrappers_that_hide_nothing_are_taken():
    np.save("x.npy", np.eye(2))
    for x in (np.ma.array(np.eye(2)), np.load("x.npy", mmap_mode="r"), np.eye(2).view(np.recarray)):
        assert_same(ridge.matmul(x, x), np.eye(2))
    with pytest.raises(TypeError, match="out has masked elements"):
        ridge.repeat([1.0], 3, out=HIDING[0].copy())


def test_the_harness_compares_masks_and_not_what_they_hide():
    variants = {
        "masks": lambda x: np.ma.masked_less(x, 0),
        "hides_zeros": lambda x: np.ma.array(x.clip(0), mask=x < 0),
        "forgets": lambda x: x.copy(),
    }
    result = ridge.bench(variants, inputs=lambda: np.random.randn(100), seconds=0.001)
    assert [row["status"] for row in result.results] == ["ok", "ok", "wrong"]


def test_text_does_not_follow_the_locale():
    if not shutil.which("localedef") or not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("it needs Debian's package locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8"], check=True)
    program = f"""
import locale
result = ridge.bench({{"a": np.sin, "b": np.cos}}, inputs=lambda: np.random.rand(9), seconds=0.001)
def texts():
    kernel = ridge.kernel("function (x) {{ return x * 1.5 }}", 4)
    code = [kernel.emit(target, 2.5) for target in ("ir", "cuda", "opencl", "glsl")]
    return code + [result.format(form) for form in ("table", "markdown", "csv", "json", "gbench", "html")]
plain = texts()
locale.setlocale({locale.LC_ALL}, "de_DE.UTF-8")
assert locale.str(1.5) == "1,5" and texts() == plain and locale.str(1.5) == "1,5"
print(ridge.bench({{"a": lambda: 1.5, "b": lambda: 2.5}}, seconds=0.001)["b"]["reason"])"""
    assert "is 2.5, not 1.5" in run(program, LOCPATH=os.getcwd())


# ---- Life ----


def one_row(value):
    return ridge.EmbeddingTable.quantize([[0], [value]], 32)


@pytest.mark.parametrize("mmap", [False, True])
def test_tables_keep_their_order(mmap):
    tables = ridge.EmbeddingTables(
        {"user": one_row(1), "item": one_row(2), "t10": one_row(3), "t2": one_row(4)}
    )
    ridge.save_tables("t.safetensors", tables)
    loaded = ridge.load_tables("t.safetensors", mmap=mmap)
    assert list(loaded) == list(tables)
    assert loaded.lookup([1] * 4, [1] * 4).tolist() == [[1, 2, 3, 4]]
    assert (os.path.abspath("t.safetensors") in Path("/proc/self/maps").read_text()) == mmap


def test_a_file_with_no_order_opens_sorted():
    names = list(ridge.load_tables(STORED / "tables-1.safetensors"))
    assert names[:6] == ["empty", "größe", "padded and pruned", "pruned.2", "pruned.4", "pruned.8"]


def test_a_table_outlives_its_file():
    rows = np.arange(1 << 20, dtype=np.float32).reshape(-1, 16)
    ridge.EmbeddingTable.quantize(rows, 32).save("t.safetensors")
    np.save("rows.npy", rows)
    tables = [
        ridge.load_tables("t.safetensors")["weight"],
        ridge.EmbeddingTable.from_packed(np.load("rows.npy", mmap_mode="r"), 32, 16),
    ]
    buffers = []
    pickled = pickle.dumps(tables[0], 5, buffer_callback=buffers.append)
    np.frombuffer(buffers[0].raw(), np.uint8).tofile("buffer")
    tables.append(pickle.loads(pickled, buffers=[np.memmap("buffer", mode="r")]))
    for name in ("t.safetensors", "rows.npy", "buffer"):
        os.truncate(name, 0)
    for table in tables:
        assert_same(table.dequantize(), rows)


def test_a_file_that_memory_cannot_hold_is_mapped():
    ridge.EmbeddingTable.quantize(np.ones((1 << 20, 16), np.float32), 32).save("t.safetensors")
    run("""
import resource
used = int(next(x for x in open('/proc/self/status') if 'VmData' in x).split()[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (40 << 20),) * 2)
assert ridge.load_tables("t.safetensors")["weight"].lookup([[5, 7]]).sum() == 32""")


def test_rows_in_numpys_memory_are_shared_and_a_mapping_is_not():
    rows, mapping = np.ones((1 << 16, 4), np.float32), np.array([1, 0], np.int32)
    tracemalloc.start()
    table = ridge.EmbeddingTable.from_packed(rows, 32, 4, mapping)
    assert tracemalloc.get_traced_memory()[1] < rows.nbytes / 4
    tracemalloc.stop()
    mapping[0] = 1 << 30
    assert table.lookup([[0]]).tolist() == [[1] * 4]


def test_a_file_gets_the_format_that_its_name_says():
    with pytest.raises(ValueError, match=r"must end in \.safetensors"):
        TABLE.save("t.npy")
    with pytest.raises(ValueError, match=r"must end in \.json"):
        ridge.bench({"a": lambda: 1}, seconds=0.001).save("results.csv")
    assert not os.listdir()


@pytest.mark.parametrize("name", ["opencl", "wasm", "gles"])
def test_a_forked_child_is_refused_a_device_that_its_parent_used(name):
    outcome = run(f"""
def use():
    return ridge.kernel("function () {{ return 1 }}", 4, device="{name}")()
try:
    use()
except RuntimeError as error:
    print("absent:", error)
    raise SystemExit
if os.fork() == 0:
    try:
        use()
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
assert use().sum() == 4""")
    if outcome.startswith("absent:"):
        pytest.skip(outcome)
    assert "fork" in outcome
