"""Files as users really save them, files that are wrong, and where results are written."""

import gzip
import os
import pickle
import struct
import unittest
import zipfile
from pathlib import Path

import numpy as np
import tables
from numpy.testing import assert_array_equal
from support import OLD, CommandTest

# Exact in every float type.
WEIGHTS = (np.random.default_rng(1).integers(-100, 100, (37, 21)) / 16).astype(np.float32)


def quantizing(path, output="t.safetensors"):
    return ["quantize", path, "--bits", "4", "-o", str(output)]


def write_npy(header, data=b""):
    Path("w.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)


class Reading(CommandTest):
    def assert_reads(self, path="w.npy", weights=WEIGHTS):
        self.ridge(*quantizing(path))
        assert_array_equal(
            tables.load_tensors("t.safetensors")[0]["weight.rows"], tables.quantize(weights, 4)
        )

    def test_any_float_type_in_either_order(self):
        for dtype in ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"]:
            for order in "CF":
                with self.subTest(dtype=dtype, order=order):
                    np.save("w.npy", WEIGHTS.astype(dtype, order=order))
                    self.assert_reads()

    def test_every_finite_float16(self):
        halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
        halves = halves[np.isfinite(halves)].reshape(-1, 1)
        for array in [halves, halves.astype(">f2")]:
            np.save("w.npy", array)
            self.ridge("quantize", "w.npy", "--bits", 8, "-o", "t.safetensors")
            biases = tables.load_tensors("t.safetensors")[0]["weight.rows"][:, -4:]
            self.assertEqual(biases.tobytes(), halves.astype(np.float32).tobytes())

    def test_format_versions(self):
        for version in [1, 2, 3]:
            with open("w.npy", "wb") as file:
                np.lib.format.write_array(file, WEIGHTS, (version, 0))
            self.assert_reads()

    def test_headers_by_other_writers(self):
        for header in [
            "{'descr': '<f4', 'fortran_order': False, 'shape': (37L, 21L), }\n",
            '{"shape":(37,21),"fortran_order":False,"descr":"<f4"}',
            "{'descr': '>f8', 'descr': '<f4', 'fortran_order': False, 'shape': (37, 21)}",
            "{'descr': '=f4', 'fortran_order': False, 'shape': ( 37 , 21 , )}  \n",
        ]:
            write_npy(header, WEIGHTS.tobytes())
            self.assert_reads()

    def test_the_content_decides_and_not_the_name(self):
        tables.save_tensors("weights.npy", {"weight": WEIGHTS.astype(np.float64)})
        self.assert_reads("weights.npy")
        np.save("w.npy", WEIGHTS)
        os.rename("w.npy", "my wéights.bin")
        os.symlink("my wéights.bin", "link")
        self.assert_reads("link")

    def test_a_file_cut_short_anywhere(self):
        np.save("whole.npy", WEIGHTS)
        tables.save_tensors("whole.safetensors", {"weight": WEIGHTS})
        for name in ["whole.npy", "whole.safetensors"]:
            content = Path(name).read_bytes()
            for size in [9, 11, 40, 127, 128, 1000, len(content) - 1]:
                Path("cut").write_bytes(content[:size])
                self.refuses(*quantizing("cut"), saying="truncated")
            for size in [0, 1, 7, 8]:
                Path("cut").write_bytes(content[:size])
                self.refuses(*quantizing("cut"), saying="quantize: cut")

    def test_other_formats_say_what_to_do(self):
        np.savez("w.npz", weight=WEIGHTS)
        self.refuses(*quantizing("w.npz"), saying="np.save('array.npy', np.load(path)[name])")
        Path("w.pkl").write_bytes(pickle.dumps(WEIGHTS))
        self.refuses(*quantizing("w.pkl"), saying="w.pkl: it is a Python pickle")
        with zipfile.ZipFile("model.pt", "w") as archive:
            archive.writestr("model/data.pkl", pickle.dumps({}))
        self.refuses(*quantizing("model.pt"), saying="safetensors.torch.save_file")
        np.save("w.npy", WEIGHTS.astype(object))
        self.refuses(*quantizing("w.npy"), saying="pickled Python objects")
        np.save("w.npy", np.zeros(3, [("id", "i4"), ("vector", "f4", 8)]))
        self.refuses(*quantizing("w.npy"), saying="structured array")
        Path("w.npy").write_text("version https://git-lfs.github.com/spec/v1\n")
        self.refuses(*quantizing("w.npy"), saying="git lfs pull")
        Path("w.npy.gz").write_bytes(gzip.compress(b"\x93NUMPY"))
        self.refuses(*quantizing("w.npy.gz"), saying="w.npy.gz: it is neither .npy nor safetensors")
        np.savetxt("w.csv", WEIGHTS)
        self.refuses(*quantizing("w.csv"), saying="w.csv: it is neither .npy nor safetensors")

    def test_paths_that_are_not_files(self):
        os.mkdir("folder")
        os.mkfifo("pipe")
        self.refuses(*quantizing("missing.npy"), saying="missing.npy: No such file")
        self.refuses(*quantizing("folder"), saying="folder is a directory")
        self.refuses(*quantizing("pipe"), saying="pipe is a pipe")

    def test_damaged_npy_headers(self):
        for fields, saying in [
            ("'shape': (2, -2)", "expected a size at byte"),
            ("'shape': (4294967296, 4294967296)", "no array of float32 can have the shape"),
            ("'shape': (99999999999999999999,)", "a size below 2^63"),
            ("'shape': (1,1,1,1,1,1,1,1,1)", "more than 8 dimensions"),
            ("'size': 4", "expected descr, fortran_order and shape"),
        ]:
            write_npy(f"{{'descr': '<f4', 'fortran_order': False, {fields}}}", bytes(64))
            self.refuses(*quantizing("w.npy"), saying=saying)

    def test_damaged_safetensors_headers(self):
        for fields, saying in [
            ({"shape": [2, 3]}, "tensor 'w': float32 of shape (2, 3) takes 24 bytes"),
            ({"shape": [-2, -2]}, "can have the shape (-2, -2)"),
            ({"shape": [2**40, 2**40]}, "can have the shape"),
            ({"dtype": "F4", "shape": [2**62]}, "cannot fit in the 16 bytes"),
            ({"shape": "2x2"}, "damaged"),
            ({"data_offsets": [16, 0]}, "damaged"),
            ({"data_offsets": [-16, 0]}, "damaged"),
            ({"data_offsets": [16]}, "damaged"),
            ({"dtype": None}, "damaged"),
        ]:
            entry = {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]} | fields
            tables.write_header("w.safetensors", {"w": entry}, bytes(16))
            self.refuses(*quantizing("w.safetensors"), saying=saying)

    def test_tensors_that_overlap(self):
        entry = {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}
        tables.write_header("w.safetensors", {"a": entry, "b": entry}, bytes(16))
        self.refuses(*quantizing("w.safetensors"), saying="tensor 'b': it and the tensors before it overlap")


