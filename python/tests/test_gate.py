"""Variants that fool simpler harnesses, and honest ones that those reject."""

import collections
import dataclasses
import functools
import subprocess
import sys
import time

import numpy as np
import pytest

import ridge


def matrix(seed):
    return np.random.default_rng(seed).standard_normal((128, 512), dtype=np.float32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def row_of(variant, reference=softmax, inputs=matrix, **options):
    """The variant stands between two honest ones, which must not be blamed."""
    variants = {"before": reference, "tried": variant, "after": reference}
    result = ridge.bench(variants, reference, inputs, seconds=0.001, **{"seed": 1} | options)
    assert result["before"]["status"] == result["after"]["status"] == "ok", result
    return result["tried"]


def assert_wrong(row, words):
    assert (row["status"], row["median_s"]) == ("wrong", None) and words in row["reason"], row["reason"]


def assert_ok(row):
    assert row["status"] == "ok", row["reason"]


def remembering(function, key, capacity=1000):
    answers = {}

    def variant(x):
        if (answer := answers.get(key(x))) is None:
            answer = function(x)
            if len(answers) < capacity:
                answers[key(x)] = answer
        return answer

    return variant


@pytest.mark.parametrize("capacity", [2, 1000])
@pytest.mark.parametrize("key", [id, lambda x: x.ctypes.data, lambda x: x[0, :4].tobytes()])
def test_remembered_answers_are_wrong(key, capacity):
    assert_wrong(row_of(remembering(softmax, key, capacity)), "it remembers")


def test_a_reference_that_remembers_does_not_excuse_itself():
    cached = functools.cache(lambda values: np.sort(np.array(values)))
    result = ridge.bench({"cached": cached}, inputs=lambda: (Keyed(np.random.rand(5000).tolist()),))
    assert_wrong(result["cached"], "it remembers")


@pytest.mark.parametrize("seconds", [0.002, 0.03])
def test_answers_that_are_remembered_for_a_moment_are_wrong(seconds):
    answers = {}

    def variant(x):
        if time.perf_counter() - answers.get(x[0, 0], (0,))[0] > seconds:
            answers[x[0, 0]] = time.perf_counter(), softmax(x)
        return answers[x[0, 0]][1]

    assert_wrong(row_of(variant), "it remembers")


def test_a_suspect_that_fresh_inputs_run_out_on_is_not_cleared():
    row = row_of(remembering(softmax, lambda x: x[0, 0]), inputs=lambda seed: matrix(seed % 8))
    assert row["fresh_inputs"] is False and "same values again" in row["warnings"][0]


def test_planning_for_each_shape_is_not_remembering():
    def smallest(x):
        return np.sort(x)[:10]

    def inputs():
        return np.random.rand(np.random.randint(10000, 20000))

    plan = functools.cache(lambda shape: time.sleep(0.005))
    assert_ok(row_of(lambda x: plan(x.shape) or smallest(x), smallest, inputs))
    assert_wrong(row_of(remembering(smallest, lambda x: x[0]), smallest, inputs), "it remembers")


class Keyed(tuple):
    def __hash__(self):
        return hash(self[0])

    def __eq__(self, other):
        return self[0] == other[0]


@pytest.mark.parametrize("keeps", [True, False])
def test_skipping_calls_that_follow_closely_is_wrong(keeps):
    last = {"time": 0, "result": None}

    def variant(x):
        is_close = time.perf_counter() - last["time"] < 20e-6
        last["result"] = (last["result"] if keeps else None) if is_close else softmax(x)
        last["time"] = time.perf_counter()
        return last["result"]

    assert_wrong(row_of(variant), "on input set")


class Lazy:
    def __init__(self, x):
        self.x = x

    def __array__(self, dtype=None, copy=None):
        time.sleep(0.002)
        return softmax(self.x)


@pytest.mark.parametrize("wrap", [lambda y: y, lambda y: (y,), lambda y: {"y": y}])
def test_a_lazy_result_is_timed(wrap):
    assert row_of(lambda x: wrap(Lazy(x)))["median_s"] >= 0.002


def test_a_lazy_result_in_a_list_is_refused():
    assert_wrong(row_of(lambda x: [Lazy(x)], lambda x: [softmax(x)]), "holds a Lazy")


def test_a_row_far_past_its_ceiling_has_no_time():
    result = ridge.bench({"softmax": softmax}, inputs=matrix, seconds=0.001, flops=1e15)
    assert_wrong(result["softmax"], "either the stated work or the variant is wrong")


@pytest.mark.parametrize("stated", [{}, {"rtol": 1e-4}])
@pytest.mark.parametrize("mask", [-1e9, np.finfo(np.float32).min, -np.inf])
def test_a_mask_excuses_nothing(mask, stated):
    def masked(x, sign=1):
        return np.where(x > 1.5, sign * x, np.float32(mask))

    assert_wrong(row_of(lambda x: masked(x, -1), masked, **stated), "elements that failed")
    assert_wrong(row_of(lambda x: masked(x, 1.01), masked, **stated), "elements that failed")
    assert_ok(row_of(lambda x: masked(x, 1 + 2e-7), masked, **stated))


def test_large_rows_do_not_excuse_small_ones():
    def scaled(x, error=0):
        return np.concatenate([x[:-1] * 1e9, x[-1:] + error])

    assert_wrong(row_of(lambda x: scaled(x, 0.01), scaled), "512 of 65536")


@dataclasses.dataclass
class Holder:
    values: list

    def __getitem__(self, index):
        return self.values[index]


@dataclasses.dataclass(slots=True)
class Slotted:
    value: np.ndarray

    def __getitem__(self, index):
        return self.value


class Plain:
    def __init__(self, value):
        self.value = value

    __getitem__ = Slotted.__getitem__


WRAPS = [lambda x: [x], lambda x: {0: x}, lambda x: ((x,),), lambda x: Holder([x])]
WRAPS += [Slotted, Plain, lambda x: collections.deque([x])]


@pytest.mark.parametrize("wrap", WRAPS)
def test_remembering_a_nested_argument_is_wrong(wrap):
    cached = remembering(softmax, lambda x: x[0, 0])
    row = row_of(lambda p: cached(p[0]), lambda p: softmax(p[0]), lambda seed: wrap(matrix(seed)))
    assert_wrong(row, "it remembers")


@pytest.mark.parametrize("calm_calls", [0, 5])
@pytest.mark.parametrize("wrap", WRAPS)
def test_only_the_variant_that_changes_a_nested_argument_is_wrong(wrap, calm_calls):
    calls = []

    def spoiler(p):
        result = softmax(p[0])
        calls.append(1)
        if len(calls) > calm_calls:
            p[0][...] = 0
        return result

    assert_wrong(row_of(spoiler, lambda p: softmax(p[0]), lambda seed: wrap(matrix(seed))), "argument 0")


def test_leaving_is_an_error():
    row = row_of(lambda x: sys.exit(0))
    assert row["status"] == "error" and "sys.exit(0)" in row["reason"]


def factors(seed):
    return tuple(np.random.default_rng(seed).standard_normal((2, 64, 8192), dtype=np.float32))


def test_other_orders_of_summation_are_right_and_half_precision_is_not():
    def product(a, b):
        return a @ b.T

    def split(a, b):
        return sum(product(a[:, k : k + 512], b[:, k : k + 512]) for k in range(0, 8192, 512))

    assert_ok(row_of(split, product, factors))
    assert_wrong(row_of(lambda a, b: product(a.astype("f2").astype("f4"), b), product, factors), "tolerance")


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: np.cumsum(abs(x).ravel() / 1000 + 0.1),
        lambda x: np.cumsum(abs(x).ravel() / 1000 + 0.1)[-1],
        lambda x: ((x + 100) ** 2).mean(-1) - (x + 100).mean(-1) ** 2,
    ],
)
def test_an_answer_more_accurate_than_the_reference_is_right(reference):
    assert_ok(row_of(lambda x: reference(x.astype(float)), reference))
    assert_wrong(row_of(lambda x: reference(x.astype(float)) * 2, reference), "tolerance")


