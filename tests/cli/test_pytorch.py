"""PyTorch's own bytes and bits, and the safetensors library's own reader. Runs under the peers' Python."""

import os
import sys
import unittest
from pathlib import Path

import numpy as np
import tables
from numpy.testing import assert_array_equal
from support import ALL, PEERS, CommandTest

PYTHON = Path(PEERS, "bin/python")
WANTED = ALL and bool(PEERS) and PYTHON.exists()
if WANTED:
    if not PYTHON.samefile(sys.executable):
        os.execv(PYTHON, [PYTHON, *sys.argv])
    import torch
    from safetensors.numpy import load_file

NAMES = {2: "2bit", 4: "4bit", 8: "byte"}


def operator(bits, name):
    return getattr(torch.ops.quantized, f"embedding_bag_{NAMES[bits]}_{name}")


def varied_rows(random, count, dim):
    def normal(columns=dim):
        return random.standard_normal((count, columns))

    zeros = np.copysign(0, normal())
    kinds = [normal(), normal(1) + zeros, normal() * 1e-7, normal(1) * 9 + normal() * 1e-4, normal() * 5000]
    kinds += [zeros, np.where(normal() > 0, zeros, abs(normal())), random.integers(31, size=(count, dim)) / 2]
    return np.vstack(kinds).astype(np.float32)


@unittest.skipUnless(WANTED, "needs RIDGE_TEST_ALL and the peers")
class PyTorch(CommandTest):
    def test_rows_have_its_bytes(self):
        random = np.random.default_rng(1)
        for bits in NAMES:
            for dim in [4, 8, 20, 64, 100, 256]:
                with self.subTest(bits=bits, dim=dim):
                    weights = torch.from_numpy(varied_rows(random, 500, dim))
                    np.save("w.npy", weights.numpy())
                    self.ridge("quantize", "w.npy", "--bits", bits, "-o", "t.safetensors")
                    expected = operator(bits, "prepack")(weights)
                    assert_array_equal(load_file("t.safetensors")["weight.rows"], expected)

    def test_lookups_have_its_bits(self):
        random = np.random.default_rng(2)
        lengths = random.integers(200, size=50)
        arrays = {"i": random.integers(1000, size=lengths.sum()), "o": np.cumsum(lengths) - lengths}
        arrays["s"] = random.standard_normal(lengths.sum(), dtype=np.float32)
        for name, array in arrays.items():
            np.save(name, array)
        indices, offsets, weights = map(torch.from_numpy, arrays.values())
        for bits in NAMES:
            for dim, prune, weighted in [(32, 0, 0), (64, 0.7, 1), (100, 0, 1), (256, 0.7, 0)]:
                with self.subTest(bits=bits, dim=dim):
                    np.save("w.npy", random.standard_normal((1000, dim)))
                    self.ridge("quantize", "w.npy", "--bits", bits, "--prune", prune, "-o", "t.safetensors")
                    flags = ["--indices", "i.npy", "--offsets", "o.npy", *["--weights", "s.npy"] * weighted]
                    self.ridge("lookup", "t.safetensors", *flags, "-o", "out.npy")
                    table = {name: torch.from_numpy(x) for name, x in load_file("t.safetensors").items()}
                    expected = operator(bits, "rowwise_offsets")(
                        table["weight.rows"],
                        indices,
                        offsets,
                        pruned_weights=bool(prune),
                        per_sample_weights=weights if weighted else None,
                        compressed_indices_mapping=table.get("weight.mapping"),
                    )
                    self.assertEqual(np.load("out.npy").tobytes(), expected.numpy().tobytes())

    def test_its_checkpoints(self):
        weights = torch.randn(100, 24, generator=torch.Generator().manual_seed(3))
        state = {"F16": weights.half(), "BF16": weights.bfloat16()}
        tables.save_tensors(
            "model.safetensors", {kind: (kind, x.view(torch.int16).numpy()) for kind, x in state.items()}
        )
        self.ridge("quantize", "model.safetensors", "--bits", 4, "--table", "*", "-o", "t.safetensors")
        for name, tensor in state.items():
            assert_array_equal(
                load_file("t.safetensors")[f"{name}.rows"], operator(4, "prepack")(tensor.float())
            )
        for zipped in [True, False]:
            torch.save(state, "model.pt", _use_new_zipfile_serialization=zipped)
            self.refuses("quantize", "model.pt", "--bits", 4, "-o", "t", saying="safetensors.torch.save_file")


if __name__ == "__main__":
    unittest.main()
