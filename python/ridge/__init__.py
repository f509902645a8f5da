"""Embedding bags, linear layers, matmul, repeat, compiled kernels, and a harness that checks what it times.

>>> import ridge
>>> ridge.matmul([[1, 2]], [[3], [4]])
array([[11]])
"""

from ._bench import bench
from ._core import version as __version__
from ._embedding import EmbeddingTable
from ._gpu import synchronize
from ._judge import judge
from ._kernel import Kernel, kernel
from ._linear import Linear
from ._operators import get_threads, matmul, repeat, set_threads
from ._results import BenchResult
from ._tables import EmbeddingTables, load_tables, save_tables

__all__ = [
    "BenchResult",
    "EmbeddingTable",
    "EmbeddingTables",
    "Kernel",
    "Linear",
    "__version__",
    "bench",
    "get_threads",
    "judge",
    "kernel",
    "load_tables",
    "matmul",
    "repeat",
    "save_tables",
    "set_threads",
    "synchronize",
]
