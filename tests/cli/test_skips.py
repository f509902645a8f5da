"""A test that lacks its device reports a skip, or fails if RIDGE_REQUIRE_DEVICES names the device."""

import os
import subprocess
import sys
import unittest

from support import BUILD, SOURCE

NO_DRIVERS = {"OCL_ICD_VENDORS": "none.icd", "__EGL_VENDOR_LIBRARY_FILENAMES": "none.json"}


def run(*command, required, only="*"):
    environment = {name: value for name, value in os.environ.items() if name != "RIDGE_TEST_DEVICES"}
    environment |= NO_DRIVERS | {"RIDGE_REQUIRE_DEVICES": required, "RIDGE_TEST_ONLY": only}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


class Skips(unittest.TestCase):
    def test_whole_programs(self):
        for command in [BUILD / "test_gles"], [sys.executable, SOURCE / "tests/cli/test_gles.py"]:
            self.assertEqual(run(*command, required="wasm").returncode, 77)
            self.assertEqual(run(*command, required="wasm,gles").returncode, 1)

    def test_one_test_among_others(self):
        program, only = BUILD / "test_devices", "opencl_gives*"
        self.assertIn("[  SKIPPED ] opencl_gives", run(program, required="", only=only).stdout)
        done = run(program, required="opencl", only=only)
        self.assertEqual(done.returncode, 1)
        self.assertIn("RIDGE_REQUIRE_DEVICES names it", done.stdout)


unittest.main()
