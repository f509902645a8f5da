"""Runs `serve` of one of the judge's modules, in any Python: start.py MODULE ARGUMENT...

The package is loaded from where this file is. Putting its parent on the path could bring along the packages
of another Python.
"""

import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path


def what_is_missing() -> str:
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"{sys.executable} is too old: the judge needs Python 3.11 or later, with PyTorch"
    for module, name in (("torch", "PyTorch"), ("numpy", "numpy")):
        if importlib.util.find_spec(module) is None:
            return (
                f"{sys.executable} has no {name}, which the judge needs; install it there, or put a Python "
                "that has it first on PATH"
            )
    return ""


def main(module: str, *arguments: str) -> None:
    package = Path(__file__).absolute().parent.parent
    sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).resolve().parent]
    if missing := what_is_missing():
        os.write(3, json.dumps({"refused": missing}).encode() + b"\n")
        return
    spec = importlib.util.spec_from_file_location("ridge", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["ridge"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["ridge"])
    importlib.import_module(f"ridge._judge.{module}").serve(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
