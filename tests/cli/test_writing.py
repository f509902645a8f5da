"""Every kind of output, with the command killed or the disk filled halfway through writing it."""

import json
import os
import signal
import socket
import subprocess
import unittest
from functools import partial
from pathlib import Path

import numpy as np
import tables
from results import row, save
from support import BUILD, OLD, CommandTest

RUN = "ridge run k.js --output 8,8 --device reference"
COMMANDS = [
    "ridge quantize w.npy --bits 4 -o out.safetensors",
    "ridge lookup t.safetensors --indices i.npy --offsets i.npy -o out.npy",
    "ridge matmul w.npy w.npy -o out.npy",
    "ridge repeat w.npy --inner 2,1 -o out.npy",
    f"{RUN} -o out.npy",
    f"{RUN} -o out.png",
    f"{RUN} -o out.safetensors",
    "ridge emit k.js --output 8,8 --target cuda -o out.cu",
    "ridge emit k.js --output 8,8 --target wasm -o out.mjs",
    "ridge report r.json -o out.html",
    "faulty_benchmarks known --seconds 0.001 -o out.json",
]


def has_unnamed_files():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


class Trouble(CommandTest):
    def setUp(self):
        super().setUp()
        np.save("w.npy", np.eye(16, dtype=np.float32))
        np.save("i.npy", np.arange(4))
        Path("k.js").write_text("() => this.thread.x / 8")
        save("r.json", [row()])
        self.ridge("quantize", "w.npy", "--bits", 8, "-o", "t.safetensors")
        self.inputs = set(os.listdir())

    def attempt(self, command, trouble, **variables):
        """How it ended, and the files that it left, with their content. Its output was OLD before."""
        program, *arguments = command.split()
        Path(arguments[-1]).write_bytes(OLD)
        variables |= {"LD_PRELOAD": str(BUILD / "troubled_disk.so"), "DISK_TROUBLE": str(trouble)}
        done = subprocess.run(
            [BUILD / program, *arguments],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        left = {name: Path(name).read_bytes() for name in set(os.listdir()) - self.inputs}
        for name in left:
            os.remove(name)
        return done, left

    def test_killed_outright(self):
        for command in COMMANDS if has_unnamed_files() else self.skipTest("every file here has a name"):
            done, left = self.attempt(command, signal.SIGKILL.value)
            self.assertEqual((done.returncode, left), (-signal.SIGKILL, {command.split()[-1]: OLD}), command)

    def test_asked_to_stop_it_keeps_the_old_file_or_finishes_the_new(self):
        for command in COMMANDS:
            name, (_, whole) = command.split()[-1], self.attempt(command, 0)
            for number, variables in [(signal.SIGINT, {}), (signal.SIGTERM, {"DISK_LIKE_NFS": "1"})]:
                done, left = self.attempt(command, number.value, **variables)
                self.assertIn(done.returncode, [0, 130], command)
                if name == "out.json":
                    self.assertEqual((list(left), json.loads(left[name])["complete"]), ([name], True))
                else:
                    self.assertIn(left, [whole] if done.returncode == 0 else [{name: OLD}], command)

    def test_a_full_disk(self):
        for command in COMMANDS:
            for trouble, variables in [("full", {}), ("full at sync", {"DISK_LIKE_NFS": "1"})]:
                done, left = self.attempt(command, trouble, **variables)
                self.assertEqual((done.returncode, left), (2, {command.split()[-1]: OLD}), command)
                self.assertRegex(done.stderr, "cannot write out.*: No space left on device")

    def test_standard_output_is_added_to(self):
        emit = ["emit", "k.js", "--output", "8", "--target", "ir"]
        Path("log").write_text("old\n")
        with open("log", "a") as log:
            subprocess.run([self.program, *emit, "-o", "/dev/stdout"], stdout=log, check=True)
        self.assertEqual(Path("log").read_text(), "old\n" + self.ridge(*emit).stdout)

    def test_standard_output_gets_the_file_and_nothing_else(self):
        for command in [COMMANDS[0], COMMANDS[1], *COMMANDS[-2:]]:
            program, *arguments, name = command.split()
            subprocess.run([BUILD / program, *arguments, name], capture_output=True, check=True)
            near, far = socket.socketpair()  # As Node.js gives its children.
            with near, far:
                child = subprocess.Popen(
                    [BUILD / program, *arguments, "/dev/stdout"], stdout=far, stderr=subprocess.DEVNULL
                )
                far.close()
                written = b"".join(iter(partial(near.recv, 1 << 16), b""))
            self.assertEqual(child.wait(), 0, command)
            if name == "out.json":
                self.assertTrue(json.loads(written)["complete"])
            else:
                self.assertEqual(written, Path(name).read_bytes(), command)

    def test_a_read_only_output_is_refused(self):
        for command in COMMANDS:
            program, *arguments = command.split()
            output = Path(arguments[-1])
            output.write_bytes(OLD)
            output.chmod(0o444)
            self.program = BUILD / program
            self.refuses(*arguments, saying="read-only")
            self.assertEqual(output.read_bytes(), OLD)
            output.unlink()

    def test_a_replaced_file_keeps_its_owner(self):
        Path("out.npy").write_bytes(OLD)
        owner = (4321, 8765) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
        os.chown("out.npy", *owner)
        self.ridge("repeat", "w.npy", "-o", "out.npy")
        self.assertEqual((os.stat("out.npy").st_uid, os.stat("out.npy").st_gid), owner)

    def test_the_format_is_the_one_that_the_name_says(self):
        for command in COMMANDS:
            program, *arguments, _ = command.split()
            self.program = BUILD / program
            for name in ("out.npz", "out.CSV"):
                self.refuses(*arguments, name, saying="must end in")
        self.program = BUILD / "ridge"
        for command in COMMANDS[1:4]:
            _, *arguments, _ = command.split()
            for name in ("out.npy", "out.safetensors"):
                self.ridge(*arguments, name)
            written = tables.load_tensors("out.safetensors")[0]["output"]
            np.testing.assert_array_equal(written, np.load("out.npy"), strict=True)
        np.save("z.npy", np.ones(3, complex))
        self.refuses("repeat", "z.npy", "-o", "z.safetensors", saying="name a .npy file")

    def test_a_link_to_nothing_stays(self):
        Path("link").symlink_to("absent")
        self.refuses(
            "quantize", "w.npy", "--bits", 4, "-o", "link", saying="link to a file that does not exist"
        )
        self.assertTrue(Path("link").is_symlink())

    def test_killed_outright_where_files_must_have_names(self):
        _, left = self.attempt(COMMANDS[0], signal.SIGKILL.value, DISK_LIKE_NFS="1")
        self.assertEqual(left.pop("out.safetensors"), OLD)
        self.assertRegex(" ".join(left), r"^out\.safetensors\.\d+-0\.tmp$")


if __name__ == "__main__":
    unittest.main()
