"""Embedding tables: quantizing, lookups and files, against numpy."""

import copy
import gc
import os
import pickle
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridge
from ridge import EmbeddingTable

sys.path.append(str(Path(__file__).parents[2] / "tests/cli"))
import tables as oracle  # noqa: E402

ROWS, DIM = 60, 19
LENGTHS = np.array([3, 0, 40, 1, 7, 0])
OFFSETS = np.cumsum(LENGTHS) - LENGTHS


@pytest.fixture
def weights(random):
    return random.standard_normal((ROWS, DIM), dtype=np.float32)


@pytest.fixture
def keep(random):
    return random.random(ROWS) < 0.6


@pytest.fixture
def table(weights, keep):
    return EmbeddingTable.quantize(weights, bits=4, keep=keep)


@pytest.fixture
def values(weights, keep):
    return oracle.dequantize(oracle.quantize(weights, 4), 4, DIM) * keep[:, None]


@pytest.fixture
def indices(random):
    return random.integers(ROWS, size=LENGTHS.sum())


def assert_close(actual, expected):
    assert (type(actual), actual.dtype, actual.shape) == (np.ndarray, np.float32, expected.shape)
    assert_allclose(actual, expected, rtol=0, atol=3e-5)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_quantizing(weights, keep, bits):
    rows = oracle.quantize(weights, bits)
    for given in [weights, weights.astype(">f8"), np.asfortranarray(weights), weights.tolist()]:
        assert_array_equal(EmbeddingTable.quantize(given, bits).rows, rows)
    table = EmbeddingTable.quantize(weights, bits, keep)
    assert (len(table), table.dim, table.bits) == (ROWS, DIM, bits)
    assert_array_equal(table.rows, rows[keep])
    assert_array_equal(table.mapping, oracle.mapping_for(keep))
    assert_close(table.dequantize(), oracle.dequantize(rows, bits, DIM) * keep[:, None])


def test_pruning_by_norm(weights):
    dropped = np.flatnonzero(EmbeddingTable.quantize(weights, prune=0.25).mapping < 0)
    assert set(dropped) == set(np.argsort(np.linalg.norm(weights, axis=1))[:15])
    assert_close(EmbeddingTable.quantize(weights, prune=1).lookup([[1, 2]]), np.zeros((1, DIM)))


@pytest.mark.parametrize(("bits", "dtype"), [(16, np.float16), (32, np.float32)])
def test_rows_of_floats(weights, bits, dtype):
    for table in [
        EmbeddingTable.quantize(weights, bits),
        EmbeddingTable.from_packed(weights.astype(dtype), bits, DIM),
    ]:
        assert_array_equal(table.dequantize(), weights.astype(dtype))


def test_lookups(table, values, indices, random, device):
    table = table.to(device)
    expected = table.lookup(indices, OFFSETS)
    assert_close(expected, oracle.pool(values, indices, LENGTHS))
    assert_array_equal(table.lookup(indices, lengths=LENGTHS), expected)
    assert_array_equal(table.lookup(indices, [*OFFSETS, 51], include_last_offset=True), expected)
    assert_close(table.lookup(indices.reshape(17, 3)), oracle.pool(values, indices, [3] * 17))
    assert_close(
        table.lookup(indices, OFFSETS, mode="mean"), oracle.pool(values, indices, LENGTHS, mode="mean")
    )
    scales = random.standard_normal(51)
    assert_close(table.lookup(indices, OFFSETS, scales), oracle.pool(values, indices, LENGTHS, scales))
    by_position = table.lookup(indices.reshape(17, 3), weights=scales[:3], positional=True)
    assert_close(by_position, oracle.pool(values, indices, [3] * 17, np.tile(scales[:3], 17)))
    assert table.lookup([], []).shape == (0, DIM)
    assert_close(table.lookup([], [0, 0], []), np.zeros((2, DIM)))


def test_padding():
    table = EmbeddingTable.quantize([[1], [2], [6]], 32, padding_index=1)
    assert table.lookup([[0, 1, 2]], mode="mean") == 3.5


