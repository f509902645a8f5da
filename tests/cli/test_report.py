"""The HTML report, in headless Chromium and Firefox."""

import html
import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from results import row, save, save_rank
from support import SOURCE, CommandTest

BROWSER = shutil.which("chromium-headless-shell") or shutil.which("chromium")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)
ROOF = {"ceiling": "DRAM", "memory_ceiling": "DRAM", "ceiling_gb_per_s": 20, "ceiling_gflop_per_s": 100}


def varied_rows(slowness=1.0):
    rows = []
    for n in (1, 2, 4):
        for variant, speedup in (("plain", 1), ("tuned", 1 + n)):
            seconds = 1e-3 * slowness / speedup
            figures = {
                "flops": 1e6 * n,
                "gflop_per_s": 1e-3 * n / seconds,
                "ceiling_fraction": 0.05 * speedup,
                **ROOF,
            }
            figures |= {
                "baseline": "plain",
                "verdict": "faster" if speedup > 1 else None,
                "speedup": speedup,
                "speedup_interval": [0.9 * speedup, 1.1 * speedup],
            }
            rows.append(row(f"add/n={n}/kind=x", variant, seconds, **figures))
    rows += [
        row(f"sweep/test=read/size={size}", seconds=time, suite="memory")
        for size, time in [("16KiB", 1e-5), ("1GiB", 1e-4)]
    ]
    rows += [
        row("chunks"),
        *(row("chunks", seconds=2e-3 if i == 2 else 1e-3, chunk=i, slow=i == 2) for i in range(4)),
    ]
    return rows


class Command(CommandTest):
    def test_the_page_needs_nothing_else(self):
        self.ridge("report", save("a.json", varied_rows()), "-o", "page.html")
        page = Path("page.html").read_text().replace("http://www.w3.org/2000/svg", "")
        self.assertNotRegex(page, r"https?:|\b(src|href)=|url\(|\nimport ")

    def test_a_saved_file_in_another_format(self):
        saved = save("a.json", varied_rows())
        self.assertIn("s/add on cpu, with kind=x", self.ridge("report", saved, "--format", "table").stdout)
        self.assertEqual(
            len(self.ridge("report", saved, "--format", "csv").stdout.splitlines()), 1 + len(varied_rows())
        )

    def test_text_that_is_cut_inside_a_character_stays_utf8(self):
        rows = [row(variant="v" * pad, status="error", reason="€" * 1000) for pad in (1, 2, 3)]
        printed = self.ridge("report", save("a.json", rows), "--format", "table").stdout
        self.assertEqual(printed.count("€\\xe2"), 2)

    def test_a_finding_in_a_file_whose_name_is_not_utf8(self):
        name = save(os.fsdecode(b"caf\xe9.json"), [row(status="wrong")])
        self.assertIn("1 finding", self.ridge("report", name, "-o", "page.html").stdout)
        self.assertIn("caf?.json", Path("page.html").read_text())

    def test_missing_ranks_of_a_huge_launch(self):
        files = [save(f"{rank}.json", [], rank=rank, ranks=2 * 10**9) for rank in (5, 1, 3, 4)]
        self.assertIn(
            "missing: ranks 0, 2, 6-1999999999 (1999999996 of 2000000000)",
            self.ridge("report", *files, "--fail-on-outlier", status=1).stdout,
        )

    def test_a_run_saves_its_own_page(self):
        self.ridge(
            "bench", "matmul", "--filter=classic", "--set=size=64", "--seconds=0.001", "-o", "page.html"
        )
        self.assertRegex(Path("page.html").read_text(), r"(?s)^<!doctype html>.*classic/size=64")

    def test_two_runs_of_one_machine_are_not_pooled(self):
        def run(name, seconds, slow=None):
            chunks = [row("chunks", seconds=seconds * (1.25 if i == slow else 1), chunk=i) for i in range(8)]
            return save(name, [row("chunks", seconds=seconds), *chunks])

        files = run("a.json", 1e-3), run("b.json", 1e-3), run("c.json", 1.3e-3)
        self.assertIn(
            "3 files, 1 device: 0 findings", self.ridge("report", *files, "--fail-on-outlier").stdout
        )
        printed = self.ridge(
            "report", *files, run("d.json", 0.7e-3, slow=5), "--fail-on-outlier", status=1
        ).stdout
        self.assertRegex(
            printed, r"^slow chunk: chunk 5 of cpu on node .* in d.json: .* 20% below.*\n.*1 finding"
        )

    def test_a_chunk_that_was_once_as_fast_as_the_rest_is_not_slow(self):
        disturbed = row("chunks", seconds=1.5e-3, chunk=8)
        disturbed["samples_s"][0] = 1e-3
        rows = [row("chunks"), *(row("chunks", chunk=i) for i in range(8)), disturbed]
        self.assertIn("0 findings", self.ridge("report", save("a.json", rows), "--fail-on-outlier").stdout)

    def test_refusals_leave_the_page_alone(self):
        good = save("a.json", [row()])
        Path("page.html").write_text("precious")
        self.refuses(
            "report",
            good,
            save("b.json", [], version=7),
            "-o",
            "page.html",
            saying="b.json: these results are in format version 7",
        )
        self.refuses(
            "report",
            save("c.json", [], rank=5, ranks=2),
            "-o",
            "page.html",
            saying="c.json: machine: it claims to be rank 5 of 2",
        )
        self.assertEqual(Path("page.html").read_text(), "precious")
        self.refuses("report", good, saying="-o REPORT.html is missing")
        self.refuses("report", "-o", "page.html", saying="RESULTS.json is missing")
        self.refuses("report", "-o", good, good, saying="would replace results")
        self.refuses("report", good, good, "--format", "csv", saying="prints one file")


