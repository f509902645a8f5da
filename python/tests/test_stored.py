"""The table file that release 2.0 saved, with the settings and the layers that 1.0 did not have."""

import json
from pathlib import Path

import numpy as np
import pytest

import ridge

STORED = Path(__file__).parents[2] / "tests/stored/2.0"


@pytest.mark.parametrize("mmap", [False, True])
def test_every_table_and_layer(mmap):
    expected = json.loads((STORED / "expected.json").read_text())
    loaded = ridge.load_tables(STORED / "tables.safetensors", mmap=mmap)
    assert list(loaded)[:3] == list(expected["tables"])
    assert set(loaded) == {*expected["tables"], *expected["layers"]}
    for name, sums in expected["tables"].items():
        assert loaded[name].lookup(expected["ids"]).tolist() == sums, name
    for name, y in expected["layers"].items():
        assert loaded[name](np.float32(expected["x"])).tolist() == y, name
