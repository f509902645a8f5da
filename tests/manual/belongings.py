"""The files that each page supposes its reader to have, made in the current folder."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy

SOURCE = Path(__file__).resolve().parents[2]
random = np.random.default_rng(1)


def shell(command):
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)


def matrices():
    for name in "ab":
        np.save(name, random.random((512, 512), np.float32))


def picture():
    Path("grey.js").write_text("function () { this.color(0.5, 0.5, this.thread.x / 640, 1); }")
    shell("ridge run grey.js --output 640,480 -o photo.png")


def checkpoint():
    names = ["sparse.user.weight", "sparse.item.weight", "dense.weight"]
    safetensors.numpy.save_file(
        {name: random.random((100, 64), np.float32) for name in names}, "model.safetensors"
    )
    np.save("i", [3, 14, 15])
    np.save("o", [0, 2])


def saved_runs():
    shell("ridge bench matmul --filter classic --set size=64 -o main.json")
    shutil.copy("main.json", "branch.json")


def two_builds():
    """The old ones do their work several times over, so that noise cannot make the new ones slower."""
    saved_runs()
    cube = (SOURCE / "examples/benchmark/cube.c").read_text()
    for name, level, terms in [("old", "-O0", 40_000), ("new", "-O3", 1000)]:
        Path(name).mkdir()
        Path(name, "cube.c").write_text(cube.replace("powf(x[i], 3)", "x[i] * x[i] * x[i]"))
        shell(f"cc {level} {name}/cube.c $(pkg-config --cflags --libs ridge-main) -lm -o {name}/my_bench")
        Path(name, "bench.py").write_text(
            "import numpy as np, ridge\n"
            f"ridge.bench({{'sort': np.sort}}, inputs=lambda: np.random.rand({terms}))\n"
        )


def tasks():
    task = (SOURCE / "python/tests/tasks/relu.py").read_text()
    candidate = task.replace("class Model(", "class ModelNew(")
    for name, text in {
        "19_ReLU.py": task,
        "level1/19_ReLU.py": task,
        "mine.py": candidate,
        "attempts/19_ReLU.py": candidate,
        "identity.py": candidate.replace("torch.relu(x)", "x.clone()"),
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


BELONGINGS = {
    "comparing": two_builds,
    "embedding": checkpoint,
    "gles": matrices,
    "gpu": matrices,
    "judge": tasks,
    "kernel-language": matrices,
    "matmul": matrices,
    "repeat": matrices,
    "reports": saved_runs,
    "results": saved_runs,
    "wasm": picture,
}
