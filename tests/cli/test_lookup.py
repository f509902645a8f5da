"""`ridge lookup`, against lookups done with numpy."""

import unittest
from pathlib import Path

import numpy as np
import tables
from numpy.testing import assert_allclose, assert_array_equal
from support import CommandTest

ROWS = 100


class Lookup(CommandTest):
    """The table file is made here, so these tests also hold the command to the documented format."""

    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(1)
        self.tensors, self.metadata, self.values = {}, {"format_version": "1"}, {}
        self.add_table("user", 4, 19, pruned=True)
        self.lengths = np.array([3, 0, 40, 1, 7, 0])
        self.offsets = np.cumsum(self.lengths) - self.lengths
        self.indices = self.random.integers(ROWS, size=self.lengths.sum())

    def add_table(self, name, bits, dim, pruned):
        keep = self.random.random(ROWS) < (0.5 if pruned else 2)
        rows = tables.quantize(self.random.standard_normal((ROWS, dim)), bits)
        self.values[name] = tables.dequantize(rows, bits, dim) * keep[:, None]
        self.tensors[f"{name}.rows"] = rows[keep]
        if pruned:
            self.tensors[f"{name}.mapping"] = tables.mapping_for(keep)
        self.metadata |= {f"{name}.bits": str(bits), f"{name}.dim": str(dim)}

    def command(self, *flags, **arrays):
        tables.save_tensors("t.safetensors", self.tensors, self.metadata)
        command = ["lookup", "t.safetensors", *flags, "-o", "out.npy"]
        for name, array in ({"indices": self.indices} | arrays).items():
            np.save(f"{name}.npy", array)
            command += [f"--{name}", f"{name}.npy"]
        return command

    def look_up(self, *flags, **arrays):
        self.assertEqual(self.ridge(*self.command(*flags, **arrays)).stdout, "")
        result = np.load("out.npy")
        self.assertEqual(result.dtype, np.float32)
        return result

    def assert_close(self, actual, expected):
        self.assertEqual(actual.shape, expected.shape)
        assert_allclose(actual, expected, rtol=0, atol=3e-5)

    def test_the_three_forms_of_bags(self):
        expected = self.look_up(offsets=self.offsets)
        self.assert_close(expected, tables.pool(self.values["user"], self.indices, self.lengths))
        assert_array_equal(self.look_up("--device", "reference", lengths=self.lengths), expected)
        assert_array_equal(self.look_up("--include-last-offset", offsets=[*self.offsets, 51]), expected)

    def test_a_variant_is_chosen_by_name(self):
        expected = self.look_up(offsets=self.offsets)
        assert_array_equal(self.look_up("--variant", "portable", offsets=self.offsets), expected)
        self.refuses(*self.command("--variant", "mmx", offsets=self.offsets), saying="no variant 'mmx'")

    def test_each_row_of_a_matrix_is_a_bag(self):
        matrix = np.asfortranarray(self.indices.reshape(17, 3))
        self.assert_close(
            self.look_up(indices=matrix), tables.pool(self.values["user"], self.indices, [3] * 17)
        )

    def test_means_weights_and_padding(self):
        values, weights = self.values["user"], self.random.standard_normal(51)
        mean = self.look_up("--mode", "mean", lengths=self.lengths)
        self.assert_close(mean, tables.pool(values, self.indices, self.lengths, mode="mean"))
        weighted = self.look_up(lengths=self.lengths, weights=weights)
        self.assert_close(weighted, tables.pool(values, self.indices, self.lengths, weights))
        positions = np.concatenate([np.arange(length) for length in self.lengths])
        positional = self.look_up("--positional", lengths=self.lengths, weights=weights[:40])
        self.assert_close(positional, tables.pool(values, self.indices, self.lengths, weights[positions]))
        padded = self.look_up("--mode=mean", "--padding-index=9", indices=[[1, 9, 2, 3], [9, 9, 9, 9]])
        self.assert_close(padded, tables.pool(values, [1, 2, 3], [3, 0], mode="mean"))

    def test_several_tables(self):
        self.add_table("item", 8, 5, pruned=False)
        self.add_table("city", 2, 33, pruned=True)
        self.refuses(*self.command(lengths=self.lengths), saying="choose with --table: city, item, user")
        self.refuses(
            *self.command("--table=usr", lengths=self.lengths), saying="no table 'usr'; it has city,"
        )
        self.refuses(
            *self.command("-Tuser", "-Titem", lengths=[51]), saying="1 bags cannot be shared equally"
        )
        names = ["item", "city", "item"]
        parts = [tables.pool(self.values[name], self.indices, self.lengths) for name in names]
        result = self.look_up(*[f"--table={name}" for name in names], lengths=self.lengths)
        self.assert_close(result, np.hstack([part[2 * i : 2 * i + 2] for i, part in enumerate(parts)]))

    def test_integers_of_any_type(self):
        expected = self.look_up(offsets=self.offsets)
        for dtype in ["i1", "u1", "<i2", ">u2", "<i4", ">i4", "<u4", ">i8", "<u8"]:
            result = self.look_up(indices=self.indices.astype(dtype), offsets=self.offsets.astype(dtype))
            assert_array_equal(result, expected)

    def test_weights_of_any_type(self):
        weights = self.random.integers(-3, 4, 51)
        expected = self.look_up(offsets=self.offsets, weights=weights.astype(np.float32))
        for dtype in ["f2", ">f2", ">f4", "f8", ">f8", "i8"]:
            assert_array_equal(self.look_up(offsets=self.offsets, weights=weights.astype(dtype)), expected)

    def test_nothing_to_add(self):
        self.assertEqual(self.look_up(indices=[], offsets=[]).shape, (0, 19))
        self.assertEqual(self.look_up("--include-last-offset", indices=[], offsets=[0]).shape, (0, 19))
        self.assert_close(self.look_up(indices=[], offsets=[0, 0], weights=[]), np.zeros((2, 19)))
        self.tensors = {
            "user.rows": self.tensors["user.rows"][:0],
            "user.mapping": np.full(ROWS, -1, np.int32),
        }
        self.assert_close(self.look_up("--mode=mean", offsets=self.offsets), np.zeros((6, 19)))

    def test_bad_bags_are_named_and_leave_the_old_output(self):
        Path("out.npy").write_text("old")
        for flags, arrays, saying in [
            ([], {"indices": [1, 2, 100], "offsets": [0, 1]}, "indices[2] (bag 1, position 1) is 100"),
            ([], {"indices": np.int8([[1], [-1]])}, "indices.npy: indices[1] (bag 1, position 0) is -1"),
            ([], {"indices": np.uint64([[2**63]])}, "indices.npy: position 0 holds 9223372036854775808"),
            ([], {"indices": [1.0], "offsets": [0]}, "indices.npy holds float64"),
            ([], {"indices": [True], "offsets": [0]}, "indices.npy holds bool"),
            ([], {}, "--offsets or --lengths must cut it into bags"),
            ([], {"offsets": [1]}, "offsets.npy: offsets[0] is 1"),
            ([], {"offsets": [0, 5, 4]}, "offsets[2] is 4"),
            ([], {"offsets": [0, 52]}, "is 52, but there are 51 indices"),
            ([], {"offsets": []}, "51 indices, but no bags"),
            ([], {"offsets": [[0]]}, "offsets.npy holds int64 of shape (1, 1)"),
            ([], {"lengths": [50]}, "lengths[0] is 50"),
            ([], {"lengths": [51], "offsets": [0]}, "not both"),
            ([], {"lengths": [51], "weights": [1.0]}, "weights.npy has 1 weights for 51 indices"),
            ([], {"lengths": [51], "weights": np.ones(51, complex)}, "weights.npy: it holds <c16"),
            (["--positional"], {"lengths": [51], "weights": [1.0]}, "only 1 positional weights"),
            (["--include-last-offset"], {"offsets": [0, 50]}, "is 50, but there are 51 indices"),
            (["--include-last-offset"], {"offsets": []}, "offsets.npy is empty"),
            (["--padding-index=100"], {"offsets": [0]}, "padding_index is 100"),
            (["--mode=min"], {"offsets": [0]}, "--mode is 'min'"),
        ]:
            with self.subTest(saying):
                self.refuses(*self.command(*flags, **arrays), saying=saying)
                self.assertEqual(Path("out.npy").read_text(), "old")

    def test_mismatched_table_files(self):
        tensors, metadata = self.tensors, self.metadata
        rows = tensors["user.rows"]
        for more_tensors, more_metadata, saying in [
            ({"user.mapping": np.int32([0, 1000])}, {}, "table 'user': mapping[1] is 1000"),
            ({"user.mapping": np.int32([-2])}, {}, "mapping[0] is -2"),
            ({"user.mapping": np.int64([2**32])}, {}, "does not fit int32"),
            ({"user.mapping": np.float32([0])}, {}, "its mapping: it holds float32"),
            ({"user.mapping": np.int32([[0]])}, {}, "its mapping has the shape (1, 1)"),
            ({"user.rows": rows[:, 1:]}, {}, "need uint8 rows of 14 bytes"),
            ({"item.rows": rows}, {}, "the metadata lacks 'item.bits'"),
            ({}, {"user.bits": "8"}, "need uint8 rows of 27 bytes"),
            ({}, {"user.bits": "3"}, "bits is 3"),
            ({}, {"user.dim": "wide"}, "user.dim is 'wide'"),
            ({}, {"format_version": "2"}, "a newer Ridge may open it"),
        ]:
            with self.subTest(saying):
                self.tensors, self.metadata = tensors | more_tensors, metadata | more_metadata
                self.refuses(*self.command(offsets=[0]), saying=saying)
        self.metadata = None
        self.refuses(*self.command(offsets=[0]), saying="t.safetensors: it is not a table file")


if __name__ == "__main__":
    unittest.main()
