"""Starts the `ridge` command that the wheel carries."""

import os
import signal
import sys
from pathlib import Path

from . import _core


def main() -> None:
    # Python ignores it, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = str(Path(_core.__file__).with_name("ridge"))
    os.environ["RIDGE_JUDGE_PYTHON"] = sys.executable
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
