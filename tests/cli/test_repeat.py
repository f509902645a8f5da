import unittest
from pathlib import Path

import numpy as np
from support import PEERS, CommandTest

STRATEGIES = ["auto", "source", "output", "broadcast"]


def expected(x, inner=(), outer=()):
    rank = max(x.ndim, len(inner), len(outer))
    x = x.reshape((1,) * (rank - x.ndim) + x.shape)
    for axis, count in enumerate(inner, rank - len(inner)):
        x = np.repeat(x, count, axis)
    return np.tile(x, outer)


class Repeat(CommandTest):
    def check(self, x, inner=(), outer=(), more=()):
        np.save("x.npy", x)
        counts = [
            f"--{name}={','.join(map(str, n))}" for name, n in [("inner", inner), ("outer", outer)] if n
        ]
        done = self.ridge("repeat", "x.npy", *counts, *more, "-o", "y.npy")
        actual, wanted = np.load("y.npy"), expected(x, inner, outer)
        self.assertEqual((actual.dtype, actual.shape), (x.dtype, wanted.shape))
        self.assertEqual(actual.tobytes(), wanted.tobytes())
        self.assertEqual(done.stdout, "")

    def test_every_element_type_keeps_its_bits(self):
        random = np.random.default_rng(1)
        names = "? i1 u2 f2 f4 >f4 >i8 f8 c8 >c16 g S3 U5 >U2 V7 M8[ns] m8[s]"
        for dtype in map(np.dtype, names.split()):
            with self.subTest(dtype):
                x = np.frombuffer(random.bytes(35 * dtype.itemsize), dtype).reshape(5, 7)
                self.check(x, (2, 3), (3, 1))

    def test_fortran_order(self):
        self.check(np.asfortranarray(np.arange(60.0).reshape(3, 4, 5)), (1, 2, 3), (2, 1, 2))

    def test_short_lists_and_shapes_are_padded_on_the_left(self):
        self.check(np.arange(24).reshape(2, 3, 4), (2,), (3, 1))
        self.check(np.arange(3), (2, 1), (2, 1, 1, 2))

    def test_no_counts_copy(self):
        self.check(np.arange(6).reshape(2, 3))

    def test_zero_dimensions(self):
        self.check(np.array(2.5))
        self.check(np.array(2.5), (3,), (2, 2))

    def test_empty_results(self):
        self.check(np.ones((2, 3)), (0, 2))
        self.check(np.ones((2, 3)), outer=(2, 0))
        self.check(np.ones((0, 3)), (2, 2))

    def test_variants_devices_and_threads(self):
        x = np.random.default_rng(2).random((300, 301), np.float32)
        for more in [["--variant", name] for name in STRATEGIES] + [
            ["--device", "reference"],
            ["--threads", 3],
        ]:
            self.check(x, (2, 3), (1, 2), more)

    def test_spaces_in_counts_and_replacing_the_input(self):
        np.save("x.npy", np.eye(2))
        self.ridge("repeat", "x.npy", "--inner", " 2 , 1", "-o", "x.npy")
        np.testing.assert_array_equal(np.load("x.npy"), np.eye(2).repeat(2, 0))

    def test_bad_input_is_refused(self):
        np.save("x.npy", np.ones((3, 4), np.float32))
        Path("y.npy").write_text("earlier")
        for arguments, words in [
            (["--inner=-2,1"], "--inner is '-2'"),
            (["--outer", "2,,1"], "--outer is ''"),
            (["--outer", "1.5"], "--outer is '1.5'"),
            (["--inner", "99999999999999999999"], "'99999999999999999999'"),
            (["--inner", "1,1,1,1,1,1,1,1,1"], "more than 8"),
            (["--inner", "4294967296,4294967296"], "overflows: shape (3, 4), inner (4294967296, 4294967296)"),
            (["--outer", "1000000,1000000"], "(3000000, 4000000) needs 48.0 TB"),
            (["--variant", "fastest"], "no variant 'fastest'"),
            (["--device", "abacus"], "abacus"),
            (["other.npy"], "Too many arguments"),
        ]:
            with self.subTest(arguments):
                self.refuses("repeat", "x.npy", *arguments, "-o", "y.npy", saying=words)
        self.refuses("repeat", "x.npy", saying="-o Y.npy is missing")
        self.refuses("repeat", "absent.npy", "-o", "y.npy", saying="absent.npy")
        self.assertEqual(Path("y.npy").read_text(), "earlier")


class Suite(CommandTest):
    def test_every_strategy_passes_the_gate(self):
        rows = self.bench(
            "repeat", "--filter", "classic", "--set", "size=13", "--set", "count=5", "--threads", 1
        )
        self.assertEqual([row["variant"] for row in rows], STRATEGIES * 8)
        self.assertEqual({(row["status"], row["bytes"]) for row in rows}, {("ok", 13**3 * 4 * 6)})

    def test_a_case_that_does_not_fit_is_skipped(self):
        rows = self.bench("repeat", "--filter", "few/*/output=given/threads=1", "--set", "count=1000000")
        self.assertEqual({row["status"] for row in rows}, {"skipped"})
        self.assertIn("it needs 67.1 TB", rows[0]["reason"])

    def test_peers_pass_the_gate_or_say_what_is_missing(self):
        rows = self.bench(
            "repeat", "--filter", "few", "--set", "size=9", "--set", "count=3", "--threads", 1, "--peers"
        )
        peers = [row for row in rows if row["variant"] not in STRATEGIES]
        self.assertEqual([row["variant"] for row in peers], ["numpy", "pytorch"] * 2)
        for row in peers:
            self.assertEqual(row["status"], "ok" if PEERS else "skipped", row)


if __name__ == "__main__":
    unittest.main()