class Writing(CommandTest):
    def setUp(self):
        super().setUp()
        np.save("w.npy", WEIGHTS)
        self.ridge(*quantizing("w.npy"), umask=0o027)
        self.expected = Path("t.safetensors").read_bytes()

    def test_permissions_follow_the_umask_or_the_old_file(self):
        self.assertEqual(os.stat("t.safetensors").st_mode & 0o777, 0o640)
        os.chmod("t.safetensors", 0o600)
        self.ridge(*quantizing("w.npy"))
        self.assertEqual(os.stat("t.safetensors").st_mode & 0o777, 0o600)

    def test_a_link_stays_a_link(self):
        Path("target").write_bytes(OLD)
        os.symlink("target", "link")
        self.ridge(*quantizing("w.npy", "link"))
        self.assertTrue(os.path.islink("link"))
        self.assertEqual(Path("target").read_bytes(), self.expected)

    def test_the_longest_name(self):
        self.ridge(*quantizing("w.npy", "x" * 255))
        self.assertEqual(Path("x" * 255).read_bytes(), self.expected)

    def test_places_that_cannot_be_written(self):
        self.refuses(*quantizing("w.npy", "missing/t"), saying="cannot write missing/t: No such file")
        self.refuses(*quantizing("w.npy", "missing/"), saying="cannot write missing/: No such file")
        self.refuses(*quantizing("w.npy", "x" * 256), saying="File name too long")
        self.refuses(*quantizing("w.npy", "."), saying="cannot write .: Is a directory")


if __name__ == "__main__":
    unittest.main()
