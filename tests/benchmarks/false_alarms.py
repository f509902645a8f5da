"""Measures how often `ridge compare --run` is wrong: false_alarms.py BUILD_FOLDER [COMPARISONS]

Each comparison has three cases (workloads.c). It compares a build with itself, and then with one that does
10% more work in every case. Run it on a machine that is otherwise idle."""

import collections
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

build = Path(sys.argv[1]).resolve()
comparisons = int(sys.argv[2]) if len(sys.argv) > 2 else 100
with tempfile.TemporaryDirectory() as folder:
    for name in ("usual", "slow"):
        Path(folder, name).symlink_to(build / "workload_benchmarks")
    for new in ("usual", "slow"):
        verdicts, launches = collections.Counter(), collections.Counter()
        alarms = in_every_case = 0
        started = time.monotonic()
        for _ in range(comparisons):
            command = [build / "ridge", "compare", "--run", "usual", new, "real", "--format", "json"]
            done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
            cases = json.loads(done.stdout)["cases"]
            alarms += done.returncode == 1
            in_every_case += all(case["verdict"] == "slower" for case in cases)
            verdicts.update((case["case"], case["verdict"]) for case in cases)
            launches.update({case["case"]: case["launches"] for case in cases})
        seconds = (time.monotonic() - started) / comparisons
        print(f"usual against {new}, {seconds:.1f} s each")
        print(f"  {alarms} of {comparisons} failed, {in_every_case} of them in every case")
        for (case, verdict), count in sorted(verdicts.items()):
            print(f"  {case}: {count} {verdict} ({launches[case] / comparisons:.1f} launches)")
