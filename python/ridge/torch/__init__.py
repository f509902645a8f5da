"""Ridge's tables and linear layers in PyTorch models, for inference on the CPU. See docs/pytorch.md.

>>> import ridge.torch
>>> model = torch.nn.Sequential(torch.nn.EmbeddingBag(1000, 64), torch.nn.Linear(64, 8), torch.nn.ReLU())
>>> ridge.torch.convert(model, bits=8, linear="int8", compute="int8")
Sequential(
  (0): EmbeddingBag(1000, 64, mode='mean', bits=8)
  (1): Linear(64, 8, storage='int8', compute='int8')
  (2): FusedActivation(ReLU())
)
"""

# _operators    the calls, and the same as PyTorch operators for graphs that are traced; _gradients has theirs
# _replacement  what all the modules share; _weight is their `weight`
# _embedding, _linear, _fusion, _collection   the modules
# _surgery      which modules can be replaced, and putting others in their places
# _convert, _report, _files          the functions
from ._collection import EmbeddingBagCollection, KeyedTensor
from ._convert import convert, replace_embedding_bags
from ._embedding import Embedding, EmbeddingBag
from ._files import load, save
from ._fusion import FusedActivation, Sequential
from ._linear import Linear
from ._report import ConversionWarning, Report, report

__all__ = [
    "ConversionWarning",
    "Embedding",
    "EmbeddingBag",
    "EmbeddingBagCollection",
    "FusedActivation",
    "KeyedTensor",
    "Linear",
    "Report",
    "Sequential",
    "convert",
    "load",
    "replace_embedding_bags",
    "report",
    "save",
]
