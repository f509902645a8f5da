"""The package as a whole: its command, its examples, and how calls behave among threads and processes."""

import doctest
import gc
import inspect
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridge


def test_the_command_and_the_types_are_in_it(command):
    assert command("--version") == f"ridge {ridge.__version__}\n"
    assert "ok" in command(
        "bench", "matmul", "--filter=classic", "--set=size=64", "--seconds=0.001", "--format=csv"
    )
    assert {"py.typed", "_core.pyi"} <= set(os.listdir(Path(ridge.__file__).parent))


def test_the_examples_in_docstrings():
    public = [getattr(ridge, name) for name in ridge.__all__ if name != "__version__"]
    assert all(thing.__doc__ for thing in public)
    for module in {ridge, *map(inspect.getmodule, public)}:
        result = doctest.testmod(module, globs={"ridge": ridge, "np": np, "path": "tables.safetensors"})
        assert not result.failed
        assert result.attempted or module.__name__ == "ridge._judge"  # It needs files, and PyTorch.


def signatures(things, prefix=""):
    for name, thing in things:
        if inspect.isclass(thing):
            members = [
                each for each in inspect.getmembers(thing) if each[0][0] != "_" or each[0] == "__call__"
            ]
            yield from signatures([each for each in members if each[0] in vars(thing)], f"{name}.")
        if not callable(thing) or name in {"BenchResult", "EmbeddingTable", "Kernel"}:  # Ridge makes these.
            yield prefix + name
            continue
        signature = inspect.signature(thing)
        plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        yield f"{prefix}{name}{inspect.Signature(plain)}"


def test_the_names_and_parameters_are_the_released_ones():
    """The list changes only by new lines, and by new parameters that come last and have defaults."""
    released = (Path(__file__).parents[2] / "tests/abi/python.txt").read_text().splitlines()
    assert sorted(signatures((name, getattr(ridge, name)) for name in ridge.__all__)) == released


def test_the_thread_count():
    default = ridge.get_threads()
    assert 1 <= default <= len(os.sched_getaffinity(0))
    ridge.set_threads(5)
    assert ridge.get_threads() == 5
    with pytest.raises(ValueError, match="threads is -1"):
        ridge.set_threads(-1)
    ridge.set_threads(0)
    assert ridge.get_threads() == default


@pytest.mark.parametrize(
    ("setting", "most"), [("1", 1), ("1,4", 1), ("9999", None), ("", None), ("-2", None)]
)
def test_the_default_respects_omp_num_threads(setting, most):
    def default(environment):
        line = [sys.executable, "-c", "import ridge; print(ridge.get_threads())"]
        return int(subprocess.run(line, env=environment, capture_output=True, check=True).stdout)

    plain = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    assert default({**plain, "OMP_NUM_THREADS": setting}) == (most or default(plain))


@pytest.fixture
def calls(random):
    """One of each operator, large enough to use several threads."""
    x = random.standard_normal((300, 300), dtype=np.float32)
    table, indices = ridge.EmbeddingTable.quantize(x), random.integers(300, size=(300, 100))
    out = np.empty((1200, 1200), np.float32)
    return [
        lambda: ridge.matmul(x, x.T),
        lambda: table.lookup(indices),
        lambda: ridge.repeat(x, (4, 4), out=out),
        lambda: ridge.EmbeddingTable.quantize(x).rows,
    ]


def test_calls_release_the_gil(calls):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only when this one lets go.
    try:
        for call in calls:
            go, ran = threading.Event(), []
            other = threading.Thread(target=lambda go=go, ran=ran: ran.append(go.wait()))
            other.start()
            go.set()
            deadline = time.monotonic() + 20
            while not ran and time.monotonic() < deadline:
                call()
            assert ran
            other.join()
    finally:
        sys.setswitchinterval(interval)


def test_threads_call_at_once(calls):
    ridge.set_threads(2)
    expected = [call().copy() for call in calls]
    with ThreadPoolExecutor(4) as pool:
        for result, wanted in zip(pool.map(lambda call: call(), calls * 5), expected * 5, strict=True):
            assert_array_equal(result, wanted)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_work_after_a_fork(calls):
    ridge.set_threads(2)
    expected = [call().copy() for call in calls]

    def repeat_them():
        for call, wanted in zip(calls, expected, strict=True):
            assert_array_equal(call(), wanted)

    child = multiprocessing.get_context("fork").Process(target=repeat_them, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_inputs_are_not_copied_and_nothing_leaks(calls):
    tracemalloc.start()
    for call in calls[:3]:
        tracemalloc.reset_peak()
        size = call().nbytes if call is not calls[2] else 0
        assert tracemalloc.get_traced_memory()[1] < size + 20_000
    x, table = np.eye(2, dtype=np.float32), ridge.EmbeddingTable.quantize(np.eye(2))
    references = sys.getrefcount(x)

    def memory_after(rounds):
        for _ in range(rounds):
            ridge.matmul(x, x.astype(float), out=x)
            ridge.repeat(x, 2)
            table.lookup([[0, 1]], weights=x[0])
            with pytest.raises(ValueError):
                ridge.matmul(x, x[:1])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    # The first rounds fill Python's own caches. One small object lost in each round would come to 100 kB.
    before = memory_after(2000)
    assert memory_after(4000) < before + 50_000 and sys.getrefcount(x) == references
    tracemalloc.stop()


def test_ctrl_c_stops_a_long_call():
    # Minutes of work, in little memory.
    a, out = np.zeros((1 << 15, 1 << 8), np.float32), np.zeros((1 << 15, 1 << 8), np.float32)
    batch = np.broadcast_to(a.reshape(16, -1), (1 << 16, 16, a.size // 16))
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        ridge.matmul(batch, out.reshape(-1, 16))
    assert ridge.matmul([[2]], [[3]]) == 6