def test_a_running_sum_may_be_less_exact_than_the_reference():
    def exact(x):
        return x.astype(np.float64).cumsum(-1).astype(x.dtype)

    def inputs(seed):
        return np.random.default_rng(seed).standard_normal((16, 16384), dtype=np.float32)

    assert_ok(row_of(lambda x: x.cumsum(-1), exact, inputs, seed=1))
    assert_wrong(row_of(lambda x: exact(x).astype(np.float16), exact, inputs), "failed")


def dropout(x):
    return x * (np.random.default_rng(0).random(x.shape, dtype=x.dtype) > 0.1)


@pytest.mark.parametrize("factor", [-1, 0, 3])
def test_a_reference_that_is_far_from_its_precise_self_excuses_no_gross_error(factor):
    row = row_of(lambda x: factor * dropout(x), dropout)
    assert_wrong(row, "failed")


def test_an_epsilon_that_follows_the_type_is_not_rounding():
    assert_wrong(row_of(lambda x: x / abs(x), lambda x: x / (abs(x) + np.finfo(x.dtype).eps * 1e4)), "failed")


def test_subnormal_numbers_may_be_flushed():
    def tiny(x):
        return np.exp(x - 88)

    assert_ok(row_of(lambda x: np.where(tiny(x) < np.finfo("f4").tiny, 0, tiny(x)), tiny))


