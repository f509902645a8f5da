"""ridge run, ridge emit, ridge bench --kernel and the kernels suite."""

import json
import signal
import struct
import subprocess
import time
import unittest
import zlib
from pathlib import Path

import numpy as np
from support import BUILD, SOURCE, CommandTest, is_required, wait_for_output

EXAMPLES = SOURCE / "examples" / "kernels"
NATIVE = (BUILD / "plugins" / "llvm.so").exists() or is_required("cpu")
needs_llvm = unittest.skipUnless(NATIVE, "this build has no LLVM")


def write_png(path, rows, colour_type, depth=8, extra=()):
    """`rows` is (height, width, channels), top row first."""
    header = struct.pack(">IIBBBBB", rows.shape[1], rows.shape[0], depth, colour_type, 0, 0, 0)
    pixels = b"".join(b"\0" + row.astype(f">u{depth // 8}").tobytes() for row in rows)
    chunks = [(b"IHDR", header), *extra, (b"IDAT", zlib.compress(pixels)), (b"IEND", b"")]
    body = b"".join(
        struct.pack(">I", len(d)) + n + d + struct.pack(">I", zlib.crc32(n + d)) for n, d in chunks
    )
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + body)


class KernelTest(CommandTest):
    def command(self, source, *arguments):
        if not isinstance(source, Path):
            Path("k.js").write_text(source)
            source = "k.js"
        return ("run", *(() if NATIVE else ("--device", "reference")), source, *arguments)

    def compute(self, source, *arguments):
        self.ridge(*self.command(source, *arguments, "-o", "out.npy"))
        return np.load("out.npy")

    def refuses_kernel(self, source, *arguments, saying):
        self.refuses(*self.command(source, "--output", 2, "-o", "out.npy", *arguments), saying=saying)