@unittest.skipUnless(BROWSER, "Chromium is not installed")
class Page(CommandTest):
    def open(self, *files, width=1280, dark=False):
        """What tests/report/probe.mjs saw."""
        self.ridge("report", *files, "-o", "page.html")
        with open("page.html", "a") as page:
            page.write(f'<script type="module">{(SOURCE / "tests/report/probe.mjs").read_text()}</script>')
        command = [
            BROWSER,
            "--headless",
            *QUIET.split(),
            "--user-data-dir=profile",
            "--enable-logging=stderr",
        ]
        command += [f"--window-size={width},900", f"--blink-settings=preferredColorScheme={int(not dark)}"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        done = subprocess.run(
            [*command, "--dump-dom", Path("page.html").resolve().as_uri()],
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
        self.assertNotIn("CONSOLE", done.stderr)
        seen = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", done.stdout)[1]))
        self.assertEqual((seen["brokenShapes"], seen["injected"], seen["overflows"]), (0, 0, False))
        return seen

    def figures(self, seen, kind):
        return [figure for figure in seen["figures"] if figure["kind"] == kind]

    def test_every_chart_and_the_table(self):
        troubled = [
            row("add/n=8/kind=x", "lucky", suspect=True, ceiling_fraction=3),
            row(variant="bad", status="wrong"),
        ]
        seen = self.open(save("a.json", varied_rows() + troubled))
        self.assertEqual(
            seen["sections"], ["attention", "furthest", "roofline", "sweep", "benchmarks", "table"]
        )
        self.assertEqual(seen["background"], "rgb(255, 255, 255)")
        self.assertEqual([alert.split()[0] for alert in seen["alerts"]], ["wrong", "suspect", "slow"])
        self.assertEqual(seen["checks"][:4], ["wrong", "suspect", "slow", "ok"])

        self.assertEqual(seen["answer"], "1 row failed. There are findings.")
        self.assertEqual(seen["furthest"][0], "10% of 20 GB/s (DRAM) s/add/n=1/kind=x tuned (cpu · a.json)")
        self.assertIn("25% of 20 GB/s (DRAM)", seen["shares"])
        self.assertIn("5× over plain (4.5–5.5)", seen["speedups"])

        [roofline] = self.figures(seen, "roofline")
        self.assertIn("DRAM 20 GB/s100 GFLOP/s", roofline["text"])
        (x1, y1), _, (x2, y2), _, (x4, y4), _ = roofline["marks"]
        self.assertAlmostEqual(x2 - x1, x4 - x2, delta=0.3)
        self.assertAlmostEqual(y2 - y1, y4 - y2, delta=0.3)
        self.assertTrue(x2 > x1 and y2 < y1)
        self.assertIn("tuned: 5× over plain (4.5 to 5.5)", self.figures(seen, "speedups")[0]["text"])
        self.assertEqual(len(self.figures(seen, "throughput")[0]["marks"]), 7)
        self.assertEqual(len(self.figures(seen, "sweep")[0]["marks"]), 2)
        self.assertTrue(self.figures(seen, "samples"))
        by_rate, by_time = self.figures(seen, "chunks")[0]["bars"], seen["barsByTime"]
        self.assertAlmostEqual(by_rate[2] / by_rate[0], 0.5)
        self.assertAlmostEqual(by_time[2] / by_time[0], 2)

        self.assertEqual(seen["ascending"][:3], ["10 µs", "100 µs", "200 µs"])
        self.assertEqual([seen["descending"][0], seen["descending"][-1]], ["2 ms", ""])
        self.assertEqual(seen["filtered"], "1 of 1 row")

    def test_the_winners_of_best(self):
        values = [{"value": tile, "time_ratio": ratio} for tile, ratio in [(16, 1), ("<b>", 1.01), (8, 2)]]
        contest = {"suite": "s", "case": "add", "variant": "plain", "device": "cpu", "axis": "tile"}
        contest |= {"winner": 16, "median_s": 1e-3, "ties": ["<b>"], "values": values}
        file = Path(save("a.json", [row()]))
        file.write_text(json.dumps(json.loads(file.read_text()) | {"best": [contest]}))
        self.assertEqual(
            self.open(file)["best"],
            ["tile=16 s/add plain (cpu): 1 ms; cannot be told from <b> (+1%); slower: 8 (+100%)"],
        )

    def test_side_by_side_in_a_dark_narrow_window(self):
        seen = self.open(
            save("old.json", varied_rows()), save("new.json", varied_rows(1.05)), width=360, dark=True
        )
        self.assertEqual(seen["background"], "rgb(18, 22, 28)")
        captions = [figure["caption"] for figure in self.figures(seen, "throughput")[:2]]
        self.assertEqual(captions, ["GB/s against ncpu · old.json", "GB/s against ncpu · new.json"])

    def test_two_files_open_with_what_changed(self):
        old = [row(f"add/n={n}") for n in range(4)]
        new = [old[0], row("add/n=1", seconds=3e-3), row("add/n=2", seconds=0.5e-3), row("add/n=9")]
        files = save("old.json", old), save("new.json", new)
        seen = self.open(*files)
        self.assertEqual(
            seen["answer"], self.ridge("compare", *files, status=1).stdout.splitlines()[-1] + "."
        )
        self.assertEqual(
            [change.split()[0] for change in seen["changes"]], ["slower", "missing", "faster", "new"]
        )
        self.assertEqual(seen["changes"][0], "slower s/add/n=1 plain (cpu): 1 ms to 3 ms, 3× the time")
        self.assertIn("cannot be compared", self.open(files[0], save("twice.json", old * 2))["answer"])

    def test_files_with_different_thread_counts(self):
        for counts in [([2], [8]), ([1, 2], [4, 8])]:
            files = [
                save(
                    f"{own[-1]}.json", [row(f"add/n={n}/threads={count}") for n in (1, 2, 4) for count in own]
                )
                for own in counts
            ]
            charts = self.figures(self.open(*files), "throughput")
            self.assertEqual([len(chart["marks"]) for chart in charts], [3, 3])
            self.assertEqual(
                [chart["caption"].split("=")[-1] for chart in charts], [str(own[0]) for own in counts]
            )

    def test_a_wild_sample_leaves_the_bars_tall(self):
        rows = [row("chunks", chunk=i, interval_s=[1e-5, 0.1], samples_s=[1e-5, 1e-3, 0.1]) for i in range(4)]
        seen = self.open(save("a.json", [row("chunks"), *rows]))
        self.assertGreater(min(self.figures(seen, "chunks")[0]["bars"] + seen["barsByTime"]), 100)

    def test_a_machine_that_says_nothing(self):
        Path("a.json").write_text(
            json.dumps({"format_version": 1, "complete": True, "machine": {}, "results": [row()]})
        )
        seen = self.open("a.json")
        self.assertEqual((seen["cards"], seen["answer"]), (["a.json"], "Nothing failed."))

    def test_names_stay_text(self):
        names = [
            '</script><img src=x onerror="console.log(1)">',
            "<!--<script>",
            "/*MODULES*/",
            "__proto__",
            "&amp;" + "w" * 300,
        ]
        rows = [
            row(f"{name}/n={i}", name, device=name, params={name: i}, flops=1, gflop_per_s=1)
            for name in names
            for i in (0, 1)
        ]
        rows.append(row(variant=names[0], status="error", reason=names[0]))
        seen = self.open(save("<a href=x>.json", rows, host=names[0], model=names[0]), width=360)
        self.assertEqual(set(seen["variants"]), set(names))
        self.assertTrue(seen["alerts"][0].endswith(names[0]))

    def test_ten_thousand_rows_make_a_small_document(self):
        rows = [
            row(f"b{i % 5}/n={i // 200 + 1}/m={i // 20 % 10}", f"v{i // 5 % 4}", 1e-6 * (i + 1))
            for i in range(10000)
        ]
        seen = self.open(save("a.json", rows))
        self.assertEqual(seen["count"], "100 of 10,000 rows")
        self.assertEqual(seen["descending"][0], "10 ms")
        self.assertLess(seen["elements"], 10000)

    def test_a_fleet(self):
        seen = self.open(*(save_rank(rank, 13, slowness=1.5 if rank == 9 else 1) for rank in range(12)))
        self.assertEqual(seen["alerts"][0], "missing rank 12 (1 of 13)")
        self.assertIn("slow device cuda:1 on node2", seen["alerts"][1])
        heights = [y for _, y in self.figures(seen, "fleet")[0]["marks"]]
        self.assertEqual((len(heights), heights.index(max(heights))), (12, 9))
        self.assertIn("9.json", self.figures(seen, "chunks")[0]["caption"])

    def test_no_rows(self):
        self.assertEqual(self.open(save("a.json", [], complete=False))["sections"], ["attention", "table"])


class Reader(CommandTest):
    def read(self, browser):
        files = save("old.json", varied_rows()), save("new.json", varied_rows(3))
        self.ridge("report", *files, "-o", "page.htm")
        line = ["node", SOURCE / "tests/report/reader.mjs", browser, "page.htm"]
        seen = json.loads(subprocess.check_output(line, timeout=300))
        self.assertEqual(seen["errors"], [])
        self.assertIn("6 slower", seen["answer"])
        self.assertEqual((seen["afterButtonAndTab"], seen["filtered"]), ("search", "12 of 12 rows"))
        self.assertRegex(seen["byKeyboard"], r"^chunk 2: 0.5 .*, slow$")
        for top, focused in seen["places"]:
            self.assertAlmostEqual(top, 0, delta=2)
            self.assertEqual(focused, "sweep")
        self.assertEqual(seen["byTouch"], "sweep/test=read/size=1GiB\nplain: 10 GB/s")
        column = seen["caseColumn"]
        self.assertTrue(column["scrolled"] > 300 and 0 <= column["left"] < column["right"] < 250, column)

    @unittest.skipUnless(BROWSER, "Chromium is not installed")
    def test_in_chromium(self):
        self.read(BROWSER)

    @unittest.skipUnless(FIREFOX, "Firefox is not installed")
    def test_in_firefox(self):
        self.read(FIREFOX)


if __name__ == "__main__":
    unittest.main()
