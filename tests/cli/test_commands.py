"""What every command does alike."""

import re
import unittest
from pathlib import Path

import numpy as np
from support import SOURCE, CommandTest


class Commands(CommandTest):
    def names(self):
        listing = self.ridge("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        names = [line.split()[0] for line in listing.splitlines()]
        self.assertLessEqual({"devices", "bench", "quantize", "lookup"}, set(names))
        return names

    def test_help_has_examples(self):
        for name in self.names():
            self.assertRegex(
                self.ridge(name, "--help").stdout, rf"(?s)Usage: ridge {name}.*Examples?:.*ridge {name}"
            )

    def test_no_example_is_wrapped(self):
        for command in [*map(str.split, self.names()), ["bench", "--kernel", "k.js"]]:
            examples = re.search(r"(?s)Examples?:\n(.*?)(\n\n|$)", self.ridge(*command, "--help").stdout)[1]
            self.assertNotRegex(examples, r"(?m)^\S")

    def test_help_takes_a_command(self):
        self.assertEqual(self.ridge("help", "lookup").stdout, self.ridge("lookup", "--help").stdout)
        self.refuses("help", "quantise", saying="there is no command 'quantise'")

    def test_the_version_is_the_headers(self):
        version = re.search(r'RIDGE_VERSION "(.*)"', (SOURCE / "include/ridge/base.h").read_text())[1]
        self.assertEqual(self.ridge("--version").stdout, f"ridge {version}\n")
        major, minor, patch = map(int, version.split("."))
        self.assertIn(
            f"RIDGE_VERSION_NUMBER {major * 10000 + minor * 100 + patch} ",
            (SOURCE / "include/ridge/base.h").read_text(),
        )

    def test_the_flags_are_the_released_ones(self):
        """A new flag is added to the list. No line ever leaves it."""
        flags = set()
        for command in [*map(str.split, self.names()), ["bench", "--kernel", "k.js"]]:
            usage = self.ridge(*command, "--usage").stdout
            for flag, value in re.findall(r"\[(--[\w-]+|-\w)([] =])", usage):
                flags.add(f"{' '.join(command[:2])} {flag}{'' if value == ']' else ' VALUE'}")
        self.assertEqual(sorted(flags), (SOURCE / "tests/abi/flags.txt").read_text().splitlines())

    def test_unknown_commands_and_flags(self):
        self.refuses(saying="Usage: ridge COMMAND")
        self.refuses("quantise", saying="there is no command 'quantise'")
        for name in self.names():
            self.refuses(name, "--frobnicate", saying="'--frobnicate'")

    def test_missing_and_bad_arguments(self):
        self.refuses("quantize", "--bits", 4, "-o", "t", saying="a file of weights is missing")
        self.refuses("quantize", "w.npy", "--bits", 4, saying="-o TABLES.safetensors is missing")
        self.refuses("quantize", "w.npy", "--bits", 5, saying="bits is '5'; it must be one of 2,4,8")
        self.refuses("quantize", "w.npy", "--prune", "70%", saying="--prune is '70%'")
        self.refuses("quantize", "w.npy", "--prune", "nan", saying="--prune is 'nan'")
        self.refuses("lookup", "t", "-o", "out.npy", saying="--indices is missing")
        self.refuses("lookup", "t", "--threads", 0, saying="--threads is '0'")
        self.refuses("lookup", "t", "-i", "i.npy", "-o", "out.npy", "--device", "abacus", saying="abacus")

    def test_an_output_cannot_replace_weights_tables_or_source(self):
        np.save("w.npy", np.ones((4, 8)))
        np.save("i.npy", [[0, 1]])
        np.save("keep.npy", [1, 0, 1, 1])
        Path("k.js").write_text("() => 1")
        Path("link").symlink_to("w.npy")
        self.ridge("quantize", "w.npy", "--bits", 4, "-o", "t")
        before = {path: path.read_bytes() for path in Path().iterdir()}
        for line in [
            "quantize w.npy --bits 4 -o ./w.npy",
            "quantize w.npy --bits 4 -o link",
            "quantize w.npy --bits 4 --keep keep.npy -o keep.npy",
            "lookup t --indices i.npy -o t",
            "lookup t --indices i.npy -o i.npy",
            "emit k.js --output 1 --target wasm -o k.js",
            "bench --kernel k.js --output 1 -o k.js",
        ]:
            self.refuses(*line.split(), saying="would replace the input")
        self.refuses("run", "k.js", "--output", 1, "-o", "k.js", saying="must end in .npy, .png or")
        self.assertEqual({path: path.read_bytes() for path in Path().iterdir()}, before)

    def test_devices_lists_the_host(self):
        listing = self.ridge("devices").stdout
        self.assertRegex(listing, r"(?m)^cpu\b")
        self.assertRegex(listing, r"(?m)^reference\b")
        self.assertNotIn("\x1b", listing)


if __name__ == "__main__":
    unittest.main()
