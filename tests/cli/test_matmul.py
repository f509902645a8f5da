"""`ridge matmul` against numpy, and the matmul suite."""

import os
import platform
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from support import BUILD, CommandTest

random = np.random.default_rng(1)

needs_openblas = unittest.skipUnless(Path(BUILD, "plugins/openblas.so").exists(), "built without OpenBLAS")
# A machine may set these to keep OpenBLAS from kernels that fail on it, so a test must not override them.
needs_free_openblas = unittest.skipIf(
    os.environ.keys() & {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}, "the environment restricts OpenBLAS"
)


def whole_numbers(*shape):
    """Their sums are exact in float32, in any order."""
    return random.integers(-8, 9, shape).astype(np.float32)


class Matmul(CommandTest):
    def multiply(self, a, b, *flags):
        np.save("a.npy", a)
        np.save("b.npy", b)
        self.ridge("matmul", "a.npy", "b.npy", *flags, "-o", "c.npy")
        return np.load("c.npy")

    def assert_same(self, actual, expected, dtype=np.float32):
        np.testing.assert_array_equal(actual, np.asarray(expected, dtype), strict=True)

    def test_shapes_follow_numpy(self):
        for left, right in [
            ((67, 130), (130, 35)),
            ((9,), (9,)),
            ((9,), (9, 4)),
            ((4, 9), (9,)),
            ((3, 4, 5), (3, 5, 6)),
            ((3, 4, 5), (5, 6)),
            ((4, 5), (2, 3, 5, 6)),
            ((5,), (2, 5, 6)),
            ((2, 1, 3, 4, 5), (7, 3, 5, 6)),
            ((2, 3, 4, 5), (2, 1, 5, 6)),
            ((4, 0), (0, 6)),
            ((0, 5), (5, 6)),
            ((0, 4, 5), (1, 5, 6)),
        ]:
            with self.subTest(left=left, right=right):
                a, b = whole_numbers(*left), whole_numbers(*right)
                self.assert_same(self.multiply(a, b), a @ b)

    def test_files_as_users_save_them(self):
        a, b = whole_numbers(20, 30), whole_numbers(30, 10)
        for convert in [np.asfortranarray, np.float16, lambda x: x.astype(">f4")]:
            self.assert_same(self.multiply(convert(a), convert(b)), a @ b)
        stack = whole_numbers(3, 20, 30)
        self.assert_same(self.multiply(np.asfortranarray(stack), b), stack @ b)

    def test_transposes_alpha_and_beta(self):
        a, b, d = whole_numbers(30, 20), whole_numbers(10, 30), whole_numbers(20, 10)
        np.save("d.npy", d)
        flags = ["--transpose-a", "--transpose-b", "--alpha", 0.5, "--add", "d.npy"]
        self.assert_same(self.multiply(a, np.asfortranarray(b), *flags), a.T @ b.T / 2 + d)
        self.assert_same(self.multiply(a, b, *flags, "--beta=-2"), a.T @ b.T / 2 - 2 * d)

    def test_data_keeps_its_type(self):
        self.assert_same(self.multiply([[1e39]], [[1e-10]]), [[1e39 * 1e-10]], np.float64)
        self.assert_same(self.multiply([[2**24 + 1]], [[1]]), [[2**24 + 1]], np.int64)
        self.assert_same(self.multiply([[2**24 + 1]], np.ones((1, 1), np.float32)), [[2**24 + 1]], np.float64)
        self.assert_same(self.multiply([[2**24 + 1]], [[1]], "--alpha", 0.5), [[2**23 + 0.5]], np.float64)
        self.assert_same(self.multiply([[2**24 + 1]], [[1]], "--dtype", "float32"), [[2**24]])
        a, b, addend = whole_numbers(5, 6), whole_numbers(6, 7), np.full((5, 7), 2.0**-40)
        np.save("d.npy", addend)
        self.assert_same(self.multiply(a, b, "--add", "d.npy"), a @ b + addend, np.float64)
        self.assert_same(self.multiply(a, b, "--dtype", "float64"), a @ b, np.float64)
        np.save("huge.npy", [[2**53 + 1]])
        self.refuses("matmul", "huge.npy", "huge.npy", "-o", "c.npy", saying="exact only below 2^53")
        self.refuses("matmul", "a.npy", "b.npy", "--dtype", "int8", "-o", "c.npy", saying="float32,float64")
        self.refuses("matmul", "a.npy", "b.npy", "--alpha", "1e39", "-o", "c.npy", saying="must fit float32")

    def test_threads_do_not_change_a_bit(self):
        a, b = random.normal(size=(200, 700)), random.normal(size=(700, 300))
        one = self.multiply(a, b, "--threads", 1)
        np.testing.assert_allclose(one, a @ b, atol=1e-11)
        self.assert_same(self.multiply(a, b, "--threads", 3), one, np.float64)

    def test_the_output_may_replace_an_input(self):
        a = whole_numbers(8, 8)
        np.save("a.npy", a)
        self.ridge("matmul", "a.npy", "a.npy", "-o", "a.npy")
        self.assert_same(np.load("a.npy"), a @ a)

    def test_refusals(self):
        for name, shape in {
            "a": (3, 4),
            "b": (5, 6),
            "two": (2, 4, 4),
            "three": (3, 4, 4),
            "number": (),
        }.items():
            np.save(name, np.ones(shape, np.float32))
        np.save("complex", np.ones((4, 4), np.complex64))
        np.save("tall", np.ones((1 << 28, 0), np.float32))
        np.save("taller", np.ones((1 << 40, 0), np.float32))
        for arguments, saying in [
            ("a.npy b.npy", "a.npy (3, 4) by b.npy (5, 6): the inner sizes are 4 and 5"),
            ("two.npy three.npy", "stacks are 2 and 3"),
            ("number.npy a.npy", "number.npy is a single number"),
            ("a.npy complex.npy", "complex.npy"),
            ("a.npy missing.npy", "missing.npy"),
            ("a.npy", "B.npy"),
            ("a.npy two.npy --add b.npy", "the result has (2, 3, 4)"),
            ("a.npy two.npy --beta 2", "--beta needs --add"),
            ("a.npy two.npy --variant fast", "no variant 'fast'"),
            ("tall.npy tall.npy --transpose-b", "(268435456, 268435456) needs"),
            ("taller.npy taller.npy --transpose-b", "1099511627776"),
        ]:
            with self.subTest(arguments):
                self.refuses("matmul", *arguments.split(), "-o", "c.npy", saying=saying)


