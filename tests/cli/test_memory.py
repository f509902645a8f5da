"""The memory suite, and the ceilings on its rows."""

import os
import shutil
import unittest
from pathlib import Path

from support import ALL, CommandTest

SMALL = ["--threads", 1, "--set", "memory=512KiB", "--set", "chunk=128KiB"]


def settings(**axes):
    return [word for axis, values in axes.items() for word in ("--set", f"{axis}={values}")]


class MemoryTest(CommandTest):
    def test_each_chunk_has_a_row_with_its_own_bytes_and_time(self):
        rows = self.bench("memory", "--filter", "chunks", *SMALL, *settings(test="copy", launches=3))
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        for mode, chunks in [("sequential", 4), ("concurrent", 4), ("distributed", 0)]:
            whole, *parts = [row for row in rows if row["params"]["mode"] == mode]
            self.assertEqual(whole["bytes"], 3 * 512 * 1024)
            self.assertEqual([row["chunk"] for row in parts], list(range(chunks)))
            for row in [whole, *parts]:
                self.assertAlmostEqual(row["gb_per_s"] * row["median_s"] * 1e9 / row["bytes"], 1, 6)
                self.assertAlmostEqual(
                    row["gb_per_s"] / row["ceiling_gb_per_s"] / row["ceiling_fraction"], 1, 6
                )
                self.assertIn(row["ceiling"], ["L1", "L2"])
            for row in parts:
                self.assertEqual(row["bytes"], 3 * 128 * 1024)
                self.assertLessEqual(row["median_s"], whole["median_s"])

    def test_ranges_random_forms_and_splits(self):
        axes = settings(
            chunk="0:64KiB+1MB:32KiB", test="random-read,random-copy", mode="concurrent", element=20
        )
        rows = self.bench(
            "memory", "--filter", "splits", "--threads", 2, *axes, *settings(split="one,divided,all,1")
        )
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        self.assertEqual([row["bytes"] for row in rows], [1536 * 20, 1024 * 20, 512 * 20] * 8)

    def test_latency_and_fma(self):
        filters = ["--filter", "latency", "--filter", "fma"]
        latency, *fma = self.bench("memory", *filters, "--threads", 1, *settings(size="16KiB"))
        self.assertEqual((latency["item"], latency["ceiling"]), ("load", "L1"))
        self.assertEqual({row["ceiling"] for row in fma}, {"arithmetic"})
        for row in fma:
            self.assertAlmostEqual(
                row["gflop_per_s"] / row["ceiling_gflop_per_s"] / row["ceiling_fraction"], 1, 6
            )

    def test_the_table_has_a_bar_for_each_chunk(self):
        axes = settings(test="read", mode="sequential")
        table = self.ridge("bench", "memory", "--filter", "chunks", *SMALL, *axes, "--seconds", 0.001).stdout
        self.assertRegex(table, r"% of .* GB/s L[12].* [▁▂▃▄▅▆▇█]{4}\n")

    def test_bad_sizes_are_refused_at_once(self):
        for axes, words in [
            ({"memory": "4000TB", "chunk": "1TB"}, "it needs 4.00 PB"),
            ({"memory": "1e30"}, "memory is '1e30'"),
            ({"memory": "0.5"}, "a share is written as 80%"),
            ({"memory": "101%"}, "101"),
            ({"chunk": "-1MB"}, "chunk is '-1MB'"),
            ({"memory": "1MB", "chunk": "2MB"}, "cannot be cut into"),
            ({"memory": "64MB", "chunk": "128"}, "1 to 4096 chunks"),
            ({"chunk": "0:2MB+1MB:1MB"}, "the one before it ends at 2000000"),
            ({"chunk": "0:2MB+4MB"}, "'4MB' is not START:SIZE"),
            ({"element": 3}, "an element is 3 bytes"),
            ({"split": "some"}, "split is 'some'"),
            ({"split": "1x64"}, "only a GPU has blocks"),
            ({"split": 5000}, "5000 threads for each chunk"),
        ]:
            with self.subTest(axes):
                self.refuses("bench", "memory", "--filter", "chunks", *settings(**axes), saying=words)

    def likwid_row(self, **options):
        case = ["--filter", "levels/level=L1/test=copy", "--threads", 1, "--peers"]
        return next(row for row in self.bench("memory", *case, **options) if row["variant"] == "likwid")

    def test_likwid_missing_is_a_skipped_row(self):
        row = self.likwid_row(env={**os.environ, "PATH": str(Path.cwd())})
        self.assertEqual(row["status"], "skipped")
        self.assertIn("not installed", row["reason"])

    def test_likwid_must_move_the_bytes_that_it_was_asked_to(self):
        script = Path("likwid-bench")
        script.write_text("#!/bin/sh\necho 'Time: 1e-3 sec'\necho 'Data volume (Byte): 1000'\n")
        script.chmod(0o755)
        row = self.likwid_row(env={**os.environ, "PATH": str(Path.cwd())}, status=1)
        self.assertEqual(row["status"], "wrong")

    @unittest.skipUnless(ALL and shutil.which("likwid-bench"), "slow, and needs likwid-bench")
    def test_likwid_runs(self):
        self.assertEqual(self.likwid_row()["status"], "ok")


if __name__ == "__main__":
    unittest.main()
