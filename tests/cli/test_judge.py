"""`ridge judge` where there is no PyTorch. The judging itself is tested in python/tests/test_judge.py."""

import os
import unittest
import venv
from pathlib import Path

from support import CommandTest


class WithoutPyTorch(CommandTest):
    def test_it_says_which_python_lacks_it(self):
        venv.create("bare", symlinks=True)
        folder = Path("bare/bin").absolute()
        done = self.ridge("judge", "task.py", status=2, env=os.environ | {"PATH": str(folder)})
        self.assertIn(f"{folder}/python3 has no PyTorch", done.stderr)

    def test_it_says_that_there_is_no_python(self):
        done = self.ridge("judge", "task.py", status=2, env=os.environ | {"PATH": os.getcwd()})
        self.assertIn("needs a Python with PyTorch: cannot start python3", done.stderr)

    def test_bad_flags_need_no_python(self):
        self.refuses("judge", saying="TASK.py")
        self.refuses("judge", "task.py", "--dtype", "int8", saying="float32,float16")
        self.refuses("judge", "task.py", "--inputs", "some", saying="--inputs is 'some'")


if __name__ == "__main__":
    unittest.main()
