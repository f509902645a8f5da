"""What the tests of the command share."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RIDGE_BUILD", SOURCE / "build"))
PEERS = os.environ.get("RIDGE_PEERS", "")
ALL = "RIDGE_TEST_ALL" in os.environ

# What an output holds before a test replaces it. It is a table file, since `ridge quantize` replaces no
# other.
_OLD_HEADER = b'{"__metadata__":{"format_version":"1"}}'
OLD = len(_OLD_HEADER).to_bytes(8, "little") + _OLD_HEADER


def is_required(device):
    """RIDGE_REQUIRE_DEVICES names the devices whose absence is a failure, and not a skip."""
    return device in os.environ.get("RIDGE_REQUIRE_DEVICES", "").split(",")


def need_device(name):
    """Its line in `ridge devices`. If it is missing, the process exits as skipped or as failed."""
    listing = subprocess.run([BUILD / "ridge", "devices"], capture_output=True, text=True, check=True).stdout
    line = next(line for line in listing.splitlines() if line.startswith(name))
    if "unavailable" in line:
        print(line)
        sys.exit(1 if is_required(name) else 77)
    return line


def wait_for_output(child):
    """Until the process has opened the file that will replace its output in this folder."""
    while child.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            for descriptor in Path(f"/proc/{child.pid}/fd").iterdir():
                target = Path(os.readlink(descriptor))
                if target.parent == Path.cwd() and target.name.endswith((".tmp", " (deleted)")):
                    return
        time.sleep(0.002)


class CommandTest(unittest.TestCase):
    """Runs each test in an empty folder of its own."""

    program = BUILD / "ridge"

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def ridge(self, *arguments, status=0, **options):
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}{done.stderr}")
        return done

    def refuses(self, *arguments, saying):
        """The command exits 2 with these words, prints no result, and leaves no file behind."""
        before = sorted(os.listdir())
        done = self.ridge(*arguments, status=2)
        self.assertIn(saying, done.stderr)
        self.assertEqual(done.stdout, "")
        self.assertEqual(sorted(os.listdir()), before)

    def bench(self, *arguments, status=0, **options):
        """The rows of a run that spends almost no time on timing."""
        done = self.ridge(
            "bench",
            "--launches",
            1,
            *arguments,
            "--seconds",
            0.001,
            "--format",
            "json",
            status=status,
            **options,
        )
        return json.loads(done.stdout)["results"]
