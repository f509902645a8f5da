"""The harness, through benchmarks that are linked with the ready main (tests/benchmarks/faulty.c)."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import select
import shutil
import signal
import struct
import subprocess
import termios
import time
import unittest
from pathlib import Path

from support import BUILD, SOURCE, CommandTest

BRIEFLY = ("--seconds", "0.001")
HOSTILE = [
    "=1+1",
    "@SUM(A1)",
    'a"b;c',
    "</script><b>x</b>",
    "a|b *c* [d](e) `f` https://g.example",
    "red\x1b[31m\nline",
    "naïve",
]


class HarnessTest(CommandTest):
    program = BUILD / "faulty_benchmarks"

    def rows(self, *arguments, status=0):
        done = self.ridge(*arguments, *BRIEFLY, "--format", "json", status=status)
        self.assertNotIn("Sanitizer: detected", done.stderr)
        return json.loads(done.stdout)["results"]

    def assert_faults(self, rows, expected):
        """The faulty variant has this status and these words for each fault, and the others are untouched."""
        faulty = {row["params"]["fault"]: row for row in rows if row["variant"] == "faulty"}
        self.assertEqual(faulty.keys(), expected.keys())
        for fault, (status, words) in expected.items():
            with self.subTest(fault):
                self.assertEqual(faulty[fault]["status"], status, faulty[fault]["reason"])
                self.assertIn(words, faulty[fault]["reason"] or "")
                self.assertEqual(faulty[fault]["median_s"] is None, status != "ok")
        others = [(row["status"], row["reason"]) for row in rows if row["variant"] != "faulty"]
        self.assertEqual(others, [("ok", None)] * 2 * len(expected))


class Gate(HarnessTest):
    def test_wrong_answers_get_no_time(self):
        expected = {
            "slightly": "element 7 is 8.00000095, not 8",
            "nothing": "element 0 was never written",
            "short": "element 999 was never written",
            "past-end": "wrote past the end of output 0",
            "before-start": "wrote before the start of output 0",
            "nan": "element 7 is nan",
            "stale": "the worst of 1000 of 1000 elements that failed",
            "one-set": "on input set 1",
            "later": "while being timed",
            "while-timed": "while being timed",
            "idles-while-timed": "while being timed",
        }
        self.assert_faults(
            self.rows("wrong", status=1), {fault: ("wrong", words) for fault, words in expected.items()}
        )

    def test_a_large_output_is_checked_while_it_is_timed(self):
        rows = self.rows("wrong", "--set", "count=1100000", "--set", "fault=later", status=1)
        self.assert_faults(rows, {"later": ("wrong", "while being timed")})

    def test_a_broken_variant_costs_one_row(self):
        expected = {
            "aborts": ("error", "crashed (Aborted)"),
            "aborts-later": ("error", "crashed (Aborted)"),
            "exits": ("error", "exited with status 3"),
            "writes-input": ("error", "inputs are read-only"),
            "fails": ("error", "the printer is on fire"),
            "unavailable": ("skipped", "no such instruction"),
            "prints": ("ok", ""),
        }
        self.assert_faults(self.rows("broken", status=1), expected)

    def test_a_hang_costs_one_row(self):
        for suite in ("broken", "workers"):
            rows = self.rows(suite, "--set", "fault=hangs", "--timeout", 1.5, status=1)
            self.assert_faults(rows, {"hangs": ("error", "it hung")})

    def test_workers(self):
        rows = self.rows("workers", status=1)
        expected = {
            "none": ("ok", ""),
            "wrong": ("wrong", "element 0 is 2, not 1"),
            "remembers": ("wrong", "it remembers: 10 times"),
            "keeps-sets": ("wrong", "it remembers: on fresh inputs"),
            "idles": ("wrong", "while being timed"),
            "dies": ("error", "the worker exited with status 7"),
            "babbles": ("error", "not JSON"),
            "unavailable": ("skipped", "no licence"),
            "absent": ("skipped", "cannot start"),
        }
        self.assert_faults(rows, expected)
        self.assertAlmostEqual(rows[1]["median_s"], 25e-6)

    def test_a_seed_is_drawn_recorded_and_replayed(self):
        def run(*flags):
            arguments = ("wrong", "--set", "fault=middle", *BRIEFLY, "--format", "json", *flags)
            results = json.loads(self.ridge(*arguments, status=1).stdout)
            return results["seed"], results["results"][1]["reason"]

        first, second = run(), run()
        self.assertNotEqual(first[0], second[0])
        self.assertNotEqual(first[1], second[1])
        self.assertEqual(run("--seed", first[0]), first)
        self.refuses("known", "--seed", "-1", saying="--seed")

    def test_cases_that_cannot_run(self):
        huge, reference, unavailable = self.rows("unsound", status=1)
        self.assertEqual(
            [huge["status"], reference["status"], unavailable["status"]], ["skipped", "error", "skipped"]
        )
        self.assertRegex(huge["reason"], r"it needs .* PB of memory, and .* is available")
        self.assertEqual(unavailable["reason"], "not on a Tuesday")
        self.rows("unsound", "--set", "fault=huge", status=0)
        self.refuses("unsound", "--set", "fault=unchecked", saying="nothing is timed unchecked")


class Choosing(HarnessTest):
    def listed(self, *arguments):
        return [line.split()[0] for line in self.ridge(*arguments, "--list").stdout.splitlines()[1:]]

    def test_list_filter_and_set(self):
        case = "known/times/n={}/work=none".format
        self.assertEqual(self.listed("known"), [case(100), case(200)])
        self.assertEqual(self.listed("known", "--quick"), [case(10)])
        self.assertEqual(self.listed("known", "--full"), [case(5000)])
        self.assertEqual(self.listed("known", "--set", "n=7, 9,7"), [case(7), case(9)])
        self.assertEqual(self.listed("--filter", "n=2*"), [case(200)])
        self.assertEqual(self.listed("--filter", "n=100", "--filter", "placed"), [case(100), "placed/cores"])
        self.assertEqual(self.listed("placed", "--set", "cache=cold"), ["placed/cores/cache=cold"])
        self.assertIn("usual, quick, rival", self.ridge("known", "--list", "--peers").stdout)

    def test_figures(self):
        usual, quick = self.rows("known", "--set", "n=1000", "--set", "work=stated")
        self.assertAlmostEqual(usual["median_s"], 400e-6)
        self.assertAlmostEqual(quick["gb_per_s"], 8000 / 100e-6 / 1e9)
        self.assertAlmostEqual(quick["gflop_per_s"], 1000 / 100e-6 / 1e9)
        self.assertEqual((quick["baseline"], quick["speedup"], quick["verdict"]), ("usual", 4, "faster"))
        self.assertEqual((quick["threads"], quick["cache"], quick["params"]["n"]), (1, "warm", 1000))
        self.assertAlmostEqual(quick["ceiling_fraction"] / usual["ceiling_fraction"], 4)
        self.assertGreaterEqual(len(quick["samples_s"]), 6)

    def test_baselines(self):
        def speedups(*arguments):
            return {row["variant"]: row["speedup"] for row in self.rows("known", "--set", "n=1", *arguments)}

        self.assertEqual(speedups("--baseline", "quick"), {"usual": 0.25, "quick": 1})
        self.assertEqual(speedups("--baseline", "shy"), {"usual": 2, "quick": 8, "shy": 1})
        self.assertEqual(speedups("--peers"), {"usual": 0.5, "quick": 2, "rival": 1})
        self.assertEqual(speedups("--baseline", "rival"), speedups("--peers"))

    def test_bad_usage(self):
        self.refuses("nothing", saying="there is no suite 'nothing'; the suites are known, wrong")
        self.refuses("--filter", "zebra", saying="no case matches --filter zebra")
        self.refuses(
            "--filter", "placed", "--filter", "zebra", "--list", saying="no case matches --filter zebra"
        )
        self.refuses("--filter", "placed", "--set", "n=1", saying="none of the chosen cases has that axis")
        self.refuses("known", "--set", "m=1", saying="there is no such axis")
        self.refuses("known", "--set", "n", saying="AXIS=V1,V2")
        self.refuses("known", "--set", "n=1,many", "-o", "out.json", saying="n is 'many'")
        self.refuses("known", "--set", "cache=tepid", saying="warm,cold")
        self.refuses("known", "--baseline", "nobody", saying="no case has the variant nobody")
        self.refuses("known", "--device", "abacus", saying="abacus")
        self.refuses("known", "--format", "pdf", saying="--format is 'pdf'")
        self.refuses("known", "-o", "absent/out.json", saying="absent/out.json")
        self.refuses("--colour", saying="--colour")
        self.refuses("--serve", saying="only the harness itself")


class Profiling(HarnessTest):
    def profile(self, fault, variant, status):
        flags = "--filter", f"fault={fault}", "--profile", variant, "--seconds", 0.05
        return self.ridge(*flags, status=status).stdout

    def test_a_variant_is_checked_and_then_runs_alone(self):
        self.assertRegex(
            self.profile("aborts", "before", 0), r"^\S+ before was right, and then had \d\d+ calls"
        )
        self.assertRegex(self.profile("slightly", "faulty", 1), r"^wrong: \S+ faulty: ")
        self.assertRegex(self.profile("aborts", "faulty", 1), r"^error: \S+ faulty: it .*SIGABRT|Abort")

    def test_refusals(self):
        self.refuses("broken", "--profile", "faulty", saying="takes one case, and 7 are chosen")
        self.refuses("broken", "--profile", "nobody", saying="no case has the variant nobody")
        self.refuses("broken", "--profile", "faulty", "-o", "a.json", saying="gives no results")
        self.refuses("broken", "--profile", "faulty", "--launches", 2, saying="gives no results")


class Formats(HarnessTest):
    def text(self, form, *arguments, status=0):
        return self.ridge(*arguments, *BRIEFLY, "--format", form, status=status).stdout

    def hostile(self, form):
        return self.text(form, "text", "--set", "time=" + ",".join(HOSTILE), status=1)

    def test_table(self):
        table = self.text("table", "known", "--peers")
        self.assertIn("known/times on cpu, with work=none", table)
        self.assertRegex(table, r"\n +quick +ok +100 us +0.0% +2.00x +2.00-2.00 +faster")
        self.assertIn("2.00x rival (least 2.00x)", table)
        self.assertEqual(table.count("rival: version 9"), 1)

    def test_a_wide_table_is_folded(self):
        lines = self.text("table", "wrong", "--set", "fault=" + "x" * 100 + ",y").splitlines()
        self.assertIn("fault=y", lines)
        self.assertLessEqual(max(map(len, lines[2:])), 120)

    def test_the_file_is_what_is_printed(self):
        printed = json.loads(self.text("json", "known", "-o", "out.json"))
        self.assertEqual(json.loads(Path("out.json").read_text()), printed)
        self.assertEqual((printed["format_version"], printed["complete"]), (1, True))
        self.assertEqual([device["name"] for device in printed["machine"]["devices"]], ["cpu"])

    def test_a_full_disk_does_not_lose_the_results(self):
        done = self.ridge("known", *BRIEFLY, "-o", "/dev/full", status=2)
        self.assertIn("No space left", done.stderr)
        self.assertIn("4.00x", done.stdout)

    def test_text_survives_json(self):
        self.assertEqual(
            [row["variant"] for row in json.loads(self.hostile("json"))["results"][::2]], HOSTILE
        )

    def test_text_is_no_formula_in_csv(self):
        rows = list(csv.DictReader(io.StringIO(self.hostile("csv"))))
        self.assertEqual(
            [row["variant"] for row in rows[::2]],
            ["'=1+1", "'@SUM(A1)", *(name.replace("\x1b", "\\x1b") for name in HOSTILE[2:])],
        )
        self.assertFalse([cell for row in rows for cell in row.values() if cell[:1] in tuple("=+-@")])

    def test_text_is_no_markup_in_markdown(self):
        page = self.hostile("markdown")
        unescaped = re.sub(r"\\.", "", page)
        self.assertNotRegex(unescaped, r"[<*`\[\x1b]|://")
        self.assertEqual(len({line.count("|") for line in unescaped.splitlines() if line.startswith("|")}), 1)

    def test_text_is_no_control_code_in_a_table(self):
        self.assertIn(r"red\x1b[31m\x0aline", self.hostile("table"))

    def test_google_benchmark_compares_gbench(self):
        tool = Path("/usr/share/benchmark/compare.py")
        Path("old.json").write_text(
            self.text("gbench", "known", "broken", "--filter", "n=100", "--filter", "fault=fails", status=1)
        )
        entries = json.loads(Path("old.json").read_text())["benchmarks"]
        self.assertEqual(
            [entry["name"].split("/")[-1] for entry in entries if entry["run_type"] == "aggregate"],
            ["usual_median", "quick_median", "before_median", "after_median"],
        )
        self.assertEqual([entry["repetition_index"] for entry in entries[:6]], list(range(6)))
        self.assertEqual((entries[0]["real_time"], entries[0]["time_unit"]), (400000, "ns"))
        if not tool.exists():
            self.skipTest("libbenchmark-tools is not installed")
        Path("new.json").write_text(Path("old.json").read_text().replace("400000.0", "600000.0"))
        compared = subprocess.check_output(
            ["/usr/bin/python3", tool, "benchmarks", "old.json", "new.json"], text=True
        )
        self.assertRegex(compared, r"n=100/work=none/cpu/usual.*\+0\.5000")
        self.assertRegex(compared, r"usual_pvalue.* 0\.00\d\d.*U Test")


class Terminal(HarnessTest):
    def start_on_terminal(self, *arguments, **environment):
        """Its second case hangs."""
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 72, 0, 0))
        command = [self.program, "broken", "--set", "fault=fails,hangs", *BRIEFLY, *arguments]
        process = subprocess.Popen(command, stdout=slave, stderr=slave, env={**os.environ, **environment})
        self.addCleanup(process.kill)
        os.close(slave)
        return process, master

    def read(self, master, until=None):
        seen = b""
        while not (until and until in seen) and select.select([master], [], [], 60)[0]:
            try:
                seen += os.read(master, 4096)
            except OSError:
                break
        return seen.decode()

    def test_progress_and_ctrl_c(self):
        Path("out.json").write_text("precious")
        process, master = self.start_on_terminal("-o", "out.json", "--launches", "1", NO_COLOR="")
        bars = self.read(master, until=b"fault=hangs").replace("\x1b[K", "").split("\r")
        self.assertRegex(bars[-1], r"\[#{10} {10}\]  50%  \d+:\d\d left  broken/variants/fault=hangs")
        self.assertLess(max(map(len, bars)), 72)
        process.send_signal(signal.SIGINT)
        rest = self.read(master)
        self.assertEqual(process.wait(), 130)
        self.assertIn("\x1b[32mok", rest)
        self.assertIn("out.partial.json", rest)
        self.assertEqual(sorted(os.listdir()), ["out.json", "out.partial.json"])
        self.assertEqual(Path("out.json").read_text(), "precious")
        partial = json.loads(Path("out.partial.json").read_text())
        self.assertEqual((partial["complete"], len(partial["results"])), (False, 3))

    def status_after_repeated_signals(self, number):
        process, master = self.start_on_terminal("-o", "out.json", "--launches", "1")
        self.read(master, until=b"fault=hangs")
        end = time.monotonic() + 0.05
        process.send_signal(number)
        while process.poll() is None and time.monotonic() < end:
            process.send_signal(number)
        self.read(master)
        return process.wait()

    def test_a_signal_that_comes_twice_as_from_timeout_loses_no_rows(self):
        for number in signal.SIGINT, signal.SIGTERM:
            # A machine that stalls can make the repeats late, and a late one rightly ends the program.
            self.assertIn(130, (self.status_after_repeated_signals(number) for _ in range(5)))
            self.assertEqual(len(json.loads(Path("out.partial.json").read_text())["results"]), 3)
            os.remove("out.partial.json")

    def test_no_color(self):
        process, master = self.start_on_terminal("--filter", "fault=fails", NO_COLOR="1")
        self.assertNotRegex(self.read(master), r"\x1b\[[0-9;]*m")
        self.assertEqual(process.wait(), 1)

    def test_a_pipe_gets_no_progress(self):
        self.assertEqual(self.ridge("known", *BRIEFLY).stderr, "")


class First(HarnessTest):
    program = BUILD / "example_first"

    def test_the_manuals_first_benchmark(self):
        source = (SOURCE / "examples/benchmark/first.c").read_text()
        self.assertIn(source, (SOURCE / "docs/benchmarks.md").read_text())
        rows = json.loads(self.ridge("--seconds", 0.001, "--format", "json").stdout)["results"]
        self.assertEqual(
            [(row["variant"], row["status"]) for row in rows], [("with_pow", "ok"), ("multiplied", "ok")] * 2
        )
        self.assertTrue(all(row["cpu_s"] > 0 for row in rows))


class Examples(HarnessTest):
    program = BUILD / "example_cube"

    def test_the_c_example(self):
        rows = self.rows("--set", "n=1000")
        self.assertEqual(
            [(row["cache"], row["status"]) for row in rows], [("warm", "ok")] * 2 + [("cold", "ok")] * 2
        )
        self.assertEqual(rows[-1]["memory_ceiling"], "DRAM")

    @unittest.skipUnless(shutil.which("c++"), "there is no C++ compiler")
    def test_the_header_serves_cpp(self):
        text = (
            (SOURCE / "examples/benchmark/cube.c")
            .read_text()
            .replace("*x = call", "*x = (const float *)call")
        )
        command = [
            "c++",
            "-std=c++20",
            "-Wall",
            "-Werror",
            "-fsyntax-only",
            f"-I{SOURCE}/include",
            "-xc++",
            "-",
        ]
        subprocess.run(command, input=text, text=True, check=True)


if __name__ == "__main__":
    unittest.main()