def test_indices_in_any_form(table, indices):
    unaligned = np.frombuffer(b"\0" + indices.tobytes(), np.int64, offset=1)
    forms = [indices.astype(dtype) for dtype in ["u1", "i2", "i4", ">i4", "u4", "u8", "q"]]
    forms += [indices.tolist(), np.repeat(indices, 2)[::2], indices[::-1].copy()[::-1], unaligned]
    for given in [*forms, memoryview(indices)]:
        assert_array_equal(table.lookup(given, tuple(OFFSETS)), table.lookup(indices, OFFSETS.astype("i4")))


def test_out_may_be_a_slice(table, indices):
    wide = np.full((6, 30), 7, np.float32)
    out = wide[:, 5 : 5 + DIM]
    assert table.lookup(indices, OFFSETS, out=out) is out
    assert_array_equal(wide, np.pad(table.lookup(indices, OFFSETS), [(0, 0), (5, 6)], constant_values=7))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"indices": [1, 2, 60]}, ValueError, r"indices\[2\] \(bag 1, position 1\) is 60"),
        ({"indices": np.uint64([2**63] * 3)}, ValueError, "does not fit int64"),
        ({"indices": [1.0, 2, 3]}, TypeError, "indices holds float64"),
        ({"indices": None}, TypeError, "indices holds object"),
        ({"indices": [[1, 2, 3]]}, ValueError, "both must be 1-D"),
        ({"offsets": [0, 2, 1]}, ValueError, "offsets cannot decrease"),
        ({"offsets": None}, ValueError, "it must be 2-D"),
        ({"offsets": [], "include_last_offset": True}, ValueError, "offsets is empty"),
        ({"lengths": [3]}, ValueError, "not both"),
        ({"weights": [1, 2]}, ValueError, "2 weights for 3 indices"),
        ({"weights": [1j, 2, 3]}, TypeError, "weights holds complex128"),
        ({"positional": True}, ValueError, "positional needs weights"),
        ({"mode": "min"}, ValueError, "mode is 'min'"),
        ({"mode": 0}, ValueError, "mode is 0"),
        ({"out": np.zeros((2, DIM))}, TypeError, "out holds float64"),
        ({"out": np.zeros((3, DIM), "f4")}, ValueError, r"the result has \(2, 19\)"),
        ({"out": np.broadcast_to(np.float32(0), (2, DIM))}, ValueError, "out is read-only"),
        ({"out": [[0.0] * DIM] * 2}, TypeError, "out is a list"),
    ],
)
def test_bad_lookups(table, arguments, error, message):
    with pytest.raises(error, match=message):
        table.lookup(**{"indices": [1, 2, 3], "offsets": [0, 1]} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [[0, 1], [2, np.nan]]}, "row 1, column 1 is NaN"),
        ({"weights": [1, 2]}, "rows by columns"),
        ({"weights": np.zeros((2, 0))}, "dim is 0"),
        ({"bits": 3}, "bits is 3"),
        ({"keep": [1]}, "keep has the shape"),
        ({"keep": [0, 2]}, r"keep\[1\] is 2"),
        ({"keep": [0, 1], "prune": 0.5}, "not both"),
        ({"prune": 70}, "fraction is 70"),
        ({"padding_index": 2}, "padding_index is 2"),
        ({"padding_index": -1}, "padding_index is -1"),
    ],
)
def test_bad_tables(arguments, message):
    with pytest.raises(ValueError, match=message):
        EmbeddingTable.quantize(**{"weights": np.eye(2)} | arguments)


def test_packed_rows_are_borrowed_and_kept_alive(table, indices):
    rows, mapping = table.rows.copy(), table.mapping.copy()
    borrower = EmbeddingTable.from_packed(rows, 4, DIM, mapping)
    assert np.shares_memory(borrower.rows, rows) and not borrower.rows.flags.writeable
    watcher = weakref.ref(rows)
    del rows, mapping
    gc.collect()
    assert watcher() is not None
    assert_array_equal(borrower.lookup(indices, OFFSETS), table.lookup(indices, OFFSETS))
    del borrower
    assert watcher() is None


