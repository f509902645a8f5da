"""The libraries whose arrays are on a GPU, behind one interface. tests/gpu/stand_in/python has stand-ins."""

import ctypes
import importlib
import os

import numpy as np
import pytest

DEVICE = next(
    (name for name in os.environ.get("RIDGE_TEST_DEVICES", "").split(",") if name in ("cuda", "hip")), None
)
needs_gpu = pytest.mark.skipif(not DEVICE, reason="RIDGE_TEST_DEVICES names neither cuda nor hip")


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")

    def put(self, values, gpu=0):
        with self.module.cuda.Device(gpu):
            return self.module.asarray(values)

    def get(self, array):
        assert type(array) is self.module.ndarray
        with array.device:
            return array.get()

    def address(self, array):
        return array.data.ptr

    def count_gpus(self):
        return self.module.cuda.runtime.getDeviceCount()

    def new_stream(self):
        """A context manager, and the stream's handle."""
        stream = self.module.cuda.Stream(non_blocking=True)
        return stream, stream.ptr


class PyTorch:
    def __init__(self):
        self.module = pytest.importorskip("torch")

    def put(self, values, gpu=0):
        return self.module.from_numpy(np.array(values)).to(f"cuda:{gpu}")

    def get(self, array):
        assert array.is_cuda
        return array.cpu().numpy()

    def address(self, array):
        return array.data_ptr()

    def count_gpus(self):
        return self.module.cuda.device_count()

    def new_stream(self):
        stream = self.module.cuda.Stream()
        with self.module.cuda.stream(stream):
            return self.module.cuda.stream(stream), self.module.cuda.current_stream().cuda_stream


def stand_in():
    """The controls of tests/gpu/stand_in/stand_in.h. On a real GPU, this skips the test."""
    if not importlib.util.find_spec("stand_in_driver"):
        pytest.skip("only the stand-in driver shows what is queued")
    return importlib.import_module("stand_in_driver").library()


def queued_on(stream):
    return stand_in().stand_in_queued(ctypes.c_void_p(stream))
