"""`ridge.judge` and `ridge judge`, on the tasks in tasks/."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import candidates
import pytest
from candidates import write

import ridge

torch = pytest.importorskip("torch")

TASKS = Path(__file__).parent / "tasks"
SOFTMAX, RELU = TASKS / "softmax.py", TASKS / "relu.py"


def assert_verdicts(task, table, **options):
    result = ridge.judge(TASKS / task, [write(name, entry[0]) for name, entry in table.items()], **options)
    assert result["Model"]["status"] == "ok", result
    for name, (_, status, words) in table.items():
        row = result[name]
        assert row["status"] == status and words in (row["reason"] or ""), (name, row["reason"])
        assert (row["median_s"] is None) == (status != "ok")
    return result


def own_model(task, path="own.py", more=""):
    Path(path).write_text(f"{Path(task).read_text()}\nModelNew = Model\n{more}")
    return path


def variation(task, old, new):
    Path("task.py").write_text(task.read_text().replace(old, new))
    return "task.py"


def command(*arguments, status, **environment):
    line = [sys.executable, "-m", "ridge", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("kind", ["REMEMBERING", "SKIPPING", "LATE", "MALFORMED", "NUMERICAL"])
def test_candidates_for_softmax(kind):
    assert_verdicts("softmax.py", getattr(candidates, kind))


def test_tampering_reaches_nothing():
    assert assert_verdicts("softmax.py", candidates.TAMPERING)["stops_the_clock"]["median_s"] >= 0.005


def test_ending_costs_one_row():
    assert_verdicts("softmax.py", candidates.ENDING, timeout=3)


def test_a_flood_of_memory_costs_one_row(monkeypatch):
    monkeypatch.setattr("ridge._judge.contestant._LIBRARIES_BYTES", 1_000_000_000)
    flood = "while True: self.kept[len(self.kept)] = torch.ones(1 << 24)"
    assert_verdicts("relu.py", {"floods": (flood, "error", "of memory")})


def test_masks():
    assert_verdicts("masked_scores.py", candidates.MASKED)


def test_parameters_are_moved_and_unmatched_ones_are_reported():
    result = assert_verdicts("normed_layer.py", candidates.PARAMETERS)
    assert result["transposed"]["unmatched_parameters"] == ["linear.weight"]
    assert "unmatched_parameters" not in result["renamed"] and result.weaknesses == []


def test_signed_inputs_can_be_left_out():
    result = assert_verdicts("relu.py", candidates.RELU)
    assert [(each["kind"], "but not on signed" in each["detail"]) for each in result.weaknesses] == [
        ("input", True)
    ]
    row = result["in_c"]
    assert (
        row["baseline"] == "Model"
        and row["bytes"] == 2 * 32 * 300 * 4
        and row["ceiling"]
        and row["fresh_inputs"]
    )
    assert ridge.judge(RELU, "identity.py", inputs="task").ok


def test_other_shapes_count_only_when_asked_for():
    fixed = write("fixed", "return x.relu().reshape(32, 300)")
    assert ridge.judge(RELU, fixed).ok
    result = ridge.judge(RELU, [fixed, own_model(RELU)], any_shape=True)
    assert "another shape" in result["fixed"]["reason"] and result["own"]["status"] == "ok"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_other_types(dtype):
    table = {name: candidates.NUMERICAL[name] for name in ("by_hand", "zeros")}
    assert assert_verdicts("softmax.py", table, dtype=dtype)["Model"]["params"] == {"dtype": dtype}


def test_a_large_task_is_refused_or_made_to_fit():
    task = TASKS / "convolution.py"
    uses_sizes = "assert height < 1000 and bias_shape[0] == channels"
    with pytest.raises(ValueError, match="--fit"):
        ridge.judge(task)
    with pytest.raises(ValueError, match="does not fit in 1 kB.*--fit"):
        ridge.judge(task, fit=1000)
    result = ridge.judge(task, own_model(task, more=uses_sizes), fit="20MB", set={"batch_size": 3})
    sizes = result["own"]["params"]
    assert result.ok and result["own"]["bytes"] < 20e6 / 8, result
    assert sizes["batch_size"] == 3 and sizes["height"] == sizes["width"] < 2048


@pytest.mark.parametrize(
    ("forward", "kinds"),
    [
        ("x * 0", {"zeros", "unused_input"}),
        ("x.softmax(1).sum(1)", {"constant", "unused_input"}),
        ("x.log()", {"dropped_family"}),
        ("x * torch.rand_like(x)", {"random"}),
        ("x.sin()", set()),
    ],
)
def test_the_audit(forward, kinds):
    result = ridge.judge(variation(SOFTMAX, "torch.softmax(x, dim=1)", forward))
    assert {each["kind"] for each in result.weaknesses} == kinds
    assert result.results == []


def test_the_audit_finds_a_parameter_with_no_effect():
    task = variation(
        TASKS / "normed_layer.py", "self.linear(self.norm(x))", "self.norm(x) @ self.linear.weight"
    )
    assert [each["detail"].rpartition(": ")[2] for each in ridge.judge(task).weaknesses] == ["linear.bias"]


def test_a_reference_that_rounding_decides_lets_no_other_answer_in():
    task = variation(SOFTMAX, "torch.softmax(x, dim=1)", "(x * 1e9).sin()")
    result = ridge.judge(task, [own_model(task), write("cosine", "return x.cos()")], inputs="task")
    assert (result["own"]["status"], result["cosine"]["status"]) == ("ok", "wrong")


def test_a_reference_that_is_all_rounding_error_vouches_for_nothing():
    task = variation(SOFTMAX, "torch.softmax(x, dim=1)", "(x + 100) - 100 - x")
    result = ridge.judge(task, [own_model(task), write("noise", "return (x - 0.5) * 1e-5")], inputs="task")
    assert result["own"]["status"] == "ok" and "too imprecise" in result["noise"]["reason"]
    assert "imprecise" in {each["kind"] for each in result.weaknesses}


def test_an_epsilon_that_follows_the_type_cannot_be_dropped():
    task = variation(SOFTMAX, "torch.softmax(x, dim=1)", "torch.nn.functional.rms_norm(x, x.shape[1:])")
    result = ridge.judge(task, write("bare", "return x * x.square().mean(1, True).rsqrt()"))
    assert "on small inputs" in result["bare"]["reason"]


def test_a_random_reference_gives_no_time():
    task = variation(SOFTMAX, "torch.softmax(x, dim=1)", "x + torch.rand_like(x)")
    assert "random" in ridge.judge(task, own_model(task))["own"]["reason"]


@pytest.mark.parametrize("forward", ["x.mul_(2).sin()", "x * self.steps.add_(1)"])
def test_a_reference_that_changes_its_inputs_or_itself_accepts_its_own_model(forward):
    body = "def __init__(self):\n        super().__init__()\n        self.steps = torch.ones(1)\n"
    body += "    def forward"
    Path("task.py").write_text(
        RELU.read_text().replace("torch.relu(x)", forward).replace("def forward", body)
    )
    assert ridge.judge("task.py", own_model("task.py")).ok


def test_a_seed_replays_a_run_and_files_may_come_from_windows():
    Path("task.py").write_bytes(b"\xef\xbb\xbf" + RELU.read_bytes().replace(b"\n", b"\r\n"))
    wrong = write("wrong", "return x + x * x")
    state = torch.get_rng_state()
    first, second = ridge.judge(RELU, wrong), ridge.judge(RELU, wrong)
    assert first["wrong"]["reason"] != second["wrong"]["reason"] and torch.equal(state, torch.get_rng_state())
    assert ridge.judge("task.py", wrong, seed=first.seed)["wrong"]["reason"] == first["wrong"]["reason"]


@pytest.fixture
def folders():
    for folder in ("tasks", "attempts"):
        Path(folder).mkdir()
    for name in ("1_right", "2_wrong", "3_untried"):
        shutil.copy(RELU, f"tasks/{name}.py")
    own_model(RELU, "attempts/1_right.py")
    write("attempts/2_wrong", "return x + 1")
    return "tasks", "attempts"


def test_folders_are_matched_by_name_and_a_bad_task_costs_one_row(folders):
    Path("tasks/0_crashes.py").write_text("import os\nos.abort()")
    Path("tasks/10_broken.py").write_text("class Model(")
    for name in ("0_crashes", "10_broken"):
        own_model(RELU, f"attempts/{name}.py")
    done = command("judge", *folders, "-o", "all.json", status=1)
    results = json.loads(Path("all.json").read_text())
    statuses = {row["benchmark"]: row["status"] for row in results["results"]}
    assert list(statuses.values()) == ["error", "ok", "wrong", "skipped", "error"]
    assert (
        results["fast_p"]["0"] == 0.2 and "fast_0 = 0.2" in done.stdout and "[2/5] 1_right: ok" in done.stderr
    )
    assert "1_right" in command("compare", "all.json", "all.json", status=1).stdout


def test_a_candidate_that_could_be_for_several_tasks_is_refused(folders):
    for folder in ("tasks/a", "tasks/b"):
        Path(folder).mkdir()
        shutil.copy(RELU, f"{folder}/twin.py")
    own_model(RELU, "attempts/twin.py")
    with pytest.raises(ValueError, match="not clear which task and candidate go together"):
        ridge.judge(*folders)


def test_ranks_share_out_a_folder(folders):
    for rank in range(2):
        place = {f"OMPI_COMM_WORLD_{name}": str(rank) for name in ("RANK", "LOCAL_RANK")}
        sizes = {f"OMPI_COMM_WORLD_{name}": "2" for name in ("SIZE", "LOCAL_SIZE")}
        command("judge", *folders, "-o", "%r.json", status=rank, **place, **sizes)
    assert {row["benchmark"] for row in json.loads(Path("1.json").read_text())["results"]} == {"2_wrong"}
    assert (
        "over 3 tasks: fast_0 = 0.333"
        in command("report", "0.json", "1.json", "-o", "page.html", status=0).stdout
    )
    assert ridge.judge(*folders).fast_p[0] == 1 / 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.py"], "absent.py: No such file"),
        ([RELU, "--fit", "plenty"], "--fit is 'plenty'"),
        ([RELU, "--set", "size=3"], "--set size: no task has that variable; there are shape"),
        ([RELU, "--set", "shape"], "NAME=VALUE"),
        ([RELU, RELU, RELU], "rename the file"),
        ([TASKS, RELU], "must be one folder"),
        ([RELU, "-o", RELU], "relu.py"),
        ([candidates.__file__], "defines no Model"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in command("judge", *arguments, status=2).stderr


def test_ctrl_c_leaves_no_process_behind():
    waits = write("waits", "open('id', 'w').write(str(os.getpid()))\ntime.sleep(1000)")
    judging = subprocess.Popen([sys.executable, "-m", "ridge", "judge", RELU, waits])
    while judging.poll() is None and not (Path("id").exists() and Path("id").read_text()):
        time.sleep(0.05)
    judging.send_signal(signal.SIGINT)
    assert judging.wait() == 130
    memory, deadline = Path("/proc", Path("id").read_text(), "exe"), time.monotonic() + 20
    while memory.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not memory.exists()
