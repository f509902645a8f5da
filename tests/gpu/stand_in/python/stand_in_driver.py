"""The stand-in libcuda.so.1, for the array libraries beside this file: memory, streams, events and DLPack."""

import collections
import contextlib
import ctypes
import functools
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

GPUS = 2
_NON_BLOCKING, _CAPTURE_RELAXED, _DLPACK_CUDA = 1, 2, 2


@functools.cache
def library():
    """With the controls of stand_in.h."""
    loaded = ctypes.CDLL("libcuda.so.1")
    loaded.stand_in_end_capture.restype = c_void_p
    return loaded


@functools.cache
def _function(name):
    address = c_void_p()
    library().cuGetProcAddress_v2(f"cu{name}".encode(), byref(address), 12000, c_uint64(0), None)
    return ctypes.CFUNCTYPE(ctypes.c_uint)(address.value)


def _call(name, *arguments):
    if result := _function(name)(*arguments):
        raise RuntimeError(f"cu{name} gave {result}")


@contextlib.contextmanager
def _on(gpu):
    context = c_void_p()
    _call("Init", 0)
    _call("DevicePrimaryCtxRetain", byref(context), gpu)
    _call("CtxPushCurrent", context)
    try:
        yield
    finally:
        _call("CtxPopCurrent", byref(context))


class Stream:
    """Like PyTorch's, it does not wait for the default one. `with` makes it its GPU's current stream."""

    def __init__(self, gpu=0):
        handle = c_void_p()
        with _on(gpu):
            _call("StreamCreate", byref(handle), _NON_BLOCKING)
        self.gpu, self.ptr = gpu, handle.value

    def __enter__(self):
        _entered[self.gpu].append(self.ptr)
        return self

    def __exit__(self, *error):
        _entered[self.gpu].pop()

    def synchronize(self):
        with _on(self.gpu):
            _call("StreamSynchronize", c_void_p(self.ptr))


_entered = [[0] for _ in range(GPUS)]


def current_stream(gpu):
    return _entered[gpu][-1]


def synchronize(gpu):
    with _on(gpu):
        _call("CtxSynchronize")


class Event:
    def __init__(self, gpu):
        self.gpu, self.handle = gpu, c_void_p()
        with _on(gpu):
            _call("EventCreate", byref(self.handle), 0)

    def record(self, stream=None):
        with _on(self.gpu):
            _call("EventRecord", self.handle, c_void_p(current_stream(self.gpu)))

    def synchronize(self):
        with _on(self.gpu):
            _call("EventSynchronize", self.handle)

    def elapsed_time(self, stop):
        milliseconds = ctypes.c_float()
        with _on(self.gpu):
            _call("EventElapsedTime", byref(milliseconds), self.handle, stop.handle)
        return milliseconds.value


_free = collections.defaultdict(list)


class Memory:
    """As in a caching allocator, the next allocation on its stream gets it as soon as it is dropped."""

    def __init__(self, gpu, size):
        self.gpu, self.size = gpu, max(size, 1)
        self._pool = _free[gpu, current_stream(gpu), self.size]
        self.address = self._pool.pop() if self._pool else self._allocate()

    def _allocate(self):
        address, mode = c_uint64(), ctypes.c_uint(_CAPTURE_RELAXED)
        with _on(self.gpu):
            _call("ThreadExchangeStreamCaptureMode", byref(mode))
            _call("MemAlloc", byref(address), c_size_t(self.size))
            _call("ThreadExchangeStreamCaptureMode", byref(mode))
        return address.value

    def __del__(self):
        self._pool.append(self.address)


def download(gpu, address, size):
    """Waits for the current stream, and for no other."""
    host = np.empty(size, np.uint8)
    with _on(gpu):
        where = c_void_p(host.ctypes.data), c_uint64(address)
        if size:
            _call("MemcpyDtoHAsync", *where, c_size_t(size), c_void_p(current_stream(gpu)))
    return host


def upload(gpu, address, host):
    """Is only queued."""
    with _on(gpu):
        where = c_uint64(address), c_void_p(host.ctypes.data)
        if host.size:
            _call("MemcpyHtoDAsync", *where, c_size_t(host.nbytes), c_void_p(current_stream(gpu)))


class _ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", c_uint64),
        ("manager", c_void_p),
        ("deleter", c_void_p),
    )


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"


def capsule(gpu, address, dtype, shape, strides):
    """`dtype` is a name, and strides count elements. The capsule does not own the memory."""
    kind = dtype.rstrip("0123456789")
    code = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}[kind]
    bits, numbers = int(dtype.removeprefix(kind) or 8), ctypes.c_int64 * len(shape)
    described = _ManagedTensor(
        address, (_DLPACK_CUDA, gpu), len(shape), code, bits, 1, numbers(*shape), numbers(*strides)
    )
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(described))  # Its reader may outlive this module.
    return _new_capsule(ctypes.addressof(described), _CAPSULE_NAME, None)
