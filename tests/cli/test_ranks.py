"""Many machines: being a rank, and finding the odd one out among ranks' files."""

import json
import os
import shutil
import socket
import subprocess
import unittest
from pathlib import Path

from results import row, save, save_rank
from support import BUILD, CommandTest

PLACED = [BUILD / "faulty_benchmarks", "placed", "--seconds", "0.001"]
LAUNCHERS_VARIABLES = ("OMPI_COMM_", "PMI_", "MPI_LOCAL", "SLURM_")


def environment(**variables):
    ours = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHERS_VARIABLES)}
    return ours | {name: str(value) for name, value in variables.items()}


def load(path):
    return json.loads(Path(path).read_text())


def cores_of(results):
    return set(results["results"][0]["note"].split())


class Launchers(CommandTest):
    def launch(self, *command, status=0, **variables):
        done = subprocess.run(
            command, env=environment(**variables), capture_output=True, text=True, timeout=120, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def assert_apart(self, first, second):
        if first["machine"]["cores"] > 1 and len(os.sched_getaffinity(0)) == os.cpu_count():
            self.assertFalse(cores_of(first) & cores_of(second))

    @unittest.skipUnless(
        shutil.which("mpirun.openmpi") or shutil.which("ompi_info"), "Open MPI is not installed"
    )
    def test_open_mpi(self):
        mpirun = [
            shutil.which("mpirun.openmpi") or "mpirun",
            "--oversubscribe",
            "--bind-to",
            "none",
            "-n",
            "2",
        ]
        mpirun += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        self.assertIn("rank 1 of 2", self.launch(*mpirun, *PLACED, "-o", "%h-%r.json").stdout)
        files = [f"{socket.gethostname()}-{rank}.json" for rank in range(2)]
        self.assertEqual(sorted(os.listdir()), files)
        first, second = map(load, files)
        self.assertEqual(
            [(run["machine"]["rank"], run["machine"]["ranks"]) for run in (first, second)], [(0, 2), (1, 2)]
        )
        self.assert_apart(first, second)
        self.ridge("report", *files, "--fail-on-outlier", "--threshold", 100)
        self.assertIn(
            "missing: rank 0 (1 of 2)", self.ridge("report", files[1], "--fail-on-outlier", status=1).stdout
        )

    def test_srun(self):
        step = {"SLURM_JOB_ID": 9, "SLURM_STEP_ID": 0, "SLURM_NTASKS": 64, "SLURM_STEP_NUM_TASKS": 11}
        step |= {"SLURM_STEP_TASKS_PER_NODE": "3(x3),2", "SLURM_NODEID": 3}
        for local in range(2):
            self.launch(*PLACED, "-o", "100%%-%r.json", SLURM_PROCID=9 + local, SLURM_LOCALID=local, **step)
        first, second = load("100%-9.json"), load("100%-10.json")
        self.assertEqual((second["machine"]["rank"], second["machine"]["ranks"]), (10, 11))
        self.assert_apart(first, second)

    @unittest.skipUnless(
        (BUILD / "stand_in/libcuda.so.1").exists(), "there is no stand-in for NVIDIA's driver"
    )
    def test_gpus(self):
        stand_ins = {"LD_LIBRARY_PATH": f"{BUILD / 'stand_in'}:{BUILD / 'stand_in_nvml'}"}
        printed = self.launch(
            *PLACED, "--device", "cuda:all", "--device", "cuda", "-o", "all.json", **stand_ins
        ).stdout
        devices, rows = load("all.json")["machine"]["devices"], load("all.json")["results"]
        self.assertEqual([device["pci_address"] for device in devices], ["0000:00:00.0", "0000:01:00.0"])
        self.assertEqual(len({device["uuid"] for device in devices} - {None}), 2)
        self.assertEqual(
            [(row["device"], row.get("throttled")) for row in rows], [("cuda:0", None), ("cuda:1", True)]
        )
        self.assertIn("throttled: cores good: power cap", printed)

        rank = {"PMI_RANK": 5, "PMI_SIZE": 6, "MPI_LOCALRANKID": 1, "MPI_LOCALNRANKS": 2}
        self.launch(*PLACED, "--device", "cuda", "-o", "%r.json", **rank, **stand_ins)
        self.assertEqual([row["device"] for row in load("5.json")["results"]], ["cuda:1"])

        in_turns = "compare", "--run", PLACED[0], *PLACED, "--device", "cuda:1", "--threshold", "1000"
        self.assertIn("the clocks were throttled", self.launch(self.program, *in_turns, **stand_ins).stdout)

    def test_a_batch_script_is_no_rank(self):
        self.launch(
            *PLACED, "-o", "one.json", SLURM_JOB_ID=9, SLURM_NTASKS=64, SLURM_PROCID=0, SLURM_LOCALID=0
        )
        self.assertEqual(load("one.json")["machine"]["ranks"], 1)

    def test_ranks_need_files_of_their_own(self):
        for output in (["-o", "all.json"], ["-o", "%h-%%r.json"], []):
            self.assertIn(
                "put %r in -o", self.launch(*PLACED, *output, status=2, PMI_RANK=1, PMI_SIZE=2).stderr
            )
        self.assertIn("PMI_RANK is '2'", self.launch(*PLACED, status=2, PMI_RANK=2, PMI_SIZE=2).stderr)
        self.assertEqual(os.listdir(), [])


class Outliers(CommandTest):
    def findings(self, files, *flags):
        lines = self.ridge("report", *files, *flags, "-o", "fleet.html").stdout.splitlines()[:-1]
        self.ridge("report", *files, *flags, "--fail-on-outlier", status=int(bool(lines)))
        return lines

    def test_one_slow_device_among_a_thousand(self):
        files = [save_rank(rank, 1000, slowness=1.25 if rank == 777 else 1) for rank in range(1000)]
        [finding] = self.findings(files)
        self.assertIn(
            "slow device: cuda:1 on node194 (rank 777, Model A, GPU-node194-cuda:1, 0000:3B:00.0)", finding
        )
        self.assertRegex(
            finding, r"in 3 of 3 measurements; the worst is 7\d\d GB/s, 2\d% below the median of 1000"
        )
        self.assertIn(finding.split(": ", 1)[1], Path("fleet.html").read_text())

    def test_a_healthy_fleet(self):
        self.assertEqual(self.findings([save_rank(rank, 8) for rank in range(8)]), [])

    def test_models_are_judged_apart(self):
        older = {"slowness": 3, "model": "Model B"}
        self.assertEqual(
            self.findings([save_rank(rank, 8, **(older if rank < 3 else {})) for rank in range(8)]), []
        )

    def test_less_work_in_less_time_is_no_outlier(self):
        files = [
            save(f"{i}.json", [row(seconds=size, bytes=1e9 * size, gb_per_s=1)], host=str(i))
            for i, size in enumerate([1, 1, 3])
        ]
        self.assertEqual(self.findings(files), [])

    def test_a_slow_chunk(self):
        [finding] = self.findings(
            [save_rank(rank, 8, slow_chunk=5 if rank == 6 else None) for rank in range(8)]
        )
        self.assertRegex(finding, r"^slow chunk: chunk 5 of cuda:2 on node1 \(rank 6.*3\d% below the median")

    def test_a_slow_host(self):
        files = [save_rank(rank, 16, slowness=1.2 if rank // 4 == 2 else 1) for rank in range(16)]
        findings = self.findings(files)
        self.assertEqual(findings[0], "slow host: node2: all 4 of its devices are slow")
        self.assertEqual([finding.split(":")[0] for finding in findings[1:]], ["slow device"] * 4)
        self.assertEqual(self.findings(files, "--threshold", "25%"), [])

    def test_the_gpus_of_one_file(self):
        file = save("all.json", [row(device=f"cuda:{i}", seconds=2e-3 if i == 2 else 1e-3) for i in range(4)])
        [finding] = self.findings([file])
        self.assertIn("slow device: cuda:2 on node", finding)

    def test_missing_wrong_and_incomplete_ranks(self):
        files = [save_rank(rank, 10) for rank in (0, 2, 3, 7)]
        files.append(save("8.json", [row(status="wrong")], complete=False, host="sick", rank=8, ranks=10))
        expected = [
            "failed: 1 row on sick, in 8.json; the first is s/add/n=1 plain on cpu: it is wrong",
            "incomplete: the run on sick, in 8.json was interrupted",
            "missing: ranks 1, 4-6, 9 (5 of 10)",
        ]
        self.assertEqual(self.findings(files), expected)


if __name__ == "__main__":
    unittest.main()
