import os
import signal
import subprocess
import sys

# The harness waits for threads that spin after a call, by default for 0.2 s.
os.environ.update(KMP_BLOCKTIME="1", OPENBLAS_THREAD_TIMEOUT="20")

import numpy as np
import pytest

import ridge


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    ridge.set_threads(0)


@pytest.fixture(scope="session")
def command():
    def run(*arguments):
        line = [sys.executable, "-m", "ridge", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout

    return run


DEVICES = os.environ.get(
    "RIDGE_TEST_DEVICES", "cpu,reference" + ",opencl,cuda" * ("RIDGE_TEST_ALL" in os.environ)
)
# As in the C tests, CUDA and HIP are required of the machine only through RIDGE_TEST_DEVICES.
REQUIRED = {
    *({*os.environ.get("RIDGE_REQUIRE_DEVICES", "").split(",")} - {"cuda", "hip"}),
    *os.environ.get("RIDGE_TEST_DEVICES", "cpu,reference").split(","),
}


@pytest.fixture(params=DEVICES.split(","))
def device(request):
    try:
        ridge.repeat([1], device=request.param)
    except RuntimeError as error:
        if request.param in REQUIRED:
            raise
        pytest.skip(str(error))
    return request.param


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts its background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
