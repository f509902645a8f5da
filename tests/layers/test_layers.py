"""Dependencies point one way, as docs/architecture.md says."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

LIBRARY = {"core", "device", "ops", "compiler", "io", "bench", "report"}

# The folders whose private headers each folder may include, besides its own.
ALLOWED = {
    "include": set(),
    "core": set(),
    "device": {"core"},
    "ops": {"core", "device"},
    "compiler": {"core", "device"},
    "io": {"core", "device", "ops"},
    "bench": LIBRARY,
    "report": {"core", "io", "bench"},
    # Suites reach the harness, the operators and the devices as users do. From core they take only utilities.
    "suites": {"core"},
    "peers": {"core", "suites"},
    "cli": LIBRARY | {"suites"},
    "python": {"core", "ops", "io"},
    "examples": set(),
}

# The same within the compiler, from the bottom up, as docs/compiler.md says. Its other folders are targets.
COMPILER_STAGES = ["ir", "passes", "front", "lower", "library", "targets"]

# A linear layer is a matrix product, and builds on these parts of matmul.
MATMULS_TILES = {f"ops/matmul/{name}.h" for name in ("kernels", "lanes", "strip")}

EXCEPTIONS = {
    ("src/suites/kernel_modes.h", "compiler/limits.h"),  # Sizes an array by the most inputs of a kernel.
    ("src/suites/kernel_modes.c", "compiler/kernel.h"),  # Counting a kernel's work is no public call.
    ("python/src/bench.c", "bench/harness.h"),  # Nor is answering `ridge compare --run`.
    ("python/src/bench.c", "bench/case.h"),  # Nor is timing a call in the judge's other processes.
    ("python/src/contexts.c", "device/context.h"),  # Lending a context PyTorch's threads is no public call.
    ("src/suites/device_memset.c", "device/context.h"),  # The driver's memset is no public call.
    ("src/suites/embedding_pytorch.c", "bench/case.h"),  # Nor is asking whether a run has peers.
}


def folder_of(path):
    return path.removeprefix("src/").partition("/")[0]


def includes():
    """Each (file, header) in which the header is named with its folder."""
    for top in ("include", "src", "cli", "peers", "python", "examples"):
        for file in (ROOT / top).rglob("*"):
            if file.suffix in (".c", ".h", ".cpp", ".cu") and "node_modules" not in file.parts:
                for header in re.findall(r'(?m)^\s*#\s*include "(\w.*/.*)"', file.read_text()):
                    yield str(file.relative_to(ROOT)), header


class Layers(unittest.TestCase):
    edges = frozenset(includes())

    def test_folders_include_only_what_is_below_them(self):
        self.assertIn(("cli/main.c", "cli/command.h"), self.edges)
        upward = {
            (file, header)
            for file, header in self.edges
            if folder_of(header) not in ALLOWED[folder_of(file)] | {folder_of(file)}
        }
        self.assertEqual(upward - EXCEPTIONS, set())

    def test_the_compilers_stages_include_only_earlier_ones(self):
        for file, header in self.edges:
            own, other = re.match(r"src/compiler/(\w+)/", file), re.match(r"compiler/(\w+)/", header)
            if own and other and own[1] != other[1] and (own[1], other[1]) != ("native", "llvm"):
                self.assertIn(
                    other[1], [*COMPILER_STAGES, own[1]][: [*COMPILER_STAGES, own[1]].index(own[1])], file
                )

    def test_operators_do_not_include_one_another(self):
        for file, header in self.edges:
            shares_tiles = file.startswith("src/ops/linear/") and header in MATMULS_TILES
            if folder_of(file) == folder_of(header) == "ops" and not shares_tiles:
                self.assertEqual(header.split("/")[1], file.split("/")[2], f"{file} includes {header}")


if __name__ == "__main__":
    unittest.main()
