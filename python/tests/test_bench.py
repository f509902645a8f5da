import itertools
import json
import time
from pathlib import Path

import numpy as np
import pytest

import ridge


def vector(seed):
    return np.random.default_rng(seed).standard_normal(1000, dtype=np.float32)


def double(x):
    return x * 2


def quickly(variants, reference=double, inputs=vector, **options):
    return ridge.bench(variants, reference, inputs, seconds=0.001, **options)


def test_the_gate():
    calls, first = itertools.count(), double(vector(0))
    result = quickly(
        {
            "right": lambda x: x + x,
            "unwritten": np.empty_like,
            "in doubles": lambda x: x.astype(float) * 2,
            "slightly off": lambda x: x * 2.001,
            "nan": lambda x: x * np.nan,
            "cached": lambda x: first,
            "later": lambda x: x * (2 if next(calls) < 5 else 3),
            "shape": lambda x: (x * 2)[None],
            "nothing": lambda x: None,
            "two": lambda x: (x * 2, x),
            "complex": lambda x: x * 2 + 1j,
            "in place": lambda x: np.multiply(x, 2, out=x),
            "spoils and raises": lambda x: x.fill(0) or 1 / 0,
            "still right": double,
        }
    )
    statuses = {row["variant"]: row["status"] for row in result.results}
    assert [name for name, status in statuses.items() if status == "ok"] == [
        "right",
        "in doubles",
        "still right",
    ]
    assert [name for name, status in statuses.items() if status == "error"] == ["spoils and raises"]
    assert not result.ok and all(not row.get("median_s") for row in result if row["status"] != "ok")
    assert "ZeroDivisionError" in result["spoils and raises"]["reason"]
    assert "changed argument 0" in result["in place"]["reason"]
    assert "(1, 1000), not (1000,)" in result["shape"]["reason"]


def test_tolerances_follow_the_type_and_the_size():
    def verdicts(scale, dtype, **options):
        variants = {
            str(error): lambda x, error=error: x.astype(float) * (1 + error) for error in [1e-7, 1e-3]
        }
        result = quickly(
            variants, lambda x: x.astype(float), lambda seed: vector(seed).astype(dtype) * scale, **options
        )
        return [row["status"] == "ok" for row in result]

    assert verdicts(1, "f4") == verdicts(1e-20, "f4") == [True, False]
    assert verdicts(1, "f8") == verdicts(1, "f4", rtol=0) == [False, False]
    assert verdicts(1, "f2") == verdicts(1, "f8", rtol=2e-3) == verdicts(1, "f8", atol=0.1) == [True, True]


def test_integers_are_exact_even_beside_floats():
    def both(x, error=0):
        return {"total": x.sum() * 1.0, "sorted": np.sort(x) + error}

    variants = {"right": both, "one more": lambda x: both(x, 1), "half more": lambda x: both(x, 0.5)}
    result = quickly(variants, None, lambda: np.random.randint(2**45, 2**46, 10))
    assert [row["status"] for row in result] == ["ok", "wrong", "wrong"]


def test_plain_python_and_complex_numbers():
    result = quickly({"copy": sorted, "in place": lambda x: x.sort() or x}, sorted, [[3, 1, 2], [6, 5, 4]])
    assert [row["status"] for row in result] == ["ok", "wrong"]
    result = quickly({"fft": np.fft.fft, "conjugate": lambda x: np.fft.fft(x).conj()}, None)
    assert [row["status"] for row in result] == ["ok", "wrong"]


def test_time_is_measured_with_sync_and_against_the_baseline():
    pending = []
    variants = {"quick": double, "queues": lambda x: pending.append(1) or x * 2}
    result = quickly(variants, sync=lambda: pending and time.sleep(0.002 * pending.pop()), baseline="queues")
    assert result["queues"]["median_s"] >= 0.002
    assert result["quick"]["baseline"] == "queues" and result["quick"]["speedup"] > 1


def test_the_result_prints_shows_and_saves(command):
    result = quickly({"<b> | one": double}, name="doubling")
    assert "<b> | one" in str(result) and "doubling" in str(result)
    assert "<tr><td>&lt;b&gt; | one</td><td>ok</td>" in result._repr_html_()
    assert "<b>" not in result._repr_markdown_()
    result.save("results.json")
    saved = json.loads(Path("results.json").read_text())
    assert saved["format_version"] == 1 and saved["complete"] and saved["results"] == result.results
    assert "doubling" in command("compare", "results.json", "results.json")
    assert [path.name for path in Path().iterdir()] == ["results.json"]


def test_work_gives_rates_and_a_ceiling():
    row = quickly({"double": double}, bytes=8000, flops=1000)["double"]
    assert row["gb_per_s"] == pytest.approx(8e-6 / row["median_s"], rel=1e-3) and row["ceiling_fraction"] > 0


def test_an_interrupt_ends_the_run():
    calls = itertools.count()

    def interrupted(x):
        if next(calls) == 10:
            raise KeyboardInterrupt
        return x * 2

    with pytest.raises(KeyboardInterrupt):
        quickly({"one": interrupted, "two": double})
    assert next(calls) == 11


def test_inputs_that_never_change_get_a_warning():
    with pytest.warns(UserWarning, match="caches"):
        assert quickly({"double": double}, inputs=lambda: vector(0)).ok


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"variants": {}}, ValueError, "no variants"),
        ({"variants": [double]}, TypeError, "dictionary"),
        ({"variants": {"": double}}, ValueError, "must not be empty"),
        ({"variants": {str(i): double for i in range(1000)}}, ValueError, "at most"),
        ({"reference": lambda x: None}, TypeError, "must return numbers"),
        ({"reference": lambda x: x[x > 0], "seed": 1}, ValueError, "one shape"),
        ({"reference": lambda x: 1 / 0}, ZeroDivisionError, "division"),
        ({"inputs": (vector(0), vector(1))}, TypeError, "inputs must be a function"),
        ({"input_sets": 1}, ValueError, "from 2 to 64"),
        ({"baseline": "triple"}, ValueError, "baseline is 'triple'"),
        ({"rtol": -1}, ValueError, "rtol is -1"),
    ],
)
def test_bad_benchmarks(arguments, error, message):
    with pytest.raises(error, match=message):
        quickly(**{"variants": {"double": double}} | arguments)
