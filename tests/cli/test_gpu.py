"""The commands on a GPU, against numpy: the one that RIDGE_TEST_DEVICES names, or else OpenCL's."""

import os
import unittest
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from support import CommandTest, need_device

NAMED = os.environ.get("RIDGE_TEST_DEVICES", "").split(",")
DEVICE = next((name for name in NAMED if name.startswith(("cuda", "hip"))), "opencl")
need_device(DEVICE)


class OnGpu(CommandTest):
    def setUp(self):
        super().setUp()
        self.a = np.random.default_rng(1).integers(-4, 5, (24, 24)).astype(np.float32)
        np.save("a.npy", self.a)

    def result_of(self, *arguments):
        self.ridge(*arguments, "--device", DEVICE, "-o", "out.npy")
        return np.load("out.npy")

    def test_matmul(self):
        assert_array_equal(self.result_of("matmul", "a.npy", "a.npy"), self.a @ self.a)

    def test_repeat(self):
        assert_array_equal(self.result_of("repeat", "a.npy", "--inner", "1,2"), np.repeat(self.a, 2, 1))

    def test_a_kernel(self):
        Path("turn.js").write_text("function (a, k) { return a[this.thread.x][this.thread.y] * k }")
        assert_array_equal(self.result_of("run", "turn.js", "a.npy", 2, "--output", "24,24"), 2 * self.a.T)

    def test_a_lookup_and_its_bad_index(self):
        self.ridge("quantize", "a.npy", "--bits", 8, "-o", "table.safetensors")
        np.save("offsets.npy", [0, 1])
        np.save("indices.npy", [5, 23, 0])
        lookup = "lookup", "table.safetensors", "--indices", "indices.npy", "--offsets", "offsets.npy"
        assert_allclose(self.result_of(*lookup), [self.a[5], self.a[23] + self.a[0]], atol=8 / 255)
        np.save("indices.npy", [5, 24, 0])
        self.refuses(*lookup, "--device", DEVICE, "-o", "bad.npy", saying="is 24")


unittest.main()
