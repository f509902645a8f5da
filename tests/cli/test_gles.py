"""The commands on the gles device."""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

import numpy as np
from support import SOURCE, CommandTest, need_device

EXAMPLES = SOURCE / "examples/kernels"
GLES = need_device("gles")
ON_GLES = ("--device", "gles")


class Device(CommandTest):
    def test_the_renderer_is_named(self):
        self.assertRegex(GLES, r"\w.* \(OpenGL ES 3\.\d")

    def test_a_missing_driver_is_named_with_its_cure(self):
        without = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "none.json"}
        done = self.ridge(
            "run", EXAMPLES / "pi.js", "--output", 1, *ON_GLES, "-o", "out.npy", status=2, env=without
        )
        self.assertRegex(done.stderr, "gles is unavailable: .*libegl-mesa0")

    def test_matmul(self):
        generator = np.random.default_rng(1)
        a, b = (generator.integers(-4, 5, shape).astype(np.float32) for shape in [(33, 17), (17, 5)])
        np.save("a.npy", a)
        np.save("b.npy", b)
        self.ridge("matmul", "a.npy", "b.npy", *ON_GLES, "-o", "c.npy")
        np.testing.assert_array_equal(np.load("c.npy"), a @ b)

    def test_the_suite_times_both_shaders_the_classic_way(self):
        rows = self.bench("matmul", *ON_GLES, "--filter", "classic", "--set", "size=7", "--set", "layout=tn")
        self.assertEqual(
            [(row["variant"], row["status"]) for row in rows], [("packed", "ok"), ("unpacked", "ok")]
        )
        for row in rows:
            self.assertEqual(row["baseline"], "unpacked")
            self.assertIn("and one download", row["note"])

    def test_other_operators_are_refused(self):
        np.save("x.npy", np.zeros(3, np.float32))
        self.refuses(
            "repeat", "x.npy", "--inner", 2, *ON_GLES, "-o", "y.npy", saying="does not run on this device"
        )
        self.refuses("bench", "embedding", *ON_GLES, saying="no case has a variant to run on gles")
        rows = self.bench("memory", *ON_GLES, "--filter", "levels")
        self.assertEqual(
            {(row["status"], row["reason"]) for row in rows},
            {("skipped", "memory probes do not run on gles")},
        )

    def test_arithmetic_keeps_its_order_without_precise(self):
        Path("k.js").write_text(
            "v => { const t = v[this.thread.x];"
            "return [t + 1e4 - 1e4, t * 0.1 * 10, t / 3, Math.log1p(t * 1e-20)]; }"
        )
        call = ("run", "k.js", "random:999", "--output", 999)
        self.ridge(*call, "--device", "reference", "-o", "expected.npy")
        self.ridge(
            *call, *ON_GLES, "-o", "actual.npy", env=os.environ | {"MESA_GLES_VERSION_OVERRIDE": "3.0"}
        )
        np.testing.assert_array_equal(np.load("actual.npy"), np.load("expected.npy"))

    def test_an_endless_loop_ends_in_an_error_however_large_the_output(self):
        Path("k.js").write_text(
            "function () { let i = this.thread.x; while (i >= 0) i = i * 3 & 255; return i; }"
        )
        self.refuses("run", "k.js", "--output", "4000,4000", *ON_GLES, "-o", "out.npy", saying=" loop")

    def test_doubles_are_done_in_software(self):
        Path("k.js").write_text("(t) => t[1] / 3 - t[0]")
        np.save("t.npy", [1.7e9, 5.1e9 + 0.1])
        self.ridge("run", "k.js", "t.npy", "--output", 1, "--dtype", "float64", *ON_GLES, "-o", "out.npy")
        self.assertEqual(np.load("out.npy")[0], (5.1e9 + 0.1) / 3 - 1.7e9)


class Emit(CommandTest):
    @unittest.skipUnless(shutil.which("glslangValidator"), "needs glslang-tools")
    def test_the_reference_compiler_takes_every_part_of_a_shader(self):
        Path("k.js").write_text(
            "function (v, n, t) { const list = [1, 2]; let sum = 0;"
            "for (let i = 0; i < n; i++) { if (v[i] > t) break;"
            "list[i & 1] += Math.pow(v[i], t) % 3; sum += i * n; }"
            "return [sum, list[0], Math.random(), Math.floor(sum / n), this.thread.x % 3]; }"
        )
        self.ridge(
            "emit",
            "k.js",
            "random:9",
            5,
            0.5,
            "--output",
            "9,2",
            "--checked",
            "--target",
            "glsl",
            "-o",
            "k.frag",
        )
        shader = Path("k.frag").read_text()
        self.assertTrue(shader.startswith("#version 300 es\n"))
        for version in ("300", "320"):
            Path("k.frag").write_text(shader.replace("300", version, 1))
            done = subprocess.run(["glslangValidator", "k.frag"], capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 0, done.stdout)

    def test_too_many_cells_are_refused(self):
        call = ("emit", EXAMPLES / "map.js", "random:4", "--output", "20000,20000", "--target", "glsl")
        self.refuses(*call, saying="a shader can have 268435456")


if __name__ == "__main__":
    unittest.main()