class Suite(CommandTest):
    def test_small_and_large_shapes_pass_their_checks(self):
        shapes = "shape=1,7x9x1,1x70x300,300x200x290"
        rows = self.bench(
            "matmul", "--filter", "models", "--set", shapes, "--set", "layout=nn,tt", "--threads", 1
        )
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        self.assertEqual(len({row["case"] for row in rows}), 8)
        self.assertTrue(any(row["variant"].endswith("-packed") for row in rows))

    def test_a_bad_shape_is_refused(self):
        for shape in ["3x4", "1x2x3x4", "0", "wide"]:
            self.refuses("bench", "matmul", "--filter", "peer", "--set", f"shape={shape}", saying=shape)

    @needs_openblas
    @needs_free_openblas
    def test_openblas_passes_the_same_checks(self):
        flags = ["--set", "shape=1x9x40,9x1x40,20x30x40", "--set", "layout=nn,nt,tn,tt", "--threads", 1]
        rows = self.bench("matmul", "--filter", "peer", "--peers", *flags)
        self.assertEqual([row["status"] for row in rows if row["variant"] == "openblas"], ["ok"] * 12)

    @needs_openblas
    @needs_free_openblas
    @unittest.skipUnless(platform.machine() == "x86_64", "it names an x86 core")
    def test_openblas_held_to_a_core_says_so(self):
        with mock.patch.dict(os.environ, OPENBLAS_CORETYPE="Nehalem"):
            rows = self.bench("matmul", "--filter", "peer", "--peers", "--set", "shape=9", "--threads", 1)
        (row,) = (row for row in rows if row["variant"].startswith("openblas"))
        self.assertEqual((row["variant"], row["status"]), ("openblas-held", "ok"))
        self.assertIn("Nehalem", row["note"])

    @needs_openblas
    @unittest.skipUnless("OPENBLAS_L2_SIZE" in os.environ, "OPENBLAS_L2_SIZE is not set")
    def test_openblas_with_a_given_cache_size_is_not_timed(self):
        rows = self.bench("matmul", "--filter", "peer", "--peers", "--set", "shape=9", "--threads", 1)
        (row,) = (row for row in rows if row["variant"].startswith("openblas"))
        self.assertEqual(row["status"], "skipped")
        self.assertIn("OPENBLAS_L2_SIZE", row["reason"])


if __name__ == "__main__":
    unittest.main()
