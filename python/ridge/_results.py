"""The results of a benchmark."""

import html
import json
import os
import re
from collections.abc import Iterator
from typing import Any, Literal

from . import _core


def _escape(markdown: str) -> str:
    return html.escape(re.sub(r"\\(.)", r"\1", markdown))


def _html_row(line: str, tag: str) -> str:
    cells = line.removeprefix("| ").removesuffix(" |").split(" | ")
    return "<tr>" + "".join(f"<{tag}>{_escape(cell.strip())}</{tag}>" for cell in cells) + "</tr>"


def _html_block(block: str) -> str:
    """One of the headings, lists and tables that make up the harness's Markdown."""
    lines = block.splitlines()
    if block.startswith("|"):
        rows = "".join(_html_row(line, "td") for line in lines[2:])
        return f"<table><thead>{_html_row(lines[0], 'th')}</thead><tbody>{rows}</tbody></table>"
    return "<p>" + "<br>".join(_escape(line.partition(" ")[2]) for line in lines) + "</p>"


class BenchResult:
    """What `ridge.bench` and `ridge.judge` return. It prints as a table, and shows as one in a notebook.

    >>> result = ridge.bench({"sum": np.sum}, inputs=lambda: np.random.rand(100), seconds=0.01)
    >>> result.ok, result["sum"]["median_s"] < 1
    (True, True)
    """

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document

    @property
    def results(self) -> list[dict[str, Any]]:
        """A row for each variant, with the fields of a results file."""
        return list(self._document["results"])

    @property
    def machine(self) -> dict[str, Any]:
        return dict(self._document["machine"])

    @property
    def seed(self) -> int:
        """Giving this as `seed=` replays the run's inputs."""
        return int(self._document["seed"])

    @property
    def weaknesses(self) -> list[dict[str, Any]]:
        """From `ridge.judge`: what a task cannot tell apart. Each has a `task`, a `kind` and a `detail`."""
        return list(self._document.get("weaknesses", ()))

    @property
    def fast_p(self) -> dict[int, float]:
        """From `ridge.judge` of folders: the share of tasks that are right and more than p times as fast."""
        return {int(p): share for p, share in self._document.get("fast_p", {}).items()}

    @property
    def ok(self) -> bool:
        """Whether every variant was right, and was timed."""
        return all(row["status"] == "ok" for row in self.results)

    def __getitem__(self, variant: str) -> dict[str, Any]:
        """That variant's row."""
        return {row["variant"]: row for row in self.results}[variant]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.results)

    def format(self, format: Literal["table", "markdown", "csv", "json", "gbench", "html"] = "table") -> str:
        """The text that `ridge bench --format` would print, or the page of `ridge report`."""
        return _core.format_results(json.dumps(self._document), format)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a results file, for `ridge report` and `ridge compare`. A failure spares an old one."""
        _core.save_results(os.fsencode(path), self.format("json"))

    def __repr__(self) -> str:
        return self.format().rstrip()

    def _repr_markdown_(self) -> str:
        return self.format("markdown")

    def _repr_html_(self) -> str:
        return "\n".join(map(_html_block, self.format("markdown").strip().split("\n\n")))
