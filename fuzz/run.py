#!/usr/bin/python3
"""Runs a fuzz target of the sanitize preset. Other flags are libFuzzer's, or name saved inputs to run again.

fuzz/run.py kernel -max_total_time=600
"""

import argparse
import os
import shutil
from pathlib import Path

from seeds import SEEDS, SOURCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=SEEDS)
    parser.add_argument("--build", type=Path, default=SOURCE / "build/sanitize")
    parser.add_argument("--fresh", action="store_true", help="start from the seeds alone, in another folder")
    given, flags = parser.parse_known_args()

    folder = given.build / "fuzz" / ("fresh" if given.fresh else "corpus") / given.target
    if given.fresh:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    replays = any(not flag.startswith("-") for flag in flags)
    for number, seed in enumerate([] if replays else SEEDS[given.target]()):
        (folder / f"seed-{number}").write_bytes(seed)

    program = given.build / f"fuzz_{given.target}"
    options = {"LSAN_OPTIONS": f"print_suppressions=0:suppressions={SOURCE / 'tests/support/leaks.txt'}"}
    # The sanitizer guesses the size of a plugin's thread-local block from its address, and crashes if wrong.
    options["ASAN_OPTIONS"] = "intercept_tls_get_addr=0"
    usual = [f"-artifact_prefix={folder}-", "-max_len=8192", "-print_final_stats=1", "-reload=0"]
    os.execve(program, [program, *usual, *flags, *([] if replays else [folder])], os.environ | options)


if __name__ == "__main__":
    main()
