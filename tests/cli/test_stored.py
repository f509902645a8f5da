"""The files in stored/, whole: as they are, with later additions, and as other tools save them."""

import csv
import io
import json
import re
import shutil
import unittest
from collections import Counter
from pathlib import Path

import numpy as np
import tables
from numpy.testing import assert_array_equal
from support import SOURCE, CommandTest

STORED = SOURCE / "tests/stored"
WHOLE, PART = "results-1.json", "results-1-interrupted.json"
FORMATS = ["table", "markdown", "csv", "gbench"]


def load(name):
    return json.loads((STORED / name).read_text())


class Tables(CommandTest):
    def assert_lookups(self, folder):
        for table in load("tables-1-expected.json"):
            np.save("i.npy", table["indices"])
            np.save("l.npy", table["lengths"])
            bags = ["--indices", "i.npy", "--lengths", "l.npy", "-o", "out.npy"]
            self.ridge("lookup", folder / table["file"], "--table", table["name"], *bags)
            assert_array_equal(
                np.load("out.npy"), np.reshape(table["sums"], (-1, table["dim"])), table["name"]
            )

    def test_every_table(self):
        self.assert_lookups(STORED)

    def test_keys_and_tensors_of_later_releases(self):
        for path in STORED.glob("*.safetensors"):
            tensors, metadata = tables.load_tensors(path)
            later = {"weight.counts": ("F8_E4M3", np.ones(3, np.uint8)), "index": np.arange(3)}
            tables.save_tensors(
                path.name, later | tensors, metadata | {"weight.origin": "x", "writer": "2.0"}
            )
        self.assert_lookups(Path())


