"""`ridge quantize` on sharded checkpoints and on TorchRec's, and the settings that it records."""

import json
import unittest
from pathlib import Path

import numpy as np
import tables
from numpy.testing import assert_allclose, assert_array_equal
from support import CommandTest

OUT = ["-o", "t.safetensors"]
USER = "sparse.embedding_bags.user.weight"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def tbe_parts(weights, bits):
    """Codes, and float16 scales and biases, as bytes."""
    rows, trailer = tables.quantize(weights, bits), 8 if bits == 8 else 4
    affine = rows[:, -trailer:].copy().view("<f4" if bits == 8 else "<f2").astype("<f2").view(np.uint8)
    return rows[:, :-trailer].copy(), affine[:, :2].copy(), affine[:, 2:].copy()


def tbe_rows(weights, bits, alignment=16):
    codes, scales, biases = tbe_parts(weights, bits)
    return np.pad(np.hstack([scales, biases, codes]), [(0, 0), (0, -(codes.shape[1] + 4) % alignment)])


def saved(name):
    tensors, metadata = tables.load_tensors("t.safetensors")
    return tables.dequantize(
        tensors[f"{name}.rows"], int(metadata[f"{name}.bits"]), int(metadata[f"{name}.dim"])
    )


def rounded(weights, bits):
    return tables.dequantize(tables.quantize(weights, bits), bits, weights.shape[1])


class Checkpoints(CommandTest):
    def refused(self, message, *arguments):
        self.assertIn(message, self.ridge("quantize", *arguments, *OUT, status=2).stderr)
        self.assertFalse(Path("t.safetensors").exists())

    def test_shards_by_their_index(self):
        Path("model").mkdir()
        a, b = normal(9, 8), normal(5, 6)
        tables.save_tensors("model/1.safetensors", {"a": a, "b": b * 0})
        tables.save_tensors("model/2.safetensors", {"b": b})
        index, places = (
            Path("model/model.safetensors.index.json"),
            {"b": "2.safetensors", "a": "1.safetensors"},
        )
        arguments = [index, "--bits", 4, "--table", "*"]
        for wrong, message in [
            ({**places, "c": "2.safetensors"}, "puts 'c' in model/2.safetensors, which has no such tensor"),
            ({"a": "3.safetensors"}, "model/3.safetensors"),
            ({"a": "../model/1.safetensors"}, "in the index's own folder"),
            ({}, "no weight_map"),
        ]:
            index.write_text(json.dumps({"weight_map": wrong}))
            self.assertIn(message, self.ridge("quantize", *arguments, *OUT, status=2).stderr)
        for start, newline in [("", "\n"), ("\ufeff\n", "\r\n")]:
            index.write_text(start + json.dumps({"weight_map": places}, indent=2), "utf-8", newline=newline)
            self.ridge("quantize", *arguments, *OUT)
            assert_array_equal(saved("a"), rounded(a, 4))
            assert_array_equal(saved("b"), rounded(b, 4))

    def test_torchrec_rows_stay_as_they_are(self):
        for bits, dim in [(2, 64), (4, 64), (4, 100), (8, 32), (8, 20)]:
            weights = normal(40, dim)
            codes, scales, biases = tbe_parts(weights, bits)
            for tensors in [
                {USER: tbe_rows(weights, bits)},
                {USER: tbe_rows(weights, bits, 1)},
                {USER: codes, f"{USER}_qscale": scales, f"{USER}_qbias": biases},
                {USER: codes, f"{USER}_qscale": scales.view("<f2"), f"{USER}_qbias": biases.view("<f2")},
            ]:
                tables.save_tensors("m.safetensors", tensors)
                self.ridge("quantize", "m.safetensors", "--bits", bits, *OUT)
                assert_allclose(saved(USER), rounded(weights, bits), rtol=0, atol=0.01 * (bits == 8))

    def test_torchrec_rows_can_be_narrowed_and_pruned(self):
        weights = normal(40, 64) * np.where(np.arange(40) % 2, 1, 0.01)[:, None]
        tables.save_tensors("m.safetensors", {"embeddings.item.weight": tbe_rows(weights, 8)})
        self.refused("seem to have 8 bits, not 4", "m.safetensors", "--bits", 4)
        for settings, error in [("from=8", 0.03), ("from=8,bits=4", 0.3)]:
            self.ridge("quantize", "m.safetensors", "--prune", 0.5, "--table", f"*:{settings}", *OUT)
            assert_allclose(saved("embeddings.item.weight"), weights[1::2], atol=error)

    def test_what_a_checkpoint_leaves_open_is_asked_for(self):
        weights = normal(40, 24)
        tables.save_tensors(
            "m.safetensors", {USER: tbe_parts(weights, 4)[0], f"{USER}_qscale": np.ones(40, "<f2")}
        )
        self.refused("needs both", "m.safetensors", "--bits", 4)
        tables.save_tensors("m.safetensors", {USER: tbe_rows(weights, 4)})
        self.refused("may be padded", "m.safetensors", "--bits", 4)
        self.refused("dimension 26 at 4 bits takes 17", "m.safetensors", "--table", "*:bits=4,dim=26")
        self.ridge("quantize", "m.safetensors", "--table", "*:bits=4,dim=24", *OUT)
        assert_array_equal(saved(USER), rounded(weights, 4))

    def test_a_padding_index_is_recorded_and_lookups_have_the_other_modes(self):
        a = normal(4, 8)
        tables.save_tensors("m.safetensors", {"a": a, "b": a})
        self.refused(
            "padding index is 4, but it has 4 rows", "m.safetensors", "--table", "a:bits=8,padding=4"
        )
        self.ridge(
            "quantize",
            "m.safetensors",
            "--bits",
            8,
            "--padding-index",
            1,
            "-T",
            "*",
            "-T",
            "b:padding=0",
            *OUT,
        )
        np.save("i.npy", [[0, 1, 9]])
        values, lookup = rounded(a, 8), ["lookup", "t.safetensors", "-i", "i.npy", "-o", "y.npy"]
        done = self.ridge(*lookup, "--table", "a", "--mode", "none", "--unknown", 3)
        self.assertIn("table 'a': indices out of range: 1", done.stderr)
        assert_allclose(np.load("y.npy"), [values[0], 0 * values[0], values[3]], atol=1e-6)
        self.ridge(*lookup, "--table", "b", "--mode", "max", "--unknown", "skip", "--dtype", "float16")
        assert_array_equal(np.load("y.npy"), values[1:2].astype(np.float16), strict=True)


if __name__ == "__main__":
    unittest.main()
