"""What is to be judged, and how."""

import dataclasses
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from .._gpu import gpu_number
from .source import Source

BASELINE = "Model"
DTYPES = ("float32", "float16", "bfloat16", "float64")
MAX_CANDIDATES = 31


def parse_bytes(size: int | str) -> int:
    found = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    if not found or not 1 <= float(found[1]) * (1000 if found[2] else 1) < 1e18:
        raise ValueError(f"--fit is {size!r}; it must be an amount of memory, such as 256MB or 1GB")
    number, prefix, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def format_bytes(size: float) -> str:
    power = min(int(math.log10(max(size, 1))) // 3, 4)
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


@dataclasses.dataclass(frozen=True)
class Request:
    seed: int
    fit: int | None
    settings: dict[str, Any]
    device: str
    dtype: str | None
    inputs: str
    any_shape: bool
    timeout: float | None

    def __post_init__(self) -> None:
        gpu_number(self.device)
        for name, value, choices in (
            ("dtype", self.dtype or DTYPES[0], DTYPES),
            ("inputs", self.inputs, ("all", "task")),
        ):
            if value not in choices:
                raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(choices)}")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise ValueError(f"timeout is {self.timeout}; it must be a positive number of seconds")

    @property
    def place(self) -> str:
        """The device as PyTorch spells it, which is "cuda" for AMD's GPUs too."""
        return "cpu" if self.device == "cpu" else f"cuda:{gpu_number(self.device)}"


class Entry(NamedTuple):
    """One task, and its candidates by name."""

    name: str
    path: Path
    candidates: dict[str, Path]
    is_one_of_many: bool = False
    """A fault in the task then costs only its rows."""
    lacks_candidate: bool = False


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _by_name(candidates: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in candidates:
        if path.is_dir():
            raise ValueError(f"{path} is a folder; a folder of candidates goes with a folder of tasks")
        if (name := _printable(path.stem)) in named or name == BASELINE:
            raise ValueError(f"{path}: its row would be called {name!r}, as another is; rename the file")
        named[name] = path
    if len(named) > MAX_CANDIDATES:
        raise ValueError(f"there are {len(named)} candidates; a task can have at most {MAX_CANDIDATES}")
    return named


def _files_in(folder: Path) -> list[Path]:
    """Relative to it, with 2_Name before 10_Name."""
    files = [path.relative_to(folder) for path in folder.rglob("*.py") if path.is_file()]
    return sorted(
        (path for path in files if not any(part.startswith((".", "__")) for part in path.parts)),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)),
    )


def _match_folders(tasks: Path, folder: Path | None) -> list[Entry]:
    names = _files_in(tasks)
    offered = _files_in(folder) if folder else []
    if not names:
        raise ValueError(f"{tasks} has no Python files")
    entries = []
    for name in names:
        found = [name] if name in offered else [path for path in offered if path.name == name.name]
        namesakes = [path for path in names if path.name == name.name]
        found = [path for path in found if path == name or path not in namesakes]
        if folder and found not in ([], [name]) and len(found) + len(namesakes) > 2:
            rivals = [*(tasks / path for path in namesakes), *(folder / path for path in found)]
            raise ValueError(
                f"it is not clear which task and candidate go together among {', '.join(map(str, rivals))}; "
                "give a candidate the same subfolder as its task"
            )
        candidates = _by_name([folder / path for path in found if folder])
        title = _printable(str(name.with_suffix("")))
        entries.append(Entry(title, tasks / name, candidates, True, bool(folder) and not found))
    if all(entry.lacks_candidate for entry in entries):
        raise ValueError(f"no file in {folder} has the name of a task in {tasks}, such as {names[0].name}")
    return entries


def _check_settings(entries: list[Entry], request: Request) -> None:
    known: dict[str, None] = {}
    for entry in entries if request.settings else ():
        try:
            known |= dict.fromkeys(Source(entry.path).global_names())
        except ValueError:
            if not entry.is_one_of_many:
                raise
    for name in request.settings.keys() - known.keys():
        raise ValueError(f"--set {name}: no task has that variable; there are {', '.join(list(known)[:20])}")


def find_entries(task: str, candidates: list[str], request: Request) -> list[Entry]:
    first, *rest = paths = [Path(name) for name in (task, *candidates)]
    for path in paths:
        path.stat()
    if not first.is_dir():
        entries = [Entry(_printable(first.stem), first, _by_name(rest))]
    elif len(rest) > 1 or not all(path.is_dir() for path in rest):
        raise ValueError(f"{first} is a folder of tasks, so the candidates must be one folder too")
    else:
        entries = _match_folders(first, rest[0] if rest else None)
    _check_settings(entries, request)
    return entries
