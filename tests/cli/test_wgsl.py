"""`ridge emit --target wgsl`: its shaders run on WebGPU when they are bound as their first comment says."""

import json
import re
import subprocess
import unittest
from pathlib import Path

import numpy as np
from support import SOURCE, CommandTest
from test_report import BROWSER

EXAMPLES = SOURCE / "examples/kernels"


def words_of(array):
    data = array.tobytes()
    return np.frombuffer(data + bytes(-len(data) % 16), np.uint32).tolist()


def job_for(code, values, result):
    """All that this knows of the shader comes from its comment, and from the length of `numbers`."""
    numbers = np.zeros((int(re.search(r"numbers: array<vec4u, (\d+)>", code)[1]), 4), np.uint32)
    place, first = re.search(r"numbers\[(\d)\]\.xy must be \((\d), 0\)", code).groups()
    numbers[int(place), 0] = int(first)
    for argument, place, form in re.findall(r"// Argument (\d+) is numbers\[(\d+)\]\.xy: (.*)", code):
        value = np.array([values[int(argument) - 1]], np.float64 if "float64" in form else np.float32)
        numbers[int(place)] = words_of(value)
    buffers = {0: words_of(numbers)}
    arrays = re.findall(r"// (Argument|Result) (\d+), of (\w+), starts at byte 0 of binding (\d)", code)
    for kind, number, dtype, binding in arrays:
        array = values[int(number) - 1] if kind == "Argument" else np.ones_like(result)
        assert array.dtype == dtype
        buffers[int(binding)] = words_of(array)
    for binding in re.findall(r"// Binding (\d) is 32 bytes of zeros", code):
        buffers[int(binding)] = [0] * 8
    dispatch = [int(count) for count in re.search(r"Dispatch (\d+) x (\d+) x (\d+)", code).groups()]
    return {"code": code, "dispatch": dispatch, "buffers": [buffers[i] for i in range(len(buffers))]}


class Emit(CommandTest):
    def job(self, source, values, expected, *flags):
        Path("k.js").write_text(source)
        words = [f"{i}.npy" if isinstance(value, np.ndarray) else value for i, value in enumerate(values)]
        for word, value in zip(words, values, strict=True):
            if isinstance(value, np.ndarray):
                np.save(word, value)
        flags += ("--output", ",".join(map(str, expected.shape[::-1])), "--dtype", expected.dtype.name)
        self.ridge("emit", "k.js", *words, *flags, "--target", "wgsl", "-o", "k.wgsl")
        return job_for(Path("k.wgsl").read_text(), values, expected)

    @unittest.skipUnless(BROWSER, "Chromium is not installed")
    def test_shaders_give_numpys_results(self):
        generator = np.random.default_rng(1)
        a, b = (generator.integers(-4, 5, shape).astype(np.float32) for shape in [(13, 12), (12, 70)])
        doubles = generator.random(37)
        small = generator.integers(0, 256, 37).astype(np.uint8)
        trials = [
            ((EXAMPLES / "matmul.js").read_text(), [a, b], a @ b, "--const", "size=12"),
            ("(a, t) => a[this.thread.y][this.thread.x] * t", [a, 0.3], a * np.float32(0.3)),
            ("(v, t) => v[this.thread.x] / t", [doubles, 0.3], doubles / 0.3),
            ("(v, n) => v[this.thread.x] + n", [small, 200], small + np.uint8(200)),
        ]
        checked = ("(v, n) => v[this.thread.x + n]", [small, 1], small, "--checked")
        Path("jobs.json").write_text(json.dumps([self.job(*trial) for trial in [*trials, checked]]))
        command = ["node", SOURCE / "js/test/shaders/run_wgsl.mjs", "jobs.json"]
        *outcomes, faulty = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        for (_, _, expected, *_), buffers in zip(trials, outcomes, strict=True):
            actual = np.array(buffers[-1], np.uint32).view(expected.dtype)[: expected.size]
            np.testing.assert_array_equal(actual, expected.ravel())
        self.assertTrue(any(faulty[-1]))

    def test_too_many_cells_are_refused(self):
        call = ("emit", EXAMPLES / "map.js", "random:4", "--output", "30000,30000", "--target", "wgsl")
        self.refuses(*call, saying="a shader can index 2147483647")


if __name__ == "__main__":
    unittest.main()
