"""Emitted modules in Node and Chromium, the wasm device's Node, and the table of modes."""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
import time
import unittest
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from support import SOURCE, CommandTest
from test_report import BROWSER, QUIET

KERNELS = SOURCE / "examples/kernels"
TSC = SOURCE / "node_modules/.bin/tsc"
ISOLATED = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}


class WasmTest(CommandTest):
    def emit_blur(self):
        arguments = "random:9x9x4 --output 9,9 --target wasm -o blur.mjs"
        self.ridge("emit", KERNELS / "blur.js", *arguments.split())


class Module(WasmTest):
    def run_in_node(self, name):
        done = subprocess.run(
            ["node", SOURCE / "tests/wasm" / name],
            env=os.environ | {"RIDGE": str(self.program)},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stdout[-20000:] + done.stderr)

    def test_calls(self):
        self.run_in_node("calls.mjs")

    def test_math(self):
        self.run_in_node("math.mjs")

    def test_random_kernels(self):
        self.run_in_node("random.mjs")

    @unittest.skipUnless(TSC.exists(), "TypeScript is not installed")
    def test_declarations(self):
        self.emit_blur()
        Path("user.mts").write_text("""
            import load from "./blur.mjs";
            const blur = await load({ mode: "simd" });
            const kept = blur(new ImageData(2, 2), { output: [2, 2], result: "kept" });
            const image: ImageData = blur(kept, { output: [2, 2], result: "image" });
            const flat: Float32Array = blur(blur([[[1]]], { output: [1, 1] }), { output: [1, 1] });
            // @ts-expect-error
            blur(flat, { output: [2, 2] });
            // @ts-expect-error
            blur(image, { output: [2] });
        """)
        command = [TSC, "--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "user.mts"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout)


def blurred(image):
    padded = np.pad(image, ((2, 2), (2, 2), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (5, 5), (0, 1)).mean(axis=(-1, -2))


@unittest.skipUnless(BROWSER, "Chromium is not installed")
class Browser(WasmTest):
    def visit(self, headers):
        """Checks what tests/wasm/page.html saw, and returns it."""
        shutil.copy(SOURCE / "tests/wasm/page.html", ".")
        self.emit_blur()
        reports = queue.Queue()

        class Handler(SimpleHTTPRequestHandler):
            def end_headers(self):
                for name, value in headers.items():
                    self.send_header(name, value)
                super().end_headers()

            def do_POST(self):
                reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            command = [BROWSER, "--headless", *QUIET.split(), "--user-data-dir=profile", "--no-proxy-server"]
            command += ["--no-sandbox"] if os.geteuid() == 0 else []
            command += ["--remote-debugging-port=0", f"http://127.0.0.1:{server.server_port}/page.html"]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
                try:
                    seen = reports.get(timeout=60)
                finally:
                    os.killpg(browser.pid, signal.SIGKILL)
                    server.shutdown()
        self.assertEqual(seen.get("error"), None)
        self.assertEqual(len(seen["images"]), 3)
        for image in seen["images"]:
            shape = image["height"], image["width"], 4
            expected = blurred(blurred((np.arange(np.prod(shape)) * 37 % 256).reshape(shape)))
            np.testing.assert_allclose(np.reshape(image["data"], shape), expected, atol=0.501)
            self.assertTrue(image["isImageData"])
        return seen

    def test_an_isolated_page_gets_workers(self):
        seen = self.visit(ISOLATED)
        self.assertEqual((seen["mode"], seen["threads"], seen["reason"]), ("simd-threads", 3, ""))

    def test_another_page_is_told_why_not(self):
        seen = self.visit({})
        self.assertEqual((seen["mode"], seen["threads"]), ("simd", 1))
        self.assertIn("not cross-origin isolated", seen["reason"])

    def test_a_page_that_forbids_workers(self):
        seen = self.visit(ISOLATED | {"Content-Security-Policy": "worker-src 'none'"})
        self.assertEqual(seen["mode"], "simd")
        self.assertIn("may not start workers", seen["reason"])


class Device(CommandTest):
    RUN = ("run", KERNELS / "map.js", "random:9", "--output", 9, "--device", "wasm", "-o", "out.npy")

    def test_a_missing_node(self):
        self.assertIn("install nodejs", self.ridge(*self.RUN, status=2, env={"PATH": os.getcwd()}).stderr)

    def test_a_node_that_cannot_start(self):
        Path("node").write_text("#!/bin/sh\nexit 9\n")
        Path("node").chmod(0o755)
        self.assertIn(
            "exited with status 9", self.ridge(*self.RUN, status=2, env={"PATH": os.getcwd()}).stderr
        )

    def start_endless_kernel(self):
        """The command, and the number of its Node once that is running the kernel."""
        Path("endless.js").write_text("function (v) { let i = 0; while (i % 9 > -1 - v[0]) i++; return i; }")
        arguments = "run endless.js random:9 --output 999 --device wasm -o out.npy --max-iterations"
        command = subprocess.Popen(
            [self.program, *arguments.split(), str(2**50)], stderr=subprocess.PIPE, text=True
        )
        self.addCleanup(command.communicate)
        self.addCleanup(command.kill)
        while command.poll() is None:
            for node in Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text().split():
                if int(self.status_of(node)[11]) > 0.6 * os.sysconf("SC_CLK_TCK"):
                    return command, int(node)
            time.sleep(0.02)
        self.fail(command.stderr.read())

    @staticmethod
    def status_of(process):
        try:
            return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return ["Z"]

    def test_a_node_that_dies(self):
        command, node = self.start_endless_kernel()
        os.kill(node, signal.SIGKILL)
        self.assertEqual(command.wait(30), 1)
        self.assertIn("Node.js, which hosts the wasm device, was killed", command.stderr.read())

    def test_ctrl_c(self):
        command, _ = self.start_endless_kernel()
        command.send_signal(signal.SIGINT)
        self.assertEqual(command.wait(30), 130)
        self.assertFalse(Path("out.npy").exists())

    def test_node_does_not_outlive_ridge(self):
        command, node = self.start_endless_kernel()
        command.kill()
        deadline = time.monotonic() + 30
        while self.status_of(node)[0] != "Z":
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def test_operators_refuse(self):
        np.save("a.npy", np.ones((2, 2), np.float32))
        for operator in ("matmul a.npy a.npy", "repeat a.npy --inner 2,1"):
            self.refuses(
                *operator.split(), "--device", "wasm", "-o", "b.npy", saying="does not run on this device"
            )

    def test_the_table_of_modes(self):
        arguments = (
            "kernels --filter map --filter divergent --set size=5000 --seconds 0.001 --format markdown"
        )
        lines = self.ridge("bench", *arguments.split()).stdout.splitlines()
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"
        )
        self.assertEqual([row[0].split("/")[0] for row in rows], ["map", "divergent"])
        for device in ("native", "wasm"):
            for mode in ("scalar", "simd", "simd-threads"):
                self.assertRegex(rows[1][header.index(f"{device} {mode}")], r"^[\d.]+ .?s \([\d.]+x\)$")
        self.assertIn("(1.00x)", rows[0][header.index("native scalar")])
        self.assertIn("- Median times, with speed-ups over native scalar.", lines)


if __name__ == "__main__":
    unittest.main()
