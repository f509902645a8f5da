"""Starting the models' processes.

Importing PyTorch takes seconds, so one new interpreter does it, and each model gets a fork of that. It is not
a fork of the judge, and so has never held a seed or an answer.
"""

import contextlib
import os
import signal
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path


class Launcher:
    def __init__(self) -> None:
        self._channel, theirs = Pipe()
        # Compiling a candidate needs ninja, which is often installed beside Python.
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("start.py"), "launcher", str(theirs.fileno())],
                env=os.environ | {"PATH": path},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def start(self, channel: int, output: int) -> int:
        """The process, which leads a group, serves on the first descriptor and prints to the second."""
        self._channel.send(None)
        for descriptor in (channel, output):
            send_handle(self._channel, descriptor, self._process.pid)
        return int(self._channel.recv())

    def end(self, process: int) -> str:
        """Kills its group if need be, and says how it ended."""
        try:
            self._channel.send(process)
            code = self._channel.recv()
        except (OSError, EOFError):
            return "ended, along with the process that started it"
        return f"exited with status {code}" if code >= 0 else f"crashed ({signal.strsignal(-code)})"

    def close(self) -> None:
        self._process.kill()  # Its children go with it.
        self._process.wait()
        self._channel.close()


def serve(descriptor: str) -> None:
    from . import server

    channel = Connection(int(descriptor))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            if (process := channel.recv()) is not None:
                for kill in (os.killpg, os.kill):
                    with contextlib.suppress(ProcessLookupError):
                        kill(process, signal.SIGKILL)
                channel.send(os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]))
                continue
            descriptors = recv_handle(channel), recv_handle(channel)
            if (process := os.fork()) == 0:
                try:
                    channel.close()
                    server.serve(*descriptors)
                finally:
                    os._exit(1)
            for passed in descriptors:
                os.close(passed)
            channel.send(process)
    os._exit(0)
