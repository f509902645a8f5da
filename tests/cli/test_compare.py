"""`ridge compare`, on made-up files (results.py), on two programs, and on two Python scripts."""

import json
import os
import re
import sys
import unittest
from pathlib import Path

from results import launched, row, save
from support import BUILD, SOURCE, CommandTest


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

    def assert_verdict(self, old, new, verdict, *flags):
        self.assertEqual(self.verdict([old], [new], *flags, status=int(verdict == "slower")), verdict)

    def advice(self, old, new):
        return self.ridge("compare", save("old.json", [old]), save("new.json", [new])).stdout

    def test_verdicts(self):
        table = [
            (1, "same"),
            (1.03, "same"),
            (0.97, "same"),
            (1.07, "inconclusive"),
            (1.25, "slower"),
            (0.5, "faster"),
        ]
        for factor, verdict in table:
            with self.subTest(factor):
                self.assert_verdict(launched(), launched(1e-3 * factor), verdict)
        self.assert_verdict(launched(), launched(1.15e-3), "same", "--threshold", "20%")
        self.assert_verdict(launched(), launched(1.08e-3), "slower", "--drift", 2)
        self.assert_verdict(launched(), launched(1.25e-3), "inconclusive", "--drift", 30)

    def test_disturbed_launches_do_not_count(self):
        def disturbed(factors):
            made = launched(factors=factors)
            return made | {"launches": [{"rounds": 3, "control_s": 1e-5 * factor} for factor in factors]}

        self.assert_verdict(launched(), disturbed((1.7, 1, 2, 1.6, 1.8, 1.5)), "inconclusive")
        self.assert_verdict(disturbed((1, 1.7, 1, 1.01, 2, 1.5)), launched(1.25e-3), "slower")

    def test_the_machine_is_not_blamed_on_the_code(self):
        for signs in {"waited": 0.4}, {"control": 1.5e-5}:
            self.assertIn(
                "1 inconclusive: the machine was busy", self.advice(launched(), launched(1.5e-3, **signs))
            )
            self.assert_verdict(launched(), launched(3e-3, **signs), "slower")
            self.assert_verdict(launched(1.5e-3, **signs), launched(), "inconclusive")

    def test_more_cases_need_more_evidence(self):
        factors = (1, 1.02, 1.05, 1.08, 1.1, 1.12)
        for others, verdict in (0, "slower"), (1000, "inconclusive"):
            rest = [launched(case=f"other/n={n}") for n in range(others)]
            old, new = ([launched(seconds, factors), *rest] for seconds in (1e-3, 1.22e-3))
            self.assertEqual(self.verdict(old, new, status=int(verdict == "slower")), verdict)

    def test_turns_that_were_cut_short_are_not_blamed_on_noise(self):
        new = row(seconds=2e-3, launch_speedups=[0.5, 0.5])
        self.assertIn("1 inconclusive: too few launches were finished", self.advice(row(), new))

    def test_one_launch_shows_only_a_large_change(self):
        self.assertIn("too few launches", self.advice(row(), row(seconds=1.3e-3)))
        for new in row(seconds=2e-3), launched(2e-3):
            self.assert_verdict(row(scatter=0.15), new, "slower")

    def test_a_released_baseline_still_catches_twice_the_time(self):
        stored = SOURCE / "tests/stored/results-1.json"
        results = json.loads(stored.read_text())
        results["results"] = timed = [each for each in results["results"] if each["status"] == "ok"]
        for each in timed:
            each |= {key: [2 * time for time in each[key]] for key in ("samples_s", "interval_s")}
            each["median_s"] *= 2
        Path("new.json").write_text(json.dumps(results))
        cases = self.compare(stored, "new.json", status=1)["cases"]
        self.assertEqual({case["verdict"] for case in cases if case["new_s"]}, {"slower"})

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

    def test_different_work_is_a_warning(self):
        self.assertEqual(self.compare(*self.builds("usual", "usual"), "claimed", status=0)["warnings"], [])
        self.assertIn(
            "claimed/times/n=1 steady states different work: 100 items, and now 200",
            self.compare(*self.builds("usual", "bigger"), "claimed", status=0)["warnings"],
        )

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


@unittest.skipUnless(os.environ.get("RIDGE_HAS_PYTHON", "1") == "1", "the Python package is not built")
class Scripts(CompareTest):
    def script(self, name, *calls, end=""):
        """Each call is a name, and how many times its one variant does its work."""
        Path(name).write_text(f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(BUILD / "python")!r})
import os, numpy as np, ridge

def work(x):
    if times == "crashes":
        os.abort()
    return [np.sort(x) for _ in range(times)][0] if times else x

for name, times in {calls!r}:
    result = ridge.bench({{"work": work}}, np.sort, lambda: np.random.rand(300), name=name, seconds=0.001)
    print("ran", name)
    result.save("saved.json")
{end}
""")
        os.chmod(name, 0o755)
        return name

    def run_scripts(self, old, new, *flags, status):
        return self.verdicts("--run", old, new, "--seconds", 0.001, "--threshold", 300, *flags, status=status)

    def test_calls_are_matched_by_name(self):
        old = self.script("old.py", ("a", 1), ("b", 1), ("b", 1), ("c", 1), ("gone", 1))
        new = self.script("new.py", ("c", 0), ("a", 100), ("b", 1), ("b", 1))
        verdicts = {case: verdict for (case, _), verdict in self.run_scripts(old, new, status=1).items()}
        self.assertEqual(
            verdicts, {"a": "slower", "b": "same", "b#2": "same", "c": "wrong", "gone": "missing"}
        )

    def test_a_script_prints_and_saves_once(self):
        script = self.script("same.py", ("a", 1), ("b", 1))
        os.chmod(script, 0o644)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        flags = ["--seconds", 0.001, "--threshold", 300, "--filter", "b"]
        done = self.ridge("compare", "--run", script, script, *flags, env=os.environ | {"PATH": path})
        self.assertIn("1 same", done.stdout)
        self.assertEqual(done.stderr.split(), ["ran", "a", "ran", "b"] * 2)
        self.assertEqual(json.loads(Path("saved.json").read_text())["results"][0]["case"], "b")

    def test_a_script_that_fails_or_has_no_benchmark(self):
        good = self.script("good.py", ("a", 1))
        for bad, ending in [
            (self.script("raises.py", ("a", 1), end="1 / 0"), "exited with status 1"),
            (self.script("crashes.py", ("a", "crashes")), "crashed"),
            (self.script("empty.py"), "exited with status 0"),
        ]:
            error = self.ridge("compare", "--run", good, bad, status=2).stderr
            self.assertIn(f"{bad}: the program gave no list of its benchmarks: it {ending}", error)


if __name__ == "__main__":
    unittest.main()
