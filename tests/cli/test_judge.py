"""`ridge judge` where there is no PyTorch. The judging itself is tested in python/tests/test_judge.py."""

import os
import unittest
import venv
from pathlib import Path

from support import CommandTest


class WithoutPyTorch(CommandTest):
    def assert_lacks(self, words, done):
        has_package = os.environ.get("RIDGE_HAS_PYTHON") != "0"
        self.assertIn(words if has_package else "built without its Python package", done.stderr)

    def test_it_says_which_python_lacks_it(self):
        venv.create("bare", symlinks=True)
        folder = Path("bare/bin").absolute()
        done = self.ridge("judge", "task.py", status=2, env=os.environ | {"PATH": str(folder)})
        self.assert_lacks(f"{folder}/python3 has no PyTorch", done)

    def test_it_says_that_there_is_no_python(self):
        done = self.ridge("judge", "task.py", status=2, env=os.environ | {"PATH": os.getcwd()})
        self.assert_lacks("needs a Python with PyTorch: cannot start python3", done)

    def test_bad_flags_need_no_python(self):
        self.refuses("judge", saying="TASK.py")
        self.refuses("judge", "task.py", "--dtype", "int8", saying="float32,float16")
        self.refuses("judge", "task.py", "--inputs", "some", saying="--inputs is 'some'")


if __name__ == "__main__":
    unittest.main()
