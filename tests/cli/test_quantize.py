"""`ridge quantize`: the tables that it chooses, the bytes that it writes, and what it refuses."""

import os
import resource
import signal
import subprocess
import unittest
from pathlib import Path

import numpy as np
import tables
from numpy.testing import assert_allclose, assert_array_equal
from support import OLD, CommandTest, wait_for_output

OUT = ["-o", "t.safetensors"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def keep_by_norm(weights, fraction):
    keep = np.ones(len(weights), bool)
    norms = np.linalg.norm(weights.astype(np.float64), axis=1).astype(np.float32)
    keep[np.argsort(norms, kind="stable")[: round(fraction * len(weights))]] = False
    return keep


def save_hollow(path, rows, dim):
    """Zeros that take no room on the disk."""
    np.lib.format.open_memmap(path, "w+", np.float32, (rows, dim))


class Quantize(CommandTest):
    def assert_table(self, name, weights, bits, keep=None):
        tensors, metadata = tables.load_tensors("t.safetensors")
        self.assertEqual(metadata["format_version"], "1")
        self.assertEqual(
            (metadata[f"{name}.bits"], metadata[f"{name}.dim"]), (str(bits), str(weights.shape[1]))
        )
        assert_array_equal(
            tensors[f"{name}.rows"], tables.quantize(weights if keep is None else weights[keep], bits)
        )
        if keep is None:
            self.assertNotIn(f"{name}.mapping", tensors)
        else:
            assert_array_equal(tensors[f"{name}.mapping"], tables.mapping_for(keep), strict=True)

    def test_every_width(self):
        for bits, dim in [(2, 1), (2, 67), (4, 5), (4, 64), (8, 3), (8, 5000)]:
            weights = normal(70, dim)
            np.save("w.npy", weights)
            for device in ["cpu", "reference"]:
                self.ridge("quantize", "w.npy", "--bits", bits, "--device", device, *OUT)
                self.assert_table("weight", weights, bits)

    def test_a_table_of_several_slices_on_any_number_of_threads(self):
        weights = normal(70_000, 129).astype(np.float16)
        np.save("w.npy", weights)
        results = set()
        for threads in [1, 3]:
            done = self.ridge("quantize", "w.npy", "--bits", 2, "--prune", 0.9, "--threads", threads, *OUT)
            results.add((done.stdout, Path("t.safetensors").read_bytes()))
        self.assertEqual(len(results), 1)
        self.assert_table("weight", weights, 2, keep_by_norm(weights, 0.9))

    def test_the_summary(self):
        weights = normal(3001, 21)
        keep = keep_by_norm(weights, 0.7)
        np.save("w.npy", weights)
        for bits in [2, 4, 8]:
            line = self.ridge("quantize", "w.npy", "--bits", bits, "--prune", 0.7, *OUT).stdout.splitlines()[
                -1
            ]
            rows = tables.quantize(weights[keep], bits)
            sizes = [bits, 21, 3001, 900, weights.nbytes, rows.nbytes + 4 * 3001]
            self.assertEqual(line.split()[:7], ["weight", *map(str, sizes)])
            errors = [weights[keep] - tables.dequantize(rows, bits, 21), weights[~keep]]
            figures = [
                figure for error in errors for figure in (np.sqrt(np.mean(error**2)), abs(error).max())
            ]
            assert_allclose([float(word) for word in line.split()[7:]], figures, rtol=1e-3)

    def test_masks_of_any_type(self):
        weights, keep = normal(500, 12), normal(500) > 0.3
        np.save("w.npy", weights)
        for dtype in ["?", "u1", ">i4", "i8", "f4"]:
            np.save("keep.npy", keep.astype(dtype))
            self.ridge("quantize", "w.npy", "--bits", 4, "--keep", "keep.npy", *OUT)
            self.assert_table("weight", weights, 4, keep)

    def test_everything_pruned_nothing_pruned_and_no_rows(self):
        weights = normal(9, 4)
        np.save("w.npy", weights)
        self.ridge("quantize", "w.npy", "--bits", 4, "--prune", 1, *OUT)
        self.assert_table("weight", weights, 4, np.zeros(9, bool))
        self.ridge("quantize", "w.npy", "--bits", 4, "--prune", 0.01, *OUT)
        self.assert_table("weight", weights, 4)
        np.save("w.npy", weights[:0])
        self.ridge("quantize", "w.npy", "--bits", 4, "--prune", 0.5, *OUT)
        self.assert_table("weight", weights[:0], 4)

    def save_checkpoint(self):
        self.user, self.item = normal(50, 16, seed=1), normal(31, 7, seed=2).astype(np.float16)
        upper_halves = (normal(20, 9, seed=3).view(np.uint32) >> 16).astype(np.uint16)
        self.city = (upper_halves.astype(np.uint32) << 16).view(np.float32)
        tensors = {
            "odd": np.zeros(3, np.uint8),  # Leaves the rest unaligned.
            "sparse.user.weight": self.user,
            "sparse.item.weight": self.item,
            "sparse.city.weight": ("BF16", upper_halves),
            "sparse.positions": np.zeros((4, 4), np.int64),
            "dense.weight": normal(8, 8),
            "dense.bias": normal(8),
            "dense.small": ("F8_E4M3", np.zeros((4, 4), np.uint8)),
            "step": np.array(7),
            "empty": normal(0),
        }
        tables.save_tensors("model.safetensors", tensors, {"format": "pt"}, pad_to=1)

    def test_a_checkpoint(self):
        self.save_checkpoint()
        rules = ["--table", "sparse.*", "--table", "*user*:bits=2,prune=0.5", "--table", "*item*:bits=8"]
        self.ridge("quantize", "model.safetensors", "--bits", 4, *rules, *OUT)
        self.assertEqual(len(tables.load_tensors("t.safetensors")[0]), 4)
        self.assert_table("sparse.user.weight", self.user, 2, keep_by_norm(self.user, 0.5))
        self.assert_table("sparse.item.weight", self.item, 8)
        self.assert_table("sparse.city.weight", self.city, 4)

    def test_masks_go_by_name(self):
        self.save_checkpoint()
        keep = normal(50) > 0
        tables.save_tensors("masks.safetensors", {"sparse.user.weight": keep})
        command = ["quantize", "model.safetensors", "--bits", 4, "--keep", "masks.safetensors", *OUT]
        self.refuses(*command, "--table", "sparse.*", saying="has no mask called 'sparse.city.weight'")
        self.ridge(*command, "--table", "*user*", "--table", "*city*:prune=0")
        self.assert_table("sparse.user.weight", self.user, 4, keep)
        self.assert_table("sparse.city.weight", self.city, 4)

    def test_choosing_tables(self):
        self.save_checkpoint()
        command = ["quantize", "model.safetensors", *OUT]
        listing = self.ridge(*command, "--bits", 4, status=2).stderr
        self.assertRegex(listing, r"sparse.city.weight +\(20, 9\) +bfloat16")
        self.assertIn("there are 5 2-D tensors; choose with --table", listing)
        self.refuses(*command, "--bits", 4, "--table", "users", saying="--table users matches no")
        self.refuses(*command, "--table", "dense.*", saying="--bits is missing for table 'dense.small'")
        self.refuses(*command, "--table", "*:bits=3", saying="bits is '3'")
        self.refuses(*command, "--table", "*:bit=2", saying="'bit'; it must be one of bits,prune")
        self.refuses(*command, "--table", "*:prune=70", saying="prune is '70'")

    def test_several_files_and_awkward_names(self):
        names = ["a[0]", "scope/emb:0", 'Größe "x"', "\x1b[31m"]
        tables.save_tensors("shard.safetensors", {name: normal(3, 4) for name in names})
        np.save("items.npy", normal(5, 6))
        rules = [f"--table={name}" for name in [*names, "items"]]
        done = self.ridge("quantize", "shard.safetensors", "items.npy", "--bits", 8, *rules, *OUT)
        self.assertNotIn("\x1b", done.stdout)
        self.assert_table("items", normal(5, 6), 8)
        for name in names:
            self.assert_table(name, normal(3, 4), 8)
        twice = ["quantize", "items.npy", "items.npy", "--bits", 8, "--table", "*", *OUT]
        self.refuses(*twice, saying="two files have a table called 'items'")

    def test_weights_that_cannot_be_stored(self):
        keep = np.arange(9000) % 3 > 0
        np.save("keep.npy", keep)
        for row, value, saying in [
            (8000, np.nan, "w.npy: table 'weight': row 8000, column 5 is NaN"),
            (8001, np.nan, "row 8001, column 5 is NaN"),
            (4, -np.inf, "row 4, column 5 is infinite"),
            (4, 1e300, "row 4, column 5 is infinite in float32"),
            (7001, -1e5, "row 7001 spans -100000 to"),
        ]:
            weights = normal(9000, 20).astype(np.float64)
            weights[[row, -1], 5] = value
            np.save("w.npy", weights)
            for pruning in [[], ["--prune", 0.5], ["--keep", "keep.npy"]]:
                self.refuses("quantize", "w.npy", "--bits", 4, *pruning, *OUT, saying=saying)

    def test_arrays_that_are_not_weights_or_masks(self):
        command = ["quantize", "w.npy", "--bits", 4, *OUT]
        for array in [normal(4), normal(2, 3, 4), np.zeros((2, 2), int), np.zeros((2, 2), complex)]:
            np.save("w.npy", array)
            self.refuses(*command, saying=f"of shape {array.shape}; weights are floats")
        np.save("w.npy", normal(4, 0))
        self.refuses(*command, saying="dim is 0")
        np.save("w.npy", normal(4, 2))
        np.save("keep.npy", [1, 0, 1])
        self.refuses(
            *command, "--keep", "keep.npy", saying="4 rows, but its mask in keep.npy has the shape (3,)"
        )
        np.save("keep.npy", [0, 1, 2, 3])
        self.refuses(*command, "--keep", "keep.npy", saying="keep.npy: position 2 holds 2")
        self.refuses(*command, "--keep", "keep.npy", "--prune", 0.5, saying="not both")

    def test_a_large_table_is_streamed(self):
        save_hollow("w.npy", 1 << 19, 256)
        command = [self.program, "quantize", "w.npy", "--bits", "8", "--prune", "0.1", "-o", os.devnull]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        self.assertEqual(status, 0)
        # The child starts with its parent's peak. The table is 512 MB, and the result 120.
        own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        self.assertLessEqual(usage.ru_maxrss, max(own_peak, 100_000))

    def test_float8_is_read(self):
        codes = np.arange(256, dtype=np.uint8).reshape(32, 8)
        codes[(codes & 0x7F) >= 0x7C] = 0  # Not finite in one type or the other.
        sign, rest = 1 - 2.0 * (codes >> 7), (codes & 0x7F).astype(int)
        e4m3 = sign * np.where(rest < 8, rest * 2.0**-9, (8 + rest % 8) * 2.0 ** (rest // 8 - 10))
        e5m2 = (codes.astype(np.uint16) << 8).view(np.float16)
        for kind, values in [("F8_E4M3", e4m3), ("F8_E5M2", e5m2)]:
            tables.save_tensors("model.safetensors", {"emb": (kind, codes), "bias": normal(32)})
            self.ridge("quantize", "model.safetensors", "--bits", 8, *OUT)
            self.assert_table("emb", values.astype(np.float32), 8)

    def test_scales_are_not_taken_for_the_table(self):
        command = ["quantize", "model.safetensors", "--bits", 8, *OUT]
        for kind, words in [
            ("F8_E4M3", "there are 2 2-D"),
            ("F8_E8M0", "'emb' holds"),
            ("I8", "'emb' holds"),
        ]:
            codes = (kind, np.ones((32, 8), np.uint8))
            tables.save_tensors("model.safetensors", {"emb": codes, "scale": normal(32, 1)})
            self.refuses(*command, saying=words)
        self.refuses(*command, "--table", "*", saying="'emb' holds int8")
        self.ridge(*command, "--table", "scale")
        for kind in ("U8", "F8_E4M3"):
            codes = (kind, np.ones((4, 2, 8), np.uint8))
            tables.save_tensors("model.safetensors", {"blocks": codes, "scales": normal(40, 20)})
            self.refuses(*command, saying="'blocks' holds")
        ids = np.arange(512).reshape(1, -1)
        tables.save_tensors("model.safetensors", {"emb": normal(4, 8), "position_ids": ids})
        self.ridge(*command)

    def test_a_scale_is_not_dropped(self):
        command = ["quantize", "model.safetensors", "--bits", 8, *OUT]
        codes = ("F8_E4M3", np.ones((32, 8), np.uint8))
        tables.save_tensors("model.safetensors", {"emb.weight": codes, "emb.weight_scale": normal(1)})
        self.refuses(*command, "--table", "emb.weight", saying="'emb.weight_scale' is its scale")
        tables.save_tensors("model.safetensors", {"emb": codes, "scale": normal(32)})
        self.refuses(*command, saying="'scale' may be its scale")
        self.ridge(*command, "--table", "emb")

    def test_only_a_table_file_is_replaced(self):
        for name, metadata in [
            ("1.safetensors", None),
            ("2.safetensors", {"format_version": "1", "by": "x"}),
        ]:
            tables.save_tensors(name, {"w": normal(5, 8)}, metadata)
        np.save("3.npy", normal(5, 8))
        for output, weights in [
            ("1.safetensors", "3.npy"),
            ("2.safetensors", "3.npy"),
            ("3.npy", "1.safetensors"),
        ]:
            before = Path(output).read_bytes()
            self.refuses(
                "quantize", "-b", 4, "-o", output, weights, saying=f"-o {output} is not a table file"
            )
            self.assertEqual(Path(output).read_bytes(), before)

    def test_an_input_that_changes_meanwhile_is_named(self):
        for change, words in [
            (lambda: os.truncate("w.npy", 4096), "was truncated"),
            (lambda: os.utime("w.npy", (1, 1)), "changed"),
        ]:
            save_hollow("w.npy", 1 << 17, 1024)
            Path("t.safetensors").write_bytes(OLD)
            command = [self.program, "quantize", "w.npy", "--bits", "2", "--prune", "0.5", *OUT]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
                wait_for_output(child)
                change()
                self.assertIn(f"w.npy {words} while it was read", child.stderr.read())
            self.assertEqual(child.returncode, 2)
            self.assert_old_file_is_whole()

    def assert_old_file_is_whole(self):
        self.assertEqual(sorted(os.listdir()), ["t.safetensors", "w.npy"])
        self.assertEqual(Path("t.safetensors").read_bytes(), OLD)

    def test_a_full_disk_leaves_the_old_file(self):
        np.save("w.npy", normal(1000, 64))
        Path("t.safetensors").write_bytes(OLD)

        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        done = self.ridge("quantize", "w.npy", "--bits", 4, *OUT, status=2, preexec_fn=limit_file_size)
        self.assertIn("cannot write t.safetensors: File too large", done.stderr)
        self.assert_old_file_is_whole()
        self.refuses("quantize", "w.npy", "--bits", 4, "-o", "/dev/full", saying="No space left on device")

    def test_an_interrupt_leaves_the_old_file(self):
        save_hollow("w.npy", 1 << 23, 1024)
        Path("t.safetensors").write_bytes(OLD)
        for number, pruning in [(signal.SIGINT, []), (signal.SIGTERM, ["--prune", "0.5"])]:
            with subprocess.Popen(
                [self.program, "quantize", "w.npy", "--bits", "2", *pruning, *OUT]
            ) as child:
                wait_for_output(child)
                child.send_signal(number)
            self.assertEqual(child.returncode, 130)
            self.assert_old_file_is_whole()


if __name__ == "__main__":
    unittest.main()
