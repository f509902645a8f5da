"""What the command says when CUDA or HIP is there, is missing, or misbehaves."""

import os
import subprocess
import unittest
from glob import glob

from support import BUILD, CommandTest

LOADER = "/lib64/ld-linux-x86-64.so.2"


HAS_HIP = (BUILD / "stand_in/libamdhip64.so.6").exists()


def environment(compiler=os.environ["NVRTC_FOLDER"], **more):
    """With a real compiler, the stand-in's kernels do nothing."""
    return {**os.environ, "LD_LIBRARY_PATH": f"{BUILD / 'stand_in'}:{compiler}", **more}


def running(**more):
    return environment(BUILD / "stand_in_compiler", **more)


class Cuda(CommandTest):
    def test_both_gpus_are_listed(self):
        listing = self.ridge("devices", env=environment()).stdout
        self.assertRegex(listing, r"cuda:0 .* Stand-in 0 \(CUDA .*, sm_80\)")
        self.assertRegex(listing, r"cuda:1 .* Stand-in 1 \(CUDA .*, sm_90\)")

    def test_no_device_and_a_broken_driver_are_explained(self):
        for result, words in (("100", "sees no GPU"), ("803", "it did not start: a planned failure")):
            broken = environment(STAND_IN_INIT=result)
            self.assertIn(words, self.ridge("devices", env=broken).stdout)
            self.assertIn(words, self.ridge("bench", "--device", "cuda", status=2, env=broken).stderr)

    def test_a_library_that_is_no_driver_is_explained(self):
        os.symlink(BUILD / "libridge.so", "libcuda.so.1")
        self.assertIn(
            "too old", self.ridge("devices", env={**os.environ, "LD_LIBRARY_PATH": os.getcwd()}).stdout
        )
        os.remove("libcuda.so.1")
        with open("libcuda.so.1", "w") as file:
            file.write("not a library")
        listing = self.ridge("devices", env={**os.environ, "LD_LIBRARY_PATH": os.getcwd()}).stdout
        self.assertIn("install NVIDIA's driver", listing)

    def test_kernels_that_do_not_run_get_no_time(self):
        case = (
            "embedding",
            "--filter",
            "serving",
            "--set",
            "bits=4",
            "--set",
            "dim=32",
            "--set",
            "rows=1000",
        )
        rows = self.bench(*case, "--device", "cuda:1", status=1, env=environment())
        self.assertEqual({(row["status"], row["median_s"]) for row in rows}, {("wrong", None)})
        self.assertIn("never written", rows[0]["reason"])
        case = ("memory", "--filter", "levels/level=L2", "--filter", "fma")
        rows = self.bench(*case, "--device", "cuda:1", status=1, env=environment())
        self.assertEqual({(row["status"], row["median_s"]) for row in rows}, {("wrong", None)})

    def test_a_fault_costs_only_its_own_variant(self):
        case = ("matmul", "--filter", "classic", "--set", "size=64", "--device", "cuda:1")
        rows = self.bench(*case, status=1, env=environment(STAND_IN_FAULT="tiled"))
        self.assertEqual([row["variant"] for row in rows if row["status"] == "error"], ["tiled"])
        self.assertIn("700", rows[0]["reason"])
        self.assertEqual({row["status"] for row in rows[1:]}, {"wrong"})

    @unittest.skipUnless(os.path.exists(LOADER) and glob("/usr/local/cuda/lib64/libnvrtc.so.*"), "no toolkit")
    def test_a_toolkit_off_the_library_path_compiles(self):
        bare = {**os.environ, "LD_LIBRARY_PATH": "", "RIDGE_TEST_ONLY": "timers*"}
        bare["ASAN_OPTIONS"] = "detect_leaks=0"  # Suppressions cannot name a library under the bare loader.
        command = [LOADER, "--inhibit-cache", BUILD / "test_cuda_driver"]
        done = subprocess.run(command, env=bare, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_kernels_that_run_pass_the_gate(self):
        rows = self.bench(
            "matmul", "--filter", "classic", "--set", "size=64", "--device", "cuda:1", env=running()
        )
        self.assertEqual(
            {row["variant"]: row["status"] for row in rows},
            dict.fromkeys(("tiled", "pipelined", "naive"), "ok"),
        )


@unittest.skipUnless(HAS_HIP, "there is no stand-in for AMD's driver")
class Hip(CommandTest):
    def test_both_gpus_are_listed(self):
        listing = self.ridge("devices", env=environment()).stdout
        self.assertRegex(listing, r"hip:0 .* Stand-in 0 \(HIP 6.3, gfx90a")
        self.assertRegex(listing, r"hip:1 .* Stand-in 1 \(HIP 6.3, gfx1100\)")

    def test_the_memory_benchmark_runs(self):
        rows = self.bench("memory", "--filter", "levels/level=L2", "--device", "hip:0", env=running())
        self.assertEqual({(row["device"], row["status"]) for row in rows}, {("hip:0", "ok")})


unittest.main()
