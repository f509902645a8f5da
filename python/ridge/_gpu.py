"""Arrays in a GPU's memory. The extension reads them through DLPack, and calls these functions for all else.

A call's *site* is where its arrays are, and the stream that it is queued on. Ridge allocates no array there:
the arrays' own *library* makes the results, and any copy that an operand needs.
"""

import atexit
import ctypes
import functools
import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import ArrayLike, check_meaning, check_output, is_cupy, is_on_gpu, is_tensor

_DEFAULT_STREAM = 1
_DLPACK_ROCM = 10
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
# The types that each converter of ridge._arrays and ridge._floats leaves as they are.
_KEPT_TYPES = {
    "as_floats": (),
    "as_integers": ("int32",),
    "as_numbers": (*_INTEGERS, "bool", "float64"),
    "as_float_bits": ("float16", "bfloat16"),
}


class _Library(Protocol):
    def site_of(self, array: ArrayLike) -> "Site": ...

    def export(self, site: "Site", array: ArrayLike) -> object:
        """A DLPack capsule, whose elements are ready on the site's stream."""

    def empty(self, site: "Site", shape: tuple[int, ...], dtype: str) -> ArrayLike: ...

    def convert(self, site: "Site", array: ArrayLike, dtype: str) -> ArrayLike:
        """The same values, row-major."""

    def upload(self, site: "Site", array: NDArray[Any]) -> ArrayLike: ...

    def multiples(self, site: "Site", length: int, step: int) -> ArrayLike:
        """0, step, 2 step and so on."""


class Site(NamedTuple):
    """The extension reads the first three."""

    device: str
    stream: int
    must_wait: bool
    """The library does not name its stream, so it could use a result, or free an operand, too soon."""
    library: _Library
    place: Any
    """The device, as the library knows it."""


class _PyTorch:
    def site_of(self, array: ArrayLike) -> Site:
        return self.site_on(array.device)

    def site_on(self, place: Any) -> Site:  # noqa: ANN401
        # The public current_stream makes an object, which takes longer than the rest of a call.
        stream = sys.modules["torch"]._C._cuda_getCurrentRawStream(place.index)
        return Site(device_name(place), stream or _DEFAULT_STREAM, False, self, place)

    def export(self, site: Site, array: ArrayLike) -> object:
        return sys.modules["torch"].to_dlpack(array.detach().resolve_conj().resolve_neg())

    def empty(self, site: Site, shape: tuple[int, ...], dtype: str) -> ArrayLike:
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, dtype), device=site.place)

    def convert(self, site: Site, array: ArrayLike, dtype: str) -> ArrayLike:
        return array.detach().to(getattr(sys.modules["torch"], dtype)).contiguous()

    def upload(self, site: Site, array: NDArray[Any]) -> ArrayLike:
        return sys.modules["torch"].from_numpy(array.copy()).to(site.place)

    def multiples(self, site: Site, length: int, step: int) -> ArrayLike:
        return sys.modules["torch"].arange(length, device=site.place) * step


def _dlpack_name(array: ArrayLike) -> str:
    kind, number = array.__dlpack_device__()
    return f"{'hip' if kind == _DLPACK_ROCM else 'cuda'}:{number}"


def _dlpack_capsule(site: Site, array: ArrayLike) -> object:
    is_zero = site.stream == _DEFAULT_STREAM and site.device.startswith("hip")  # As DLPack spells it on ROCm.
    return array.__dlpack__(stream=0 if is_zero else site.stream)


class _CuPy:
    """It works on its current device, which `with site.place` sets."""

    def site_of(self, array: ArrayLike) -> Site:
        with array.device:
            stream = sys.modules["cupy"].cuda.get_current_stream().ptr
        return Site(_dlpack_name(array), stream or _DEFAULT_STREAM, False, self, array.device)

    def export(self, site: Site, array: ArrayLike) -> object:
        with site.place:
            return _dlpack_capsule(site, array)

    def empty(self, site: Site, shape: tuple[int, ...], dtype: str) -> ArrayLike:
        with site.place:
            return sys.modules["cupy"].empty(shape, dtype)

    def convert(self, site: Site, array: ArrayLike, dtype: str) -> ArrayLike:
        with site.place:
            return array.astype(dtype, order="C")

    def upload(self, site: Site, array: NDArray[Any]) -> ArrayLike:
        with site.place:
            return sys.modules["cupy"].asarray(array)

    def multiples(self, site: Site, length: int, step: int) -> ArrayLike:
        with site.place:
            return sys.modules["cupy"].arange(length, dtype=np.int64) * step


