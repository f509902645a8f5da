import json
import os
import re
import unittest
from pathlib import Path

from results import row, save
from support import BUILD, CommandTest


class CompareTest(CommandTest):
    def compare(self, *arguments, status):
        comparison = json.loads(self.ridge("compare", *arguments, "--format", "json", status=status).stdout)
        self.assertEqual(comparison["passed"], status == 0)
        return comparison

    def verdicts(self, *arguments, status):
        return {
            (case["case"], case["variant"]): case["verdict"]
            for case in self.compare(*arguments, status=status)["cases"]
        }


class Files(CompareTest):
    def verdict(self, old, new, *flags, status=0):
        files = (save(name, [row("steady"), *rows]) for name, rows in [("old.json", old), ("new.json", new)])
        return self.verdicts(*files, *flags, status=status)["add/n=1", "plain"]

    def test_verdicts(self):
        for factor, verdict in [
            (1, "same"),
            (1.04, "same"),
            (0.96, "same"),
            (1.1, "slower"),
            (0.5, "faster"),
        ]:
            with self.subTest(factor):
                self.assertEqual(
                    self.verdict([row()], [row(seconds=1e-3 * factor)], status=int(verdict == "slower")),
                    verdict,
                )
        self.assertEqual(self.verdict([row()], [row(seconds=1.1e-3)], "--threshold", "20%"), "same")

    def test_drift_is_not_blamed_on_the_code(self):
        slower = row(seconds=1.2e-3)
        self.assertEqual(self.verdict([row()], [slower], "--drift", 25), "inconclusive")
        self.assertEqual(self.verdict([row(scatter=0.15)], [slower]), "inconclusive")
        before, after = ({"ceiling": "DRAM", "ceiling_gb_per_s": rate} for rate in (12, 10))
        self.assertEqual(self.verdict([row(**before)], [slower | after]), "inconclusive")
        self.assertEqual(self.verdict([row(**before)], [slower | before], status=1), "slower")
        self.assertEqual(self.verdict([row(**before)], [row(seconds=2e-3, **after)], status=1), "slower")

    def test_cases_that_come_go_and_fail(self):
        good, wrong, error, skipped = ([row(status=status)] for status in ("ok", "wrong", "error", "skipped"))
        table = [
            ([], good, "new", 0),
            (good, [], "missing", 1),
            (good, skipped, "missing", 1),
            (good, wrong, "wrong", 1),
            (wrong, wrong, "wrong", 1),
            ([], error, "error", 1),
            (wrong, good, "fixed", 0),
            (wrong, [], "removed", 0),
            (skipped, skipped, "skipped", 0),
        ]
        for old, new, verdict, status in table:
            with self.subTest(verdict):
                self.assertEqual(self.verdict(old, new, status=status), verdict)
                self.verdict(old, new, "--allow-missing", status=int(verdict in ("wrong", "error")))

    def test_nothing_to_compare_fails(self):
        for old, new in [
            ([], []),
            ([], [row()]),
            ([row(variant="other")], [row()]),
            ([row(status="skipped")],) * 2,
        ]:
            comparison = self.compare(
                save("old.json", old), save("new.json", new), "--allow-missing", status=1
            )
            self.assertIn("nothing to compare", comparison["problems"][0])

    def test_different_work_is_said(self):
        old = save("old.json", [row(flops=1000)])
        self.assertEqual(
            self.compare(old, save("new.json", [row(flops=2000)]), status=0)["warnings"],
            ["s/add/n=1 plain states different work: 1000 flops, and now 2000"],
        )
        self.assertEqual(self.compare(old, save("new.json", [row(flops=1001)]), status=0)["warnings"], [])

    def test_an_incomplete_file_fails(self):
        whole, partial = save("whole.json", [row()]), save("partial.json", [row()], complete=False)
        for pair in [(whole, partial), (partial, whole)]:
            self.assertIn(
                "partial.json is incomplete", self.ridge("compare", *pair, "--allow-missing", status=1).stdout
            )

    def test_other_machines_are_a_warning(self):
        old, new = save("old.json", [row()]), save("new.json", [row()], cpu="Other", model="Model B")
        self.assertEqual(self.compare(old, old, status=0)["warnings"], [])
        printed = self.ridge("compare", old, new).stdout
        self.assertIn("warning: the machines differ in their cpu: Chip, and now Other", printed)
        self.assertIn("Model A, and now Model B", printed)

    def test_markdown_leads_with_the_news(self):
        name = "<b>|@team"
        old = save("old.json", [row(), row(variant=name)])
        new = save("new.json", [row(), row(variant=name, seconds=2e-3)])
        page = self.ridge("compare", old, new, "--format", "markdown", status=1).stdout
        news, folded = page.split("<details>")
        self.assertTrue(news.startswith("### Failed at a 5% threshold: 1 slower, 1 same\n"))
        self.assertRegex(
            news, r"\| slower +\| s/add/n=1 \| " + re.escape(r"\<b\>\|\@team") + r" .* \+100.0% \|"
        )
        self.assertRegex(folded, r"\| same +\| s/add/n=1 \| plain")

    def test_files_as_they_are_really_saved(self):
        clean = save("clean.json", [row()])
        indented = json.dumps(json.loads(Path(clean).read_text()), indent=2, sort_keys=True)
        Path("edited.json").write_text(indented, encoding="utf-8-sig", newline="\r\n")
        self.assertEqual(list(self.verdicts(clean, "edited.json", status=0).values()), ["same"])

    def test_bad_files(self):
        good = save("good.json", [row()])
        Path("cut.json").write_text(Path(good).read_text()[:200])
        Path("gbench.json").write_text('{"context": {}, "benchmarks": []}')
        Path("list.json").write_text("[1]")
        files = {
            save("newer.json", [row()], version=2): "newer.json: these results are in format version 2",
            save("timeless.json", [row(), row(median_s=None)]): 'results[1]: it is ok, but its "median_s"',
            save("nameless.json", [row(variant=None)]): 'results[0]: its "variant" is missing',
            save("odd.json", [row(status="fine")]): "its status is 'fine'",
            save("twice.json", [row(), row()]): "twice.json: results[1] is a second row",
            "cut.json": "cut.json: line 1, column 200",
            "gbench.json": "Google Benchmark's format",
            "list.json": "not Ridge's results",
            "absent.json": "absent.json: No such file",
        }
        for path, words in files.items():
            self.refuses("compare", good, path, saying=words)
        self.refuses("compare", good, saying="give two results files")
        self.refuses("compare", good, good, "--filter", "x", saying="need --run")
        self.refuses("compare", good, good, "--threshold", "-1", saying="--threshold is '-1'")


