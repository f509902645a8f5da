"""Importing this gives a PyTorch that was built for the CPU the stand-in driver's GPUs.

The tensors are PyTorch's own, on the device `cuda`, with their elements in the driver's memory. Each of
PyTorch's operators downloads its operands, runs on the CPU, and queues an upload of its results.
"""

import contextlib
import ctypes
import types

import stand_in_driver as driver
import torch
from torch.utils._pytree import tree_flatten, tree_map

aten = torch.ops.aten
_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_current = [0]


def _number(device):
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    return _current[-1] if index is None or index < 0 else index


def _empty_strided(size, stride, *, dtype=None, device=None, **_):
    like = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    memory = driver.Memory(_number(device), like.untyped_storage().nbytes())
    name = str(like.dtype).removeprefix("torch.")
    tensor = torch._C._from_dlpack(driver.capsule(memory.gpu, memory.address, name, size, stride))
    tensor.untyped_storage().memory = memory
    return tensor


def _empty(size, *, memory_format=None, **options):
    like = torch.empty(size, device="meta", memory_format=memory_format)
    return _empty_strided(size, like.stride(), **options)


def _uploaded(value, gpu):
    value = value.clone()
    tensor = _empty_strided(value.shape, value.stride(), dtype=value.dtype, device=gpu)
    driver.upload(gpu, tensor.data_ptr(), _bytes_of(value))
    return tensor


def _write_back(copy, original):
    if copy.shape == original.shape:
        driver.upload(original.device.index, original.untyped_storage().data_ptr(), _bytes_of(copy))
    else:
        resized = _uploaded(copy, original.device.index)
        aten.set_.source_Tensor.redispatch(_CPU, original, resized)


def _run_on_the_host(operator, *arguments, **named):
    tensors = [each for each in tree_flatten((arguments, named))[0] if isinstance(each, torch.Tensor)]
    gpu = next((each.device.index for each in tensors if each.is_cuda), _number(named.get("device")))
    if operator is not aten.copy_.default and len({each.device for each in tensors if each.dim()}) > 1:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    mirrors, originals = {}, {}

    def down(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor):
            return value
        copy = value
        if value.is_cuda:
            address, size = value.untyped_storage().data_ptr(), value.untyped_storage().nbytes()
            if address not in mirrors:
                mirrors[address] = torch.tensor(driver.download(value.device.index, address, size))
            layout = value.storage_offset(), value.shape, value.stride()
            copy = torch.empty(0, dtype=value.dtype).set_(mirrors[address].untyped_storage(), *layout)
            torch._C._set_neg(copy, value.is_neg())
        originals[id(copy)] = value
        return copy

    def up(value):
        if id(value) in originals or not isinstance(value, torch.Tensor):
            return originals.get(id(value), value)
        return _uploaded(value, gpu)

    on_host, named_on_host = tree_map(down, (arguments, named))
    result = operator(*on_host, **named_on_host)
    parameters = operator._schema.arguments
    given = {each.name: value for each, value in zip(parameters, on_host, strict=False)} | named_on_host
    for copy in (given.get(each.name) for each in parameters if each.is_write):
        if id(copy) in originals and originals[id(copy)].is_cuda:
            _write_back(copy, originals[id(copy)])
    return tree_map(up, result)


def _bytes_of(tensor):
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()


def _register():
    libraries = {name: torch.library.Library(name, "IMPL") for name in ("aten", "quantized")}
    own = {"aten::empty.memory_format": _empty, "aten::empty_strided": _empty_strided}
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("CPU"):
        space, _, short = name.partition("::")
        if space in libraries:
            libraries[space].impl(short, own.get(name) or _kernel(space, short), "CUDA")
    libraries["aten"].impl("copy_", _kernel("aten", "copy_"), "CUDA")
    return libraries


def _kernel(space, name):
    def run(*arguments, **named):
        base, _, overload = name.partition(".")
        operator = getattr(getattr(getattr(torch.ops, space), base), overload or "default")
        if operator.is_view or base in ("set_", "is_set_to"):  # These touch no elements.
            return operator.redispatch(_CPU, *arguments, **named)
        return _run_on_the_host(operator, *arguments, **named)

    return run


def _add_device_guard():
    """Each kind of device needs an object that sets the current one. The CPU's does nothing."""
    cpu, cuda = 0, 1
    guards = (ctypes.c_void_p * 2).in_dll(
        ctypes.CDLL("libc10.so"), "_ZN3c104impl26device_guard_impl_registryE"
    )
    guards[cuda] = guards[cpu]


def _to(tensor, *arguments, **named):
    """PyTorch would ask that guard which GPU "cuda" is."""

    def numbered(value):
        return (
            f"cuda:{_current[-1]}"
            if isinstance(value, str | torch.device) and str(value) == "cuda"
            else value
        )

    return torch._C.TensorBase.to(tensor, *map(numbered, arguments), **tree_map(numbered, named))


@contextlib.contextmanager
def _device(device):
    _current.append(_number(device))
    try:
        yield
    finally:
        _current.pop()


_libraries = _register()
_add_device_guard()
torch.Tensor.to = _to
torch.Tensor.cuda = lambda tensor, device=None: _to(tensor, f"cuda:{_number(device)}")
torch._C._cuda_getDevice = lambda: _current[-1]
torch._C._cuda_getCurrentRawStream = driver.current_stream
vars(torch.cuda).update(
    _lazy_init=lambda: None,
    init=lambda: None,
    is_initialized=lambda: True,
    default_generators=[torch.Generator() for _ in range(driver.GPUS)],
    is_available=lambda: True,
    device_count=lambda: driver.GPUS,
    current_device=lambda: _current[-1],
    set_device=lambda device: _current.append(_number(device)),
    device=_device,
    synchronize=lambda device=None: driver.synchronize(_number(device)),
    Stream=lambda: driver.Stream(_current[-1]),
    stream=lambda stream: stream,
    current_stream=lambda: types.SimpleNamespace(cuda_stream=driver.current_stream(_current[-1])),
    Event=lambda enable_timing: driver.Event(_current[-1]),
    _sleep=lambda cycles: None,
)
