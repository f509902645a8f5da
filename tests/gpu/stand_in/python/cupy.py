"""As much of CuPy as Ridge and its tests use, on the stand-in driver. numpy does the arithmetic."""

import types

import numpy as np
import stand_in_driver as driver

_current = [0]


class Device:
    def __init__(self, number):
        self.id = number

    def __enter__(self):
        _current.append(self.id)

    def __exit__(self, *error):
        _current.pop()


cuda = types.SimpleNamespace(
    Device=Device,
    Stream=lambda non_blocking: driver.Stream(_current[-1]),
    get_current_stream=lambda: types.SimpleNamespace(ptr=driver.current_stream(_current[-1])),
    runtime=types.SimpleNamespace(getDeviceCount=lambda: driver.GPUS),
)


class ndarray:
    """`mirror` is host memory of the same size, and `view` is where the elements would be in that."""

    def __init__(self, memory, mirror, view):
        self._memory, self._mirror, self._view = memory, mirror, view
        self.shape, self.dtype, self.ndim = view.shape, view.dtype, view.ndim
        self.device = Device(memory.gpu)
        self.data = types.SimpleNamespace(ptr=memory.address + view.ctypes.data - mirror.ctypes.data)

    def _viewed(self, view):
        return ndarray(self._memory, self._mirror, view)

    def __len__(self):
        return len(self._view)

    def __getitem__(self, index):
        return self._viewed(self._view[index])

    @property
    def T(self):
        return self._viewed(self._view.T)

    def __mul__(self, factor):
        return asarray(self.get() * factor)

    def __setitem__(self, index, values):
        self.get()
        self._view[index] = values.get()
        driver.upload(self.device.id, self._memory.address, self._mirror)

    def get(self):
        self._mirror[:] = driver.download(self.device.id, self._memory.address, self._mirror.size)
        return self._view.copy()

    def astype(self, dtype, order):
        return asarray(self.get().astype(dtype, order))

    def __array__(self, *arguments, **named):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, *, stream):
        assert stream == (driver.current_stream(self.device.id) or 1), "only the current stream is emulated"
        strides = [stride // self.dtype.itemsize for stride in self._view.strides]
        address = self.data.ptr if self._view.size else None
        return driver.capsule(self.device.id, address, self.dtype.name, self.shape, strides)


def empty(shape, dtype):
    view = np.empty(shape, dtype)
    return ndarray(driver.Memory(_current[-1], view.nbytes), view.reshape(-1).view(np.uint8), view)


def asarray(values, dtype=None):
    values = np.asarray(values, dtype, order="C")
    array = empty(values.shape, values.dtype)
    driver.upload(array.device.id, array.data.ptr, values)
    return array


def arange(length, dtype):
    return asarray(np.arange(length, dtype=dtype))
