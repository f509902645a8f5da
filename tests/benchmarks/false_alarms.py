"""Measures how often Ridge's verdicts are wrong: false_alarms.py BUILD_FOLDER saved|run|chunks [RUNS]

Run it on a machine that is otherwise idle. The cases are in workloads.c. A busy machine has two neighbours
that each spin, or copy memory, for up to a second and then rest for as long."""

import contextlib
import itertools
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

build, kind = Path(sys.argv[1]).resolve(), sys.argv[2]
runs = int(sys.argv[3]) if len(sys.argv) > 3 else {"saved": 11, "run": 100, "chunks": 100}[kind]


def neighbour():
    memory = bytearray(64 << 20)
    while True:
        end, copies = time.monotonic() + random.uniform(0.05, 1), random.random() < 0.5
        while time.monotonic() < end:
            bytes(memory if copies else 0)
        time.sleep(random.uniform(0.05, 1))


@contextlib.contextmanager
def machine(state):
    neighbours = [multiprocessing.Process(target=neighbour) for _ in range(2 if state == "busy" else 0)]
    for process in neighbours:
        process.start()
    try:
        yield
    finally:
        for process in neighbours:
            process.kill()


def run(*command):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)


def slower_cases(*arguments):
    cases = json.loads(run(build / "ridge", "compare", *arguments, "--format", "json").stdout)["cases"]
    return [case["verdict"] == "slower" for case in cases]


def report(what, outcomes):
    outcomes = list(outcomes)
    print(f"{what}: {sum(outcomes)} of {len(outcomes)}", flush=True)


def save(program, name):
    run(f"./{program}", "thirty", "--quick", "-o", f"{name}.json")
    return f"{name}.json"


def saved():
    quiet = [save("usual", f"quiet{number}") for number in range(runs)]
    slow = [save("slow25", f"slow{number}") for number in range(runs // 2)]
    with machine("busy"):
        busy = [save("usual", f"busy{number}") for number in range(runs)]
    for what, pairs in [
        ("quiet", itertools.permutations(quiet, 2)),
        ("busy", itertools.permutations(busy, 2)),
        ("quiet, then busy", itertools.product(quiet, busy)),
    ]:
        report(f"one build fails, {what}", (any(slower_cases(*pair)) for pair in pairs))
    caught = [slower_cases(*pair) for pair in itertools.product(quiet, slow)]
    for what, cases in (
        ("arithmetic", slice(0, 30, 2)),
        ("in L2", slice(1, 12, 2)),
        ("past L2", slice(13, 30, 2)),
    ):
        report(f"25% slower is caught, {what}", (each for row in caught for each in row[cases]))


def in_turns():
    flags = ["real", "--threshold", 3]
    report("one build fails", (any(slower_cases("--run", "usual", "usual", *flags)) for _ in range(runs)))
    caught = [slower_cases("--run", "usual", "slow5", *flags) for _ in range(runs)]
    for number, what in enumerate(["arithmetic", "reads from L3", "reads from DRAM"]):
        report(f"5% more work is caught, {what}", (row[number] for row in caught))


def has_outlier(program, *arguments):
    run(program, *arguments, "--quick", "-o", "chunks.json")
    return run(build / "ridge", "report", "chunks.json", "--fail-on-outlier").returncode == 1


def chunks():
    memory = [build / "ridge", "bench", "memory", "--filter", "chunks"]
    for state in "quiet", "busy":
        with machine(state):
            report(
                f"a healthy machine has a slow chunk, {state}", (has_outlier(*memory) for _ in range(runs))
            )
            report(
                f"one planted at 20% is found, {state}",
                (has_outlier("./slow25", "parts") for _ in range(runs)),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in "usual", "slow5", "slow25":
            Path(name).symlink_to(build / "workload_benchmarks")
        {"saved": saved, "run": in_turns, "chunks": chunks}[kind]()