class _ArrayApi(NamedTuple):
    """Any other library with DLPack, such as JAX. Making an array takes the array API standard too."""

    namespace: Any

    @property
    def _functions(self) -> Any:  # noqa: ANN401
        if self.namespace is None:
            raise TypeError(
                "these arrays have no __array_namespace__ with which to make or convert one; "
                "give out, and arrays that are contiguous and of the right types"
            )
        return self.namespace

    def site_of(self, array: ArrayLike) -> Site:
        return Site(_dlpack_name(array), _DEFAULT_STREAM, True, self, getattr(array, "device", None))

    def export(self, site: Site, array: ArrayLike) -> object:
        return _dlpack_capsule(site, array)

    def empty(self, site: Site, shape: tuple[int, ...], dtype: str) -> ArrayLike:
        return self._functions.empty(shape, dtype=getattr(self._functions, dtype), device=site.place)

    def convert(self, site: Site, array: ArrayLike, dtype: str) -> ArrayLike:
        # The standard has no word for an order in memory, but a flat copy has only one.
        flat = self._functions.astype(self._functions.reshape(array, (-1,)), getattr(self._functions, dtype))
        return self._functions.reshape(flat, array.shape)

    def upload(self, site: Site, array: NDArray[Any]) -> ArrayLike:
        return self._functions.asarray(array, device=site.place)

    def multiples(self, site: Site, length: int, step: int) -> ArrayLike:
        return self.upload(site, np.arange(length) * step)


_PYTORCH, _CUPY = _PyTorch(), _CuPy()
_used: dict[str, int] = {}
"""The devices that calls have been queued on, each with the process that queued them."""


def device_name(place: Any) -> str:  # noqa: ANN401
    """Ridge's name for a torch.device. PyTorch calls AMD's GPUs "cuda" too."""
    if place.type != "cuda":
        return str(place.type)
    return f"{'hip' if sys.modules['torch'].version.hip else 'cuda'}:{place.index}"


def gpu_number(device: str) -> int | None:
    """Of "cuda", "cuda:1", "hip:1" and so on, or None for "cpu"."""
    if device == "cpu":
        return None
    if not (found := re.fullmatch(r"(?:cuda|hip)(?::([0-9]{1,2}))?", str(device))):
        raise ValueError(f"device is {device!r}; it must be cpu, cuda[:N] or hip[:N]")
    return int(found[1] or 0)


@functools.cache
def find_compiler() -> None:
    """pip puts NVRTC beside PyTorch or CuPy, off the library path. Once loaded, it is found by its name."""
    for folder in sys.path:
        for path in Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"):
            try:
                ctypes.CDLL(path.name)
            except OSError:
                for library in (*path.parent.glob("libnvrtc-builtins.so.*"), path):
                    ctypes.CDLL(str(library))


def site_of(array: ArrayLike) -> Site:
    if is_tensor(array):
        return _PYTORCH.site_of(array)
    if is_cupy(array):
        return _CUPY.site_of(array)
    namespace = array.__array_namespace__() if hasattr(array, "__array_namespace__") else None
    return _ArrayApi(namespace).site_of(array)


def pytorch_stream(gpu: int) -> int:
    """PyTorch's current stream, or the default one in a process where PyTorch uses no GPU."""
    torch = sys.modules.get("torch")
    is_used = torch and torch.cuda.is_initialized()
    return _PYTORCH.site_on(torch.device("cuda", gpu)).stream if torch and is_used else _DEFAULT_STREAM


# ---- For the extension ----


def describe(array: ArrayLike, name: str, site: Site | None, is_output: bool) -> tuple[Site, object] | None:
    """The site and a DLPack capsule, or None for an array on the host. `site` is that of the other arrays."""
    if not is_on_gpu(array):
        return None
    (check_output if is_output else check_meaning)(array, name)
    own = site_of(array)
    if site and own.device != site.device:
        raise TypeError(f"{name} is on {own.device}, and another array is on {site.device}")
    if site and own.library != site.library:
        raise TypeError(f"{name} is of another library than the other arrays; convert it with from_dlpack")
    if own.device not in _used:
        find_compiler()
        _used[own.device] = os.getpid()
    return own, own.library.export(own, array)


def _type_of(array: ArrayLike) -> str:
    return str(array.dtype).rpartition(".")[2]


def conform(array: ArrayLike, name: str, converter: str, site: Site) -> ArrayLike:
    """A row-major array, of the type that the converter would give it on the host."""
    kind = _type_of(array)
    if converter == "as_integers" and kind not in _INTEGERS:
        raise TypeError(f"{name} holds {kind}, where integers are needed")
    if kind not in (*_INTEGERS, "bool") and "float" not in kind:
        raise TypeError(f"{name} holds {kind}, where real numbers are needed")
    usual = "int64" if converter == "as_integers" else "float32"
    return site.library.convert(site, array, kind if kind in _KEPT_TYPES[converter] else usual)


def as_factor(array: ArrayLike, dtype: str, site: Site) -> ArrayLike:
    return site.library.convert(site, array, dtype)


def empty(site: Site, shape: tuple[int, ...], dtype: str, like: ArrayLike = None) -> ArrayLike:
    """`like` gives the type instead, for one that Ridge has no name for."""
    return site.library.empty(site, shape, dtype if like is None else _type_of(like))


def upload(site: Site, array: NDArray[Any]) -> ArrayLike:
    return site.library.upload(site, array)


def even_offsets(site: Site, bags: int, length: int) -> ArrayLike:
    return site.library.multiples(site, bags, length)


def synchronize() -> None:
    """Waits for the calls that are queued on GPUs, and raises the error of one that met bad input.

    A call on a GPU's arrays returns before it has run. So a bad index is the error of a later call, or of
    this function.

    >>> ridge.synchronize()
    """
    for device, process in list(_used.items()):
        if process == os.getpid():
            _core.synchronize(device)


atexit.register(synchronize)