def test_packed_rows_are_checked(table):
    assert EmbeddingTable.from_packed(table.rows, 4, DIM, mapping=[0]).mapping is None
    for dim, mapping, message in [
        (64, None, "need uint8 rows of 36 bytes"),
        (DIM, [0, ROWS], r"mapping\[1\] is 60"),
        (DIM, [0, 2**32], "does not fit int32"),
        (DIM, [[0, 1]], "must be 1-D"),
    ]:
        with pytest.raises(ValueError, match=message):
            EmbeddingTable.from_packed(table.rows, 4, dim, mapping)


def test_many_tables_in_one_call(table, indices, random, device):
    other = EmbeddingTable.quantize(random.standard_normal((ROWS, 5)), 8)
    tables = ridge.EmbeddingTables({"user": table.to(device), "item": other.to(device)})
    scales, features = random.standard_normal(51), ["item", "user", "item"]
    parts = [
        tables[name].lookup(indices, OFFSETS, scales)[2 * i : 2 * i + 2] for i, name in enumerate(features)
    ]
    for bags in [{"lengths": LENGTHS}, {"lengths": LENGTHS.reshape(3, 2)}, {"offsets": [*OFFSETS, 51]}]:
        assert_array_equal(
            tables.lookup(indices, features=features, weights=scales, **bags), np.hstack(parts)
        )
    assert_array_equal(tables.lookup(indices, LENGTHS), tables.lookup(indices, LENGTHS, ["user", "item"]))
    with pytest.raises(KeyError, match="no table 'city'; there are user, item"):
        tables.lookup(indices, LENGTHS, ["city"])
    with pytest.raises(ValueError, match="6 bags cannot be shared equally among 4 features"):
        tables.lookup(indices, LENGTHS, ["user"] * 4)
    with pytest.raises(ValueError, match="at least one table"):
        tables.lookup([], [], [])


def test_a_variant_is_chosen_by_name(table, indices):
    assert_array_equal(table.lookup(indices, OFFSETS, variant="portable"), table.lookup(indices, OFFSETS))
    with pytest.raises(RuntimeError, match="no variant 'mmx'"):
        ridge.EmbeddingTables({"user": table}).lookup(indices, LENGTHS, variant="mmx")


def test_mapped_files_outlive_their_readers(table, weights, indices):
    ridge.save_tables(Path("t"), {"b": table, "a": EmbeddingTable.quantize(weights, 16, padding_index=3)})
    tables = ridge.load_tables("t", mmap=True)
    assert list(tables) == ["b", "a"] and (tables["a"].bits, tables["a"].padding_index) == (16, 3)
    assert os.path.realpath("t") in Path("/proc/self/maps").read_text()
    ridge.save_tables("t", tables)
    assert_array_equal(tables["b"].lookup(indices, OFFSETS), table.lookup(indices, OFFSETS))
    rows = ridge.load_tables("t", mmap=True)["b"].rows
    del tables
    gc.collect()
    assert_array_equal(rows, table.rows)
    del rows
    assert os.path.realpath("t") not in Path("/proc/self/maps").read_text()


def test_files_are_the_commands(weights, command):
    np.save("w.npy", weights)
    command("quantize", "w.npy", "--bits", 2, "--prune", 0.5, "-o", "theirs")
    EmbeddingTable.quantize(weights, 2, prune=0.5).save("ours")
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


def test_bad_files(table):
    with pytest.raises(FileNotFoundError, match="missing"):
        ridge.load_tables("missing")
    with pytest.raises(FileNotFoundError, match="cannot write missing/t"):
        table.save("missing/t")
    table.save("t")
    Path("t").write_bytes(Path("t").read_bytes()[:-1])
    with pytest.raises(ValueError, match="truncated"):
        ridge.load_tables("t")


def test_copies_and_pickles(table, indices):
    tables = ridge.EmbeddingTables({"user": table})
    for clone in [copy.deepcopy(tables), pickle.loads(pickle.dumps(tables))]:
        assert_array_equal(clone.lookup(indices, LENGTHS), table.lookup(indices, OFFSETS))