class Results(CommandTest):
    def setUp(self):
        super().setUp()
        for name in (WHOLE, PART):
            shutil.copy(STORED / name, name)
        self.document = load(WHOLE)
        self.rows = self.document["results"]

    def printed(self, form):
        return self.ridge("report", WHOLE, "--format", form).stdout

    def test_the_manual_names_every_field(self):
        manual = (SOURCE / "docs/results.md").read_text()
        machine = self.document["machine"]
        for part in [self.document, machine, *machine["devices"], *self.rows]:
            self.assertEqual([field for field in part if f"`{field}`" not in manual], [])

    def test_json_and_csv(self):
        self.assertEqual(json.loads(self.printed("json")), self.document)
        for row, line in zip(self.rows, csv.DictReader(io.StringIO(self.printed("csv"))), strict=True):
            fields = self.document["machine"] | row
            fields["low_s"], fields["high_s"] = row["interval_s"] or [None, None]
            fields["speedup_low"], fields["speedup_high"] = row["speedup_interval"] or [None, None]
            for heading, text in line.items():
                value = fields.get(heading)
                self.assertEqual(
                    text if isinstance(value, str) else json.loads(text or "null"), value, heading
                )

    def test_tables_and_gbench(self):
        whole_rows = [row for row in self.rows if "chunk" not in row]
        table = self.printed("table")
        checks = re.findall(r"(?:^|  )(ok|wrong|skipped|error)(?:  |$)", table, re.MULTILINE)
        self.assertEqual(checks, [row["status"] for row in whole_rows])
        for text in [row.get(field) for row in self.rows for field in ("reason", "note", "throttle_reason")]:
            self.assertIn(text or "", table)
        self.assertIn("quick, warm, 1 thread: 2.00x rival (least 2.00x), 2.00x the best peer", table)
        self.assertRegex(table, r"(?s)slow: .*: chunk 3, at 4.39 GB/s.*150% of .* GB/s L3, SUSPECT")
        self.assertIn("| 5.81 us (1.00x) | 1.32 us (4.35x) |", self.printed("markdown"))
        entries = json.loads(self.printed("gbench"))["benchmarks"]
        times = [entry["real_time"] / 1e9 for entry in entries if entry["run_type"] == "aggregate"]
        np.testing.assert_allclose(times, [row["median_s"] for row in whole_rows if row["status"] == "ok"])

    def test_the_report(self):
        findings = self.ridge("report", WHOLE, PART, "-o", "page.html").stdout.splitlines()
        kinds = [
            "failed",
            "throttled",
            "incomplete",
            "missing",
            "slow chunk",
            "slow device",
            "2 files, 3 devices",
        ]
        self.assertEqual([line.split(":")[0] for line in findings], kinds)
        data = json.loads(re.search(r'(\{"files":.*)</script>', Path("page.html").read_text())[1])
        for run, name in zip(data["runs"], (WHOLE, PART), strict=True):
            self.assertEqual(run["machine"], load(name)["machine"])
            for shown, row in zip(run["results"], load(name)["results"], strict=True):
                for field, value in row.items():
                    if isinstance(value, float) or (isinstance(value, list) and value):
                        np.testing.assert_allclose(shown[field], np.sort(value, None), rtol=1e-4)
                    else:
                        self.assertEqual(shown.get(field) or None, value or None, field)

    def verdicts(self, old, new):
        comparison = json.loads(self.ridge("compare", old, new, "--format", "json", status=1).stdout)
        return Counter(case["verdict"] for case in comparison["cases"])

    def test_comparisons(self):
        self.assertEqual(self.verdicts(WHOLE, PART), {"slower": 1, "same": 2, "missing": 14, "removed": 6})
        self.assertEqual(
            self.verdicts(PART, WHOLE),
            {"faster": 1, "same": 2, "new": 14, "wrong": 2, "error": 2, "skipped": 2},
        )

    def everything(self):
        findings = self.ridge("report", WHOLE, PART, "--fail-on-outlier", status=1).stdout
        comparison = self.ridge("compare", WHOLE, PART, status=1).stdout
        return [findings, comparison, *map(self.printed, FORMATS)]

    def test_fields_of_later_releases(self):
        before = self.everything()
        machine = self.document["machine"]
        for part in [self.document, machine, *machine["devices"], *self.rows]:
            part |= {"joules": 1.5, "counters": {"cycles": [1, 2]}, "tags": ["a", None]}
        Path(WHOLE).write_text(json.dumps(self.document))
        self.assertEqual(self.everything(), before)
        self.assertEqual(json.loads(self.printed("json")), self.document)

    def test_saved_again_by_an_editor_or_a_data_frame(self):
        before = self.everything()
        for row in self.rows:
            row |= {
                "threads": float(row["threads"]),
                "chunk": float(row["chunk"]) if "chunk" in row else None,
            }
            row |= {
                field: None for field in ("verdict", "note", "throttled", "best_peer") if field not in row
            }
        Path(WHOLE).write_text(json.dumps(self.document, indent="\t"), encoding="utf-8-sig", newline="\r\n")
        self.assertEqual(self.everything(), before)

    def test_what_would_be_misread_is_refused(self):
        text = Path(WHOLE).read_text()
        for old, new, saying in [
            ('"threads": 1', '"threads": "1"', 'results[0]: its "threads" is not a whole number'),
            ('"chunk": 0', '"chunk": 0.5', 'its "chunk" is not a whole number'),
            ('"samples_s": [0.0004', '"samples_s": ["0.0004"', 'its "samples_s" is not a list of numbers'),
            ('"complete": true', '"complete": "true"', 'its "complete" is not true or false'),
            ('"rank": 0', '"rank": "0"', 'machine: its "rank" is not a whole number'),
            ('"status": "wrong"', '"status": "wrong", "status": "ok"', "duplicate object key"),
        ]:
            Path(WHOLE).write_text(text.replace(old, new, 1))
            self.refuses("report", WHOLE, "--format", "csv", saying=saying)
        Path(WHOLE).write_text(text, encoding="utf-16")
        self.refuses("report", WHOLE, "--format", "csv", saying="not JSON in UTF-8")


class ResultsWithLaunches(CommandTest):
    PATH = STORED / "2.0/results.json"

    def test_the_manual_names_every_field(self):
        manual, document = (SOURCE / "docs/results.md").read_text(), load(self.PATH)
        row, contest = document["results"][0], document["best"][0]
        for part in [document, row, row["launches"][0], contest, contest["values"][0]]:
            self.assertEqual([field for field in part if f"`{field}`" not in manual], [])

    def test_the_table_names_the_winners(self):
        table = self.ridge("report", self.PATH, "--format", "table").stdout
        self.assertRegex(table, r"size=64/layout=nn +portable +cpu +threads=2 +22.5 us +1 \(\+1%\)")
        self.assertNotIn("-0%", table)

    def test_the_launches_count_as_evidence(self):
        document = load(self.PATH)
        row = document["results"][1]
        row |= {"median_s": row["median_s"] * 1.4, "samples_s": [time * 1.4 for time in row["samples_s"]]}
        Path("slower.json").write_text(json.dumps(document))
        self.ridge("compare", self.PATH, self.PATH)
        self.assertIn("1 slower", self.ridge("compare", self.PATH, "slower.json", status=1).stdout)


if __name__ == "__main__":
    unittest.main()