class Programs(CompareTest):
    """The program behaves as its name says (tests/benchmarks/workloads.c)."""

    def builds(self, *names):
        for name in set(names) - set(os.listdir()):
            os.symlink(BUILD / "workload_benchmarks", name)
        return ["--run", *names, "--seconds", 0.001]

    def assert_verdicts(self, old, new, expected, status):
        verdicts = self.verdicts(*self.builds(old, new), "claimed", status=status)
        keys = [(f"times/n={n}", variant) for n in (1, 2) for variant in ("varies", "steady")]
        self.assertEqual(verdicts, dict(zip(keys, expected, strict=True)))

    def test_verdicts(self):
        self.assert_verdicts("usual", "usual", ["same"] * 4, 0)
        self.assert_verdicts("usual", "slow", ["slower", "same"] * 2, 1)
        self.assert_verdicts("slow", "usual", ["faster", "same"] * 2, 0)

    def test_the_gate_still_holds(self):
        self.assert_verdicts("usual", "wrong", ["same", "wrong"] * 2, 1)
        self.assert_verdicts("usual", "crashes", ["same", "error"] * 2, 1)
        self.assert_verdicts("crashes", "usual", ["same", "fixed"] * 2, 0)

    def test_cases_that_come_and_go(self):
        self.assert_verdicts("usual", "fewer", ["same", "same", "missing", "missing"], 1)
        self.assert_verdicts("fewer", "usual", ["same", "same", "new", "new"], 0)

    def test_figures(self):
        case = self.compare(*self.builds("usual", "slow"), "--filter", "n=2", status=1)["cases"][0]
        self.assertEqual(
            (case["case"], case["launches"], case["old_s"], case["new_s"]), ("times/n=2", 6, 1e-4, 1.1e-4)
        )
        self.assertAlmostEqual(case["speedup"], 1 / 1.1)

    def test_two_builds_of_ridge(self):
        flags = [
            "--filter",
            "matmul/classic",
            "--set",
            "size=16",
            "--quick",
            "--seconds",
            0.001,
            "--threshold",
            1000,
        ]
        verdicts = self.verdicts("--run", self.program, self.program, "matmul", *flags, status=0)
        self.assertEqual(set(verdicts.values()), {"same"})

    def test_what_is_no_benchmark(self):
        builds = self.builds("usual", "usual")
        self.refuses("compare", "--run", "usual", "absent", saying="cannot run absent: No such file")
        self.refuses("compare", "--run", "usual", "/bin/false", saying="/bin/false: the program gave no list")
        self.refuses("compare", *builds, "--filter", "zebra", saying="no case matches")
        self.refuses("compare", *builds, "zebra", saying="there is no suite 'zebra'")


if __name__ == "__main__":
    unittest.main()