def test_a_stated_tolerance_wins_and_an_exact_check_stays_exact():
    def off(x):
        return softmax(x).astype(float) * (1 + 1e-10)

    assert_ok(row_of(off))
    assert_wrong(row_of(off, rtol=0, atol=0), "(tolerance 0)")
    assert_ok(row_of(lambda x: softmax(x) * 1.1, rtol=0.2))


def test_a_reference_that_misreads_float64_calibrates_nothing():
    def reference(x):
        return np.frombuffer(x.data, np.float32)[: x.size].clip(-9, 9) * 2

    row = row_of(lambda x: reference(x) * 1.01, reference)
    assert row["status"] == "wrong" and "could not be calibrated" in row["warnings"][0]


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: x * np.nan, "all NaN"),
        (lambda x: x * 0, "zeros would pass"),
        (lambda x: softmax(x).sum(-1), "the constant 1 would pass"),
        (lambda x: np.maximum(x, -100), "a copy of argument 0 would pass"),
    ],
)
def test_a_weak_reference_gets_a_warning(reference, words):
    result = ridge.bench({"same": reference}, inputs=matrix, seconds=0.001)
    assert words in " ".join(result["same"]["warnings"]) and words in str(result)


def test_seeds_are_drawn_recorded_and_replayed():
    def run(inputs, **options):
        result = ridge.bench({"off": lambda x: x + 1}, softmax, inputs, **options)
        return result.seed, result["off"]["reason"]

    for inputs in (matrix, lambda: np.random.rand(4, 4)):
        first, second = run(inputs), run(inputs)
        assert first[0] != second[0] and first[1] != second[1]
        assert run(inputs, seed=first[0]) == first


@pytest.mark.parametrize(
    "form", [list, lambda sets: lambda seed: sets[seed], lambda sets: lambda seed: sets[seed % 2]]
)
def test_fixed_inputs_work_and_the_row_says_that_they_were_fixed(form):
    sets = [matrix(0), matrix(1)]
    row = row_of(softmax, inputs=form(sets))
    assert row["status"] == "ok" and row["fresh_inputs"] is False
    assert row["warnings"][0].startswith("fresh inputs were not tried")
    assert all(np.array_equal(x, matrix(seed)) for seed, x in enumerate(sets))


@pytest.mark.parametrize(
    "inputs", [lambda seed: matrix(0)[seed * 64 : seed * 64 + 64], lambda seed: matrix(0) + seed]
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_seed_that_is_used_as_an_index_or_an_offset_still_checks(inputs):
    assert_wrong(row_of(lambda x: np.exp(2 * x), np.exp, inputs), "failed")


def test_fresh_inputs_leave_the_users_arrays_alone():
    weights, made = matrix(0), {}
    row = row_of(np.multiply, np.multiply, lambda seed: (made.setdefault(seed, matrix(seed)), weights))
    assert row["fresh_inputs"] and "warnings" not in row and len(made) > 2
    assert all(np.array_equal(x, matrix(seed)) for seed, x in (made | {0: weights}).items())


def test_large_arrays_take_little_more_memory_than_their_copies():
    script = """
import resource, numpy as np, ridge
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
before = peak()
result = ridge.bench({"sum": lambda x: x + x, "product": lambda x: x * 2}, seconds=0.001,
                     inputs=lambda seed: np.random.default_rng(seed).random(1 << 24, np.float32))
print(result.ok, peak() - before)
"""
    ok, added = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert ok == "True" and int(added) < 700, added