class Run(KernelTest):
    def test_matmul_sums_in_source_order(self):
        random = np.random.default_rng(1)
        a, b = random.random((70, 45), np.float32), random.random((45, 83), np.float32)
        np.save("a.npy", a)
        np.save("b.npy", b)
        expected = np.zeros((70, 83), np.float32)
        for i in range(45):
            expected += a[:, i, None] * b[i]
        product = self.compute(
            EXAMPLES / "matmul.js", "a.npy", "b.npy", "--const", "size=45", "--output", "83,70"
        )
        np.testing.assert_array_equal(product, expected, strict=True)

    def test_numbers_of_every_spelling(self):
        arguments = ("-3", "-.5", "true", "16777217", "16777217.0", "1e2", "--const", "c=-2")
        values = self.compute(
            "(a, b, c, d, e, f) => [a, b, c, d, e, f, this.constants.c]",
            *arguments,
            "--output",
            1,
            "--dtype",
            "float64",
            "--precision",
            "f32",
        )
        self.assertEqual(values.tolist(), [[-3, -0.5, 1, 16777217, 16777216, 100, -2]])

    def test_arrays_as_numpy_saves_them(self):
        values = np.arange(6).reshape(2, 3)
        for array in (values, values.astype(">u2"), np.asfortranarray(values / 1), values.astype(np.float16)):
            np.save("a.npy", array)
            result = self.compute("a => a[this.thread.y][this.thread.x]", "a.npy", "--output", "3,2")
            np.testing.assert_array_equal(result, values)

    def test_a_glider_comes_home(self):
        board = np.zeros((20, 80), np.uint8)
        board[[0, 1, 2, 2, 2], [1, 2, 0, 1, 2]] = 1
        np.save("board.npy", board)
        for steps in (4, 320):
            result = self.compute(EXAMPLES / "life.js", "board.npy", "--output", "80,20", "--steps", steps)
            np.testing.assert_array_equal(result, np.roll(board, steps // 4, (0, 1)))

    def test_seeds(self):
        def draw(*flags):
            return self.compute("t => Math.random()", "random:4", "--output", 4, *flags).tolist()

        self.assertEqual(draw("--seed", 7), draw("--seed", 5, "--steps", 3))
        self.assertNotEqual(draw("--seed", 7), draw())

    def test_named_results(self):
        source = "() => ({ double: 2 * this.thread.x, pair: [1, 2] })"
        self.refuses_kernel(source, saying="-o must name a .safetensors file")
        self.ridge(*self.command(source, "--output", 2, "-o", "out.safetensors"))
        data = Path("out.safetensors").read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        self.assertEqual(json.loads(data[8:start])["pair"]["shape"], [2, 2])
        self.assertEqual(np.frombuffer(data[start:], np.float32).tolist(), [0, 2, 1, 2, 1, 2])

    def test_an_empty_output(self):
        self.assertEqual(self.compute("() => 1", "--output", "0,3").shape, (3, 0))

    @needs_llvm
    def test_examples_give_the_interpreters_bits(self):
        for name, *arguments in (
            ("mandelbrot", "-0.6", "0.0", "3.0", "--output", "75,20"),
            ("blur", "random:9x75x4", "--output", "75,9"),
            ("nbody", "random:50x4", "--output", 50),
            ("divergent", "random:99", "--output", 99),
            ("pi", "--output", 50),
        ):
            expected = self.compute(EXAMPLES / f"{name}.js", *arguments, "--device", "reference")
            np.testing.assert_array_equal(self.compute(EXAMPLES / f"{name}.js", *arguments), expected, name)


class Images(KernelTest):
    COPY = "image => image[this.thread.y][this.thread.x]"

    def test_every_kind_reads_as_rgba_from_the_bottom(self):
        grey = np.array([[[0], [51]], [[102], [255]]])
        expected = np.concatenate([grey[::-1]] * 3 + [np.full_like(grey, 255)], 2).astype(np.float32) / 255
        palette = (b"PLTE", bytes(level for level in range(256) for _ in range(3)))
        for kind in ((grey, 0), (grey * 257, 0, 16), (grey.repeat(3, 2), 2), (grey, 3, 8, [palette])):
            write_png("in.png", *kind)
            np.testing.assert_array_equal(self.compute(self.COPY, "in.png", "--output", "2,2"), expected)

    def test_an_image_survives_a_round_trip(self):
        pixels = np.random.default_rng(2).integers(0, 256, (5, 37, 4))
        write_png("in.png", pixels, 6)
        self.ridge(*self.command(self.COPY, "in.png", "--output", "37,5", "-o", "copy.png"))
        np.testing.assert_array_equal(
            np.round(self.compute(self.COPY, "copy.png", "--output", "37,5") * 255), pixels[::-1]
        )

    def test_values_are_clamped(self):
        self.ridge(
            *self.command("() => [-1, NaN, 0.2, 9][this.thread.x]", "--output", "4,1", "-o", "grey.png")
        )
        self.assertEqual(
            (self.compute(self.COPY, "grey.png", "--output", "4,1")[0, :, 0] * 255).tolist(), [0, 0, 51, 255]
        )

    def test_bad_images(self):
        write_png("in.png", np.zeros((9, 9, 1)), 0)
        Path("in.png").write_bytes(Path("in.png").read_bytes()[:45])
        self.refuses_kernel(self.COPY, "in.png", saying="in.png: this PNG is damaged")
        self.refuses_kernel("() => 1", "-o", "line.png", saying="the shape (2,) is no image")


class BadInput(KernelTest):
    def test_a_mistake_is_pointed_at(self):
        lines = "k.js:2:10: 'valeu' is not defined; did you mean 'value'?\n    return valeu;\n           ^\n"
        self.refuses_kernel("function (value) {\n  return valeu;\n}", 1, saying=lines)

    def test_usage(self):
        self.refuses(*self.command("() => 1", "-o", "out.npy"), saying="--output X[,Y[,Z]] is missing")
        self.refuses_kernel("() => 1", "--output", "1,2,3,4", saying="more than 3 dimensions")
        self.refuses_kernel("() => 1", "--output", "2000000000,9000", saying="of memory")
        self.refuses_kernel("() => 1", "--steps", 2, saying="an argument to feed it to")
        self.refuses_kernel("v => 1", "missing.npy", saying="missing.npy")
        self.refuses_kernel("v => 1", "random:2xy", saying="the shape of a random array")
        Path("wide.js").write_text("() => 1", "utf-16")
        self.refuses_kernel(Path("wide.js"), saying="is not UTF-8 text")

    def test_limits(self):
        helpers = "".join(f"function f{i + 1}(t) {{ return f{i}(t) * f{i}(t + 1); }}" for i in range(60))
        for source, saying in (
            ("() => 1" + " " * 2**20, "longer than 1048576 bytes"),
            ("() => " + "(" * 100000, "nested more than 1000 deep"),
            ("() => " + "-" * 100000 + "1", "nested more than 1000 deep"),
            ("() => {" + "if (1) " * 100000, "nested more than 1000 deep"),
            ("() => {" + "for (;;) " * 101 + ";}", "loops are nested more than 100 deep"),
            ("() => 1" + " + 1" * 100000, "nested more than 1000 deep"),
            (
                "function f0(t) { return t; }" + helpers + "() => f60(this.thread.x)",
                "the kernel is too large",
            ),
        ):
            self.refuses_kernel(source, saying=saying)

    def test_deep_kernels_within_the_limits(self):
        branches = "".join(f"if (x === {i}) return {2 * i}; else " for i in range(300))
        loops = "".join(f"for (let i{i} = 0; i{i} < {1 + (i < 3)}; i{i}++) " for i in range(100))
        for body, expected in (
            (branches + ";", 38),
            (f"let n = x; {loops} n++; return n;", 27),
            ("return " + "(" * 900 + "x" + ")" * 900, 19),
        ):
            self.assertEqual(
                self.compute(f"() => {{ const x = this.thread.x; {body} }}", "--output", 20)[19], expected
            )

    def test_long_chains_of_types_and_shapes(self):
        """If each link cost another walk of the kernel, these would be refused as too large."""
        for first, link, count, expected in (
            ("x + 0.5", "x > 0 ? {0} + 1 : 0", 5000, [0, 5001.5]),
            ("[x, 0.5]", "x > 0 ? [{0}[1], {0}[0] + 1] : [0, 0]", 1000, [[0, 0], [501, 500.5]]),
        ):
            links = "".join(f"const a{i + 1} = {link.format(f'a{i}')};" for i in range(count))
            source = f"() => {{ const x = this.thread.x, a0 = {first}; {links} return a{count}; }}"
            self.assertEqual(self.compute(source, "--output", 2, "--device", "reference").tolist(), expected)

    def test_an_endless_loop_in_a_large_output(self):
        source = "() => { let i = this.thread.x; while (i !== -1) i = (i + 1) % 1e9 / 1; return i; }"
        self.refuses_kernel(
            source, "--output", "4096,4096", saying="k.js:1:32: this loop ran more than 16777216 times"
        )

    def test_ctrl_c_keeps_the_old_file(self):
        Path("out.npy").write_text("old")
        source = "() => { let s = 0; for (let i = 0; i < 4e9; i++) s = s / 2 + this.thread.x; return s; }"
        with subprocess.Popen(
            [self.program, *self.command(source, "--output", "100000", "-o", "out.npy")]
        ) as child:
            wait_for_output(child)
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            self.assertEqual(child.wait(60), 130)
        self.assertEqual(sorted(path.name for path in Path().iterdir()), ["k.js", "out.npy"])
        self.assertEqual(Path("out.npy").read_text(), "old")


class Emit(KernelTest):
    def emit(self, name, target, *arguments):
        return self.ridge("emit", EXAMPLES / f"{name}.js", *arguments, "--target", target).stdout

    @unittest.skipUnless(NATIVE, "needs LLVM")
    def test_ctrl_c_stops_a_long_compilation(self):
        helpers = "".join(f"const f{i + 1} = x => f{i}(f{i}(x) + {i});" for i in range(13))
        Path("k.js").write_text(
            f"const f0 = x => x * 1.5 + Math.floor(x) % 3; {helpers} t => f13(t + this.thread.x)"
        )
        command = [self.program, "emit", "k.js", "0.5", "--output", "64", "--target", "asm", "-o", "k.txt"]
        with subprocess.Popen(command) as child:
            time.sleep(1.5)
            child.send_signal(signal.SIGINT)
            self.assertEqual(child.wait(60), 130)
        self.assertFalse(Path("k.txt").exists())

    def test_targets(self):
        marks = {"ir": "sqrt", "cuda": "__global__", "opencl": "__kernel"}
        for target, mark in (marks | ({"llvm": "@llvm.sqrt", "asm": "sqrt"} if NATIVE else {})).items():
            self.assertIn(mark, self.emit("map", target, "random:64", "--output", 64))
        self.refuses("emit", EXAMPLES / "pi.js", "--output", 1, "--target", "z80", saying="Ridge knows ir, ")

    def test_a_product_is_tiled_and_packed_however_it_is_worded(self):
        reworded = "../../src/suites/kernels/matmul_reworded"
        for plan in (
            self.emit(
                "matmul",
                "vector-ir",
                "random:99x99",
                "random:99x99",
                "--const",
                "size=99",
                "--output",
                "99,99",
            ),
            self.emit(reworded, "vector-ir", "random:9801", "random:9801", 99, "--output", "99,99"),
        ):
            self.assertIn("load strip", plan)
            self.assertNotIn("below", plan)

    def test_the_inside_of_a_stencil_has_plain_loads(self):
        for name, image in (("life", "random:99x99"), ("blur", "random:99x99x4")):
            interior, _ = self.emit(name, "vector-ir", image, "--output", "99,99").split("border")
            loads = [line for line in interior.splitlines() if "load" in line]
            self.assertTrue(loads and all(line.endswith("step 1") for line in loads), loads)


@needs_llvm
class Bench(KernelTest):
    def test_a_users_kernel_in_every_mode(self):
        Path("k.js").write_text("(v, t) => ({ wave: Math.sin(v[this.thread.x] * t), noise: Math.random() })")
        rows = self.bench("--kernel", "k.js", "random:999", "-2.5", "--output", 999, "--device", "cpu")
        self.assertLessEqual({"scalar", "simd", "simd-threads"}, {row["variant"] for row in rows})
        self.assertEqual(
            {(row["case"], row["status"], row["tolerance"]) for row in rows}, {("k.js", "ok", 1e-4)}
        )

    def test_a_result_outside_the_tolerance_is_not_timed(self):
        Path("k.js").write_text("v => Math.sin(v[this.thread.x] * 99)")
        flags = ("--output", 999, "--device", "cpu", "--fast-math", "--tolerance", 0)
        rows = self.bench("--kernel", "k.js", "random:999", *flags, status=1)
        self.assertEqual({row["status"] for row in rows}, {"wrong"})

    def test_the_suite_passes_its_gate(self):
        rows = self.bench("kernels", "--set", "size=70", "--set", "wording=plain,other")
        self.assertEqual(len({row["case"] for row in rows}), 23 + 3)
        self.assertEqual({row["status"] for row in rows}, {"ok"})


if __name__ == "__main__":
    unittest.main()
