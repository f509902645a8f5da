"""How often `ridge judge` catches a fault, and how often it rejects honest work, on KernelBench's tasks.

    python tests/benchmarks/judge_accuracy.py FIT all|honest VERDICTS.jsonl TASK.py...

Each task gets candidates that run its own model with one of PyTorch's operators replaced (rewrites.py).
They go through the judge's checks, without being timed, and through KernelBench's: the task's inputs within
1e-4, on five draws for a fault. With `honest` there are only the model itself and the model in float64.
Verdicts are added to the file, so a run can be continued, and the totals are printed at the end.
"""

import collections
import contextlib
import json
import sys
import tempfile
from pathlib import Path

import rewrites
import torch

from ridge._arguments import copy_of, map_arrays
from ridge._harness import Failed, describe
from ridge._judge.contestant import Contestant
from ridge._judge.families import FAMILIES
from ridge._judge.instance import Instance, cast
from ridge._judge.launcher import Launcher
from ridge._judge.request import Entry, Request, parse_bytes
from ridge._judge.screening import Screening
from ridge._judge.task import Task

SEED = 1
NO_EFFECT = 1e-8  # Less than float32 can show.
CANDIDATE = """
import sys
sys.path.append({folder!r})
import rewrites
ModelNew = rewrites.candidate(Model, {kind!r}, {step})
"""


def passes_kernelbench(task, kind, step):
    model = Instance(
        rewrites.candidate(task.module.Model, kind, step), task.init_inputs, task.build_seed, "cpu", None
    )
    try:
        for _ in range(5 if kind in rewrites.FAULTS else 1):
            inputs = task.draw()
            for each in (model, task.reference):
                each.reset()
            for got, expected in zip(model(inputs), task.reference(inputs), strict=True):
                if got.shape != expected.shape or not torch.allclose(got, expected, atol=1e-4, rtol=1e-4):
                    return False
    except Exception:
        return False
    return True


@contextlib.contextmanager
def default_type(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def effect_of(task, kind, step):
    """How far a fault moves the answer in float64, as a share of its size. Below NO_EFFECT it changes
    nothing, as when a bias is dropped just before a norm that would have removed it."""
    build = rewrites.candidate(task.module.Model, kind, step)
    models = [
        Instance(each, task.init_inputs, task.build_seed, "cpu", torch.float64)
        for each in (task.module.Model, build)
    ]
    for model in models:
        model.assign(task.parameters.moved(frozenset(task.parameters.initial)))
    effect = 0
    for family in FAMILIES:
        inputs = cast(task.draw(family), "cpu", torch.float64)
        with default_type(torch.float64):
            answers = [model(map_arrays(copy_of, inputs)) for model in models]
        for right, wrong in zip(*answers, strict=True):
            if right.isfinite().all():
                effect = max(effect, float((wrong - right).abs().max() / (right.abs().max() + 1e-6)))
    return effect


def verdicts_on(path, fit, faults, launcher, folder):
    task = Task(Entry(path.stem, path, {}), Request(SEED, fit, {}, "cpu", None, "all", False, None))
    chosen = rewrites.choose_steps(task.reference, task.draw(), faults, f"{SEED} {path.stem}")
    contestants = []
    for kind, (step, _) in chosen.items():
        file = folder / f"{kind}.py"
        file.write_text(
            path.read_text() + CANDIDATE.format(folder=str(Path(__file__).parent), kind=kind, step=step)
        )
        contestants.append(Contestant(task, kind, file))
    screening = Screening(task, contestants)
    try:
        screening.run(launcher)
    except Failed:
        return {"weaknesses": screening.audit.weaknesses(), "candidates": {}}
    finally:
        for contestant in contestants:
            contestant.close()
    candidates = {
        each.name: {
            "operator": chosen[each.name][1],
            "ridge": each.failure and str(each.failure),
            "effect": effect_of(task, each.name, chosen[each.name][0])
            if each.name in faults and not each.failure
            else None,
            "kernelbench": passes_kernelbench(task, each.name, chosen[each.name][0]) if faults else None,
        }
        for each in contestants
    }
    return {
        "sizes": str(task.sizing.sizes),
        "weaknesses": screening.audit.weaknesses(),
        "candidates": candidates,
    }


def print_totals(records):
    print(f"{sum('refused' not in record for record in records)} of {len(records)} tasks ran")
    totals = collections.defaultdict(collections.Counter)
    for record in records:
        for kind, verdict in record.get("candidates", {}).items():
            is_idle = verdict["effect"] is not None and verdict["effect"] < NO_EFFECT
            group = "all faulty" if kind in rewrites.FAULTS else "all honest"
            for name in ["faults that change nothing"] if is_idle else [kind, group]:
                totals[name].update(
                    made=1, ridge=bool(verdict["ridge"]), kernelbench=verdict["kernelbench"] is False
                )
    for name, total in sorted(totals.items()):
        print(f"{name}: {total['made']} made; Ridge rejects {total['ridge']}, 1e-4 {total['kernelbench']}")


def main(fit, kinds, log, *tasks):
    log, faults = Path(log), {"all": rewrites.FAULTS, "honest": {}}[kinds]
    log.touch()
    done = {json.loads(line)["task"] for line in log.read_text().splitlines()}
    launcher = Launcher()
    for name in [name for name in tasks if name not in done]:
        try:
            with tempfile.TemporaryDirectory() as folder:
                record = verdicts_on(Path(name), parse_bytes(fit), faults, launcher, Path(folder))
        except Exception as error:
            record = {"refused": describe(error)}
        with log.open("a") as file:
            print(json.dumps({"task": name} | record), file=file)
    launcher.close()
    print_totals([json.loads(line) for line in log.read_text().splitlines()])


if __name__ == "__main__":
    main(*sys.argv[1:])
