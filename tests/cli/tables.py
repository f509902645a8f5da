"""Safetensors files, quantized rows and lookups in plain numpy: the oracle for the embedding commands."""

import json
import struct
from pathlib import Path

import numpy as np

TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "U8": "u1", "BOOL": "?"}


def write_header(path, header, data=b"", pad_to=8):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % pad_to)
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def save_tensors(path, tensors, metadata=None, pad_to=8):
    """A tensor is an array, or (the format's name for its type, an array with its shape and bytes)."""
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, array in tensors.items():
        if isinstance(array, tuple):
            kind, array = array
        else:
            kind = next(kind for kind, code in TYPES.items() if array.dtype == code)
        header[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    write_header(path, header, data, pad_to)


def load_tensors(path):
    """As strict as the format's own reader: the tensors must cover the data exactly."""
    content = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    metadata, tensors, at = header.pop("__metadata__", {}), {}, 0
    assert all(isinstance(value, str) for value in metadata.values())
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        begin, end = entry["data_offsets"]
        assert begin == at
        tensors[name] = np.frombuffer(content[start + begin : start + end], TYPES[entry["dtype"]])
        tensors[name], at = tensors[name].reshape(entry["shape"]), end
    assert start + at == len(content)
    return tensors, metadata


def quantize(weights, bits):
    weights, top = weights.astype(np.float32), np.float32(2**bits - 1)
    bias, high = weights.min(1, keepdims=True), weights.max(1, keepdims=True)
    if bits == 8:
        scale = (high - bias) / top
        codes = np.rint((weights - bias) * (top / (high - bias + np.float32(1e-8))))
    else:
        bias = bias.astype(np.float16)
        scale = ((high - bias) / top).astype(np.float16)
        scale[scale == 0] = 1
        codes = np.rint((weights - bias) * (1 / scale.astype(np.float32)))
    per_byte = 8 // bits
    codes = np.pad(codes.clip(0, top), [(0, 0), (0, -weights.shape[1] % per_byte)]).astype(np.uint8)
    packed = sum(codes[:, i::per_byte] << (bits * i) for i in range(per_byte))
    return np.hstack([packed, scale.view(np.uint8), bias.view(np.uint8)])


def dequantize(rows, bits, dim):
    trailer = np.ascontiguousarray(rows[:, -8:] if bits == 8 else rows[:, -4:])
    scale, bias = np.hsplit(trailer.view("<f4" if bits == 8 else "<f2").astype(np.float64), 2)
    column = np.arange(dim)
    return (rows[:, column * bits // 8] >> (column * bits % 8) & (2**bits - 1)) * scale + bias


def mapping_for(keep):
    return np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)


def pool(values, indices, lengths, weights=None, mode="sum"):
    """`values` has a row of zeros for each pruned index."""
    terms = values[indices] * (1 if weights is None else np.asarray(weights)[:, None])
    sums = np.zeros((len(lengths), values.shape[1]))
    np.add.at(sums, np.repeat(np.arange(len(lengths)), lengths), terms)
    return sums / np.maximum(lengths, 1)[:, None] if mode == "mean" else sums
