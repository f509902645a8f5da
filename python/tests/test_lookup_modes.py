"""Lookups beyond sums and means of known ids: other modes and types, unknown ids, updates and TBE rows."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridge

quantize, from_packed = ridge.EmbeddingTable.quantize, ridge.EmbeddingTable.from_packed


def tbe_rows(table, alignment=1):
    trailer = 8 if table.bits == 8 else 4
    affine = table.rows[:, -trailer:].copy().view("<f4" if table.bits == 8 else "<f2").astype("<f2")
    rows = np.hstack([affine.view(np.uint8), table.rows[:, :-trailer]])
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % alignment)], constant_values=255)


@pytest.mark.parametrize("bits", [2, 4, 8, 16, 32])
def test_no_pooling_and_maxima(random, device, bits):
    table = quantize(random.standard_normal((50, 19)) - 2, bits, prune=0.2).to(device)
    values, ids = table.dequantize(), random.integers(50, size=(2, 3, 4))
    assert_array_equal(table.lookup(ids, mode="none"), values[ids], strict=True)
    assert_array_equal(table.lookup(7, mode="none"), values[7], strict=True)
    assert_array_equal(table.lookup(ids.ravel(), [0, 5], mode="none"), values[ids.ravel()])
    assert_array_equal(table.lookup(ids[0], mode="max"), values[ids[0]].max(1), strict=True)
    assert_array_equal(table.lookup([], [0], mode="max"), np.zeros((1, 19)))
    assert table.lookup([], mode="none").shape == (0, 19)
    with pytest.raises(ValueError, match="a maximum takes no weights"):
        table.lookup(ids[0], weights=np.ones(12), mode="max")
    with pytest.raises(ValueError, match=r"indices\[1\] is 50, but the table has 50 rows"):
        table.lookup([0, 50], mode="none")


def test_float16_is_rounded_once_at_the_end(random, device):
    table = quantize(random.standard_normal((50, 19)), 8).to(device)
    ids = random.integers(50, size=(3, 700))
    expected = table.lookup(ids).astype(np.float16)
    for dtype in ("float16", np.float16):
        assert_array_equal(table.lookup(ids, dtype=dtype), expected, strict=True)
    assert_array_equal(table.lookup(ids, out=np.empty((19, 3), np.float16).T), expected, strict=True)
    with pytest.raises(ValueError, match="dtype is int32"):
        table.lookup(ids, dtype=np.int32)


def test_features_with_modes_and_batch_sizes_of_their_own(random, device):
    a, b = (quantize(random.standard_normal((9, dim))).to(device) for dim in (3, 5))
    tables = ridge.EmbeddingTables({"a": a, "b": b})
    ids, lengths = random.integers(9, size=10), [1, 2, 3, 4]
    side_by_side = [a.lookup(ids[:3], [0, 1], mode="mean"), b.lookup(ids[3:], [0, 3], mode="max")]
    assert_array_equal(tables.lookup(ids, lengths, mode=["mean", "max"]), np.hstack(side_by_side))
    for bags in ({"lengths": lengths}, {"offsets": [0, 1, 3, 6, 10]}):
        rows, sums = tables.lookup(ids, mode=["none", "sum"], batch_sizes=[3, 1], dtype="float16", **bags)
        assert_array_equal(rows, a.dequantize()[ids[:6]].astype(np.float16), strict=True)
        assert_array_equal(sums, b.lookup(ids[6:], [0], dtype="float16"), strict=True)
    assert_array_equal(tables.lookup(ids, lengths, ["a", "a"], mode="none"), a.dequantize()[ids])
    for arguments, message in [
        ({"mode": "none"}, "table 'b' has dimension 5"),
        ({"mode": ["sum"]}, "1 modes for 2 features"),
        ({"batch_sizes": [1, 1]}, "4 bags, and the batch sizes add up to 2"),
        ({"lengths": [1, 2, -3, 10], "mode": ["sum", "none"]}, r"table 'b': lengths\[2\] is -3"),
        ({"values": [*ids[:9], 9]}, r"indices\[9\] \(table 'b', bag 1, position 3\) is 9"),
    ]:
        with pytest.raises(ValueError, match=message):
            tables.lookup(**{"values": ids, "lengths": lengths, **arguments})


def test_unknown_ids_are_skipped_or_replaced_and_counted(device):
    weights, ids = [[1], [3], [8]], [[0, 7, 1], [-1, 2**40, 3]]
    skipping, replacing = (quantize(weights, 32, unknown=policy).to(device) for policy in ("skip", 2))
    assert skipping.lookup(ids, mode="mean").tolist() == [[2], [0]]
    assert replacing.lookup(ids, mode="mean").tolist() == [[4], [8]]
    replacing.update([0], [[5]])
    assert replacing.lookup([9, 0], mode="none").tolist() == [[8], [5]]
    assert (skipping.unknown_count, replacing.unknown_count) == (4, 5)
    ridge.save_tables("t.safetensors", {"a": skipping, "b": replacing, "c": quantize(weights, 32)})
    assert [table.unknown for table in ridge.load_tables("t.safetensors").values()] == ["skip", 2, "error"]
    assert ridge.load_tables("t.safetensors", unknown=0)["c"].lookup([[5]]).tolist() == [[1]]
    for policy in (3, -1, "ignore", True, 1.0):
        with pytest.raises(ValueError, match="unknown"):
            quantize(weights, 32, unknown=policy)


@pytest.mark.parametrize("bits", [2, 4, 8, 16, 32])
def test_an_update_gives_the_table_that_quantizing_would(random, device, bits):
    weights = random.standard_normal((20, 7))
    table = quantize(weights, bits, keep=np.arange(20) != 4).to(device)
    tables = ridge.EmbeddingTables({"t": table})
    weights[[9, 2]] = fresh = random.standard_normal((2, 7))
    table.update([2, 9, 2], [weights[0], *fresh])
    with pytest.raises(ValueError, match="is 4, which is pruned"):
        table.update([0, 4], fresh)
    with pytest.raises(ValueError, match=r"weights must have \(1, 7\)"):
        table.update([0], fresh)
    expected = quantize(weights, bits, keep=np.arange(20) != 4)
    assert_array_equal(table.rows, expected.rows)
    assert_array_equal(tables.lookup(np.arange(20), mode="none"), expected.dequantize())


def test_an_update_changes_nothing_but_its_own_table():
    first = quantize(np.ones((2, 4)), 32)
    first.save("t.safetensors")
    rows = first.rows.copy()
    others = [
        first.to("cpu"),
        copy.copy(first),
        from_packed(rows, 32, 4),
        from_packed(rows, 32, 4, borrow=True),
    ]
    others.append(ridge.load_tables("t.safetensors", mmap=True)["weight"])
    for number, table in enumerate([first, *others]):
        table.update([1], np.full((1, 4), number))
    assert [table.dequantize()[1, 0] for table in (first, *others)] == list(range(6))
    assert (rows.view(np.float32) == 1).all()
    assert (ridge.load_tables("t.safetensors")["weight"].dequantize() == 1).all()


def test_the_documented_tbe_row():
    rows = np.frombuffer(bytes.fromhex("003c 00bc e4"), np.uint8).reshape(1, 5)
    assert from_packed(rows, 2, 4, layout="tbe").lookup([[0]]).tolist() == [[-1, 0, 1, 2]]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("alignment", [1, 16])
def test_tbe_rows(random, device, bits, alignment):
    plain = quantize(random.standard_normal((3000, 36)), bits)
    table = from_packed(tbe_rows(plain, alignment), bits, 36, layout="tbe").to(device)
    assert_allclose(table.dequantize(), plain.dequantize(), rtol=0, atol=0.01 * (bits == 8))
    table.update([5], np.arange(36)[None] % 2)
    assert_allclose(table.dequantize()[5], np.arange(36) % 2, atol=1e-3)
    table.save("t.safetensors")
    ids = random.integers(3000, size=(4, 30))
    for other in (ridge.load_tables("t.safetensors")["weight"], pickle.loads(pickle.dumps(table))):
        assert_array_equal(other.lookup(ids), table.lookup(ids))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_rows_in_the_other_layout_are_refused(random, bits):
    plain = quantize(random.standard_normal((3000, 64)), bits)
    with pytest.raises(ValueError, match="'tbe'"):
        from_packed(tbe_rows(plain), bits, 64)
    with pytest.raises(ValueError, match="may be in the layout 'pytorch'"):
        from_packed(plain.rows, bits, 64, layout="tbe")
