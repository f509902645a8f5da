"""Launches, `--best`, and the figures that a run settles at its end (tests/benchmarks/workloads.c)."""

import collections
import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

from support import BUILD, CommandTest


class Workloads(CommandTest):
    program = BUILD / "workload_benchmarks"

    def results(self, *arguments, status=0):
        return json.loads(
            self.ridge(*arguments, "--seconds", 0.001, "--format", "json", status=status).stdout
        )

    def test_a_run_is_several_processes(self):
        right, unlucky = self.results("launches", status=1)["results"]
        self.assertGreaterEqual(len(right["launches"]), 6)
        self.assertEqual(len(right["launches"]), len(Path("launches").read_text()))
        self.assertEqual(sum(launch["rounds"] for launch in right["launches"]), len(right["samples_s"]))
        self.assertEqual(
            (unlucky["status"], unlucky["median_s"], unlucky["samples_s"]), ("wrong", None, None)
        )

    def test_the_interval_covers_the_launches(self):
        right = self.results("launches", "--launches", 6, status=1)["results"][0]
        self.assertEqual(
            (len(right["launches"]), right["median_s"], right["interval_s"]), (6, 1e-4, [1e-4, 3e-4])
        )
        self.assertGreater(right["cpu_s"], 0)

    @unittest.skipUnless(
        Path("/proc/self/schedstat").exists(), "the system does not say how long threads wait"
    )
    def test_a_neighbour_on_the_same_core_is_recorded(self):
        before = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, before)
        os.sched_setaffinity(0, {min(before)})
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                (row,) = self.results("thirty", "--set", "number=28", "--launches", 1)["results"]
            finally:
                neighbour.kill()
        self.assertGreater(row["launches"][0]["waited"], 0.1)

    def test_the_best_value_and_its_ties(self):
        results = self.results("tuning", "--best", "tile")
        found = [(each["case"], each["variant"], each["winner"], each["ties"]) for each in results["best"]]
        self.assertEqual(found, [("tiles/n=1", "tiled", 16, [32]), ("tiles/n=2", "tiled", 64, [])])
        rounds = {len(row["samples_s"]) for row in results["results"] if row["params"]["n"] == 1}
        self.assertEqual((len(results["results"]), len(rounds)), (8, 1))
        table = self.ridge("tuning", "--best", "tile", "--seconds", 0.001, "--launches", 1).stdout
        self.assertRegex(table, r"tuning/tiles/n=1 +tiled +cpu +tile=16 .* 32 \(\+0%\) +8 \(\+100%\), 64 ")

    def test_a_value_that_crashes_cannot_win_or_stop_the_others(self):
        results = self.results("tuning", "--best", "tile", "--set", "tile=8,128,64", "--set", "n=2", status=1)
        self.assertEqual([row["status"] for row in results["results"]], ["ok", "error", "ok"])
        self.assertEqual([value["value"] for value in results["best"][0]["values"]], [64, 8])

    def test_of_many_values_the_table_shows_the_nearest(self):
        tiles = "tile=" + ",".join(map(str, range(1, 41)))
        flags = "--set", tiles, "--set", "n=1", "--seconds", 0.001, "--launches", 1
        table = self.ridge("tuning", "--best", "tile", *flags).stdout
        self.assertRegex(table, r"tile=16 .* 32 \(\+0%\) +(\d+ \(\+100%\), ){10}and 28 more\n")

    def test_a_chunk_that_seems_slow_is_timed_again_with_all_the_rivals(self):
        flags = "--set", "tile=8,126", "--set", "n=1", "--launches", 1, "--seconds", 1e-6, "--format", "json"
        rows = json.loads(self.ridge("tuning", "--best", "tile", *flags).stdout)["results"]
        (rounds,) = {len(row["samples_s"]) for row in rows}
        self.assertGreaterEqual(rounds, 12)
        self.assertEqual([row["chunk"] for row in rows if row.get("slow")], [2])

    def test_the_advice_of_profile_can_be_followed(self):
        flags = "--profile", "tiled", "--seconds", 0.001
        advice = "--filter 'tuning/tiles/tile=8/n=1'"
        self.refuses("tuning", *flags, saying=advice + "\n")
        self.refuses("--filter", "tiles", *flags, saying=advice + " and no other filter")
        self.assertIn("was right", self.ridge("--filter", "tuning/tiles/tile=8/n=1", *flags).stdout)
        self.refuses("tuning", "-d", "cpu", "-d", "reference", *flags, saying="such as --device cpu")

    def test_a_case_that_is_skipped_says_why_though_a_variant_is_named(self):
        skipped = "tuning", "--set", "tile=127"
        self.assertRegex(
            self.ridge(*skipped, "--profile", "tiled", status=1).stdout, "^skipped: .* no such tile here"
        )
        self.assertIn("n=1: no such tile here", self.ridge(*skipped, "--baseline", "tiled").stdout)
        self.refuses("tuning", "--set", "tile=127,8", "--baseline", "other", saying="the first has tiled")

    def test_an_axis_with_nothing_to_choose_from(self):
        self.refuses("tuning", "--best", "size", saying="none of the chosen cases has that axis")
        self.refuses("tuning", "--best", "tile", "--set", "tile=8", saying="one value of that axis")
        self.refuses("tuning", "--launches", 31, saying="--launches is '31'")


class Ceilings(CommandTest):
    def test_a_level_has_one_figure_in_a_run(self):
        flags = [
            "--filter",
            "sweep",
            "--set",
            "test=read",
            "--set",
            "size=16KiB,20KiB,128KiB,192KiB",
            "--threads",
            1,
        ]
        figures = collections.defaultdict(set)
        for row in self.bench("memory", *flags, "--launches", 2):
            figures[row["ceiling"]].add(round(row["ceiling_gb_per_s"], 6))
            figures["arithmetic"].add(row["ceiling_gflop_per_s"])
        self.assertEqual({len(each) for each in figures.values()}, {1})

    def work_of(self, body, output):
        Path("kernel.js").write_text(f"function (v) {{ const x = this.thread.x; {body} }}")
        row = self.bench("--kernel", "kernel.js", "random:4096", "--output", output, "--device", "reference")[
            0
        ]
        return row["flops"], row["bytes"]

    def test_the_compiler_counts_a_kernels_work(self):
        loop = "let s = 0; for (let i = 0; i < 100; i++) s += "
        for body, output, flops, read in [
            ("return v[x];", 4096, None, 4096),
            ("return v[x] * v[x] + 1;", 4096, 2 * 4096, 4096),
            ("return Math.exp(v[x % 16]);", 4096, 20 * 4096, 16),
            ("return v[2 * x] + v[2 * x + 1];", 1000, 1000, 2000),
            (loop + "v[i + x] * v[i + this.thread.y]; return s;", "64,64", 200 * 4096, 163),
            (loop + "v[i + this.thread.y]; return s * v[x];", "64,64", 100 * 64 + 4096, 163),
        ]:
            with self.subTest(body):
                cells = 1000 if output == 1000 else 4096
                self.assertEqual(self.work_of(body, output), (flops, 4 * (read + cells)))

    def test_kernels_with_no_arrays_are_bound_by_arithmetic(self):
        rows = self.bench(
            "kernels", "--quick", "--filter", "mandelbrot", "--filter", "pi", "--set", "size=64"
        )
        self.assertEqual({row["ceiling"] for row in rows}, {"arithmetic"})


if __name__ == "__main__":
    unittest.main()
