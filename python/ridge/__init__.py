"""Quantized embedding bags, matrix multiply, repeat, compiled kernels, and a harness that checks what it times.

>>> import ridge
>>> ridge.matmul([[1, 2]], [[3], [4]])
array([[11.]], dtype=float32)
"""

from ._core import version as __version__
from ._embedding import EmbeddingTable, EmbeddingTables, load_tables, save_tables
from ._operators import get_threads, matmul, repeat, set_threads

__all__ = [
    "EmbeddingTable",
    "EmbeddingTables",
    "__version__",
    "get_threads",
    "load_tables",
    "matmul",
    "repeat",
    "save_tables",
    "set_threads",
]
