"""Runs the examples of each page in order, in an empty folder. check.sh installs what they need.

The words after a block's opening fence say what to do with it:

    sh, python, js   Run it. A page's Python blocks are one program.
    c                Compile it against the installed library, and run it.
    text             Nothing: it is output, or a diagram.
    ... NAME         Save it under that name, for later blocks. A workflow is given to actionlint.
    ... needs=cuda   Run it on the stand-in driver.
    ... run-by=PATH  That script or example, which CI runs, must hold the same lines.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from belongings import BELONGINGS, SOURCE

PAGES = [SOURCE / "README.md", SOURCE / "CONTRIBUTING.md", *sorted((SOURCE / "docs").glob("*.md"))]
FENCED = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# What is tested is that an example works, so benchmarks get their smallest sizes and next to no time.
BRIEF_RIDGE = """#!/bin/bash
[[ $1 != bench || $* == *--profile* ]] || set -- "$@" --quick --launches 1 --seconds 0.001
exec {} "$@"
"""
BUILD_AND_RUN = "cc -Wall -Werror example.c $(pkg-config --cflags --libs ridge) -lm && ./a.out"


@dataclass
class Block:
    language: str
    name: str | None
    settings: dict
    text: str


def blocks_of(page):
    for _, heading, text in FENCED.findall(page.read_text()):
        language, *words = heading.split() or [""]
        name = next((word for word in words if "=" not in word), None)
        yield Block(
            language, name, dict(word.split("=") for word in words if "=" in word), textwrap.dedent(text)
        )


def run(command, needs=None):
    drivers = f"{SOURCE}/build/stand_in_compiler:{SOURCE}/build/stand_in:" if needs == "cuda" else ""
    environment = os.environ | {"LD_LIBRARY_PATH": drivers + os.environ["LD_LIBRARY_PATH"]}
    shell = ["bash", "-euo", "pipefail", "-c", command]
    done = subprocess.run(shell, capture_output=True, text=True, env=environment, timeout=600, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def assert_held_by(path, block):
    held = "".join((SOURCE / path).read_text().split())
    for line in block.text.splitlines():
        assert "".join(re.sub(r"\s(#|//) .*", "", line).split()) in held, f"{path} lacks: {line}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "examples", "include", "src":
        Path(name).symlink_to(SOURCE / name)
    Path("bin").mkdir()
    Path("bin/ridge").write_text(BRIEF_RIDGE.format(shutil.which("ridge")))
    Path("bin/ridge").chmod(0o755)
    Path("run").symlink_to("bin/ridge")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    for name in (
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ):
        monkeypatch.setenv(name, "1")


@each_page
def test_the_examples_run(page, folder):
    BELONGINGS.get(page.stem, lambda: None)()
    programs = {}
    for block in blocks_of(page):
        needs = block.settings.get("needs")
        if "run-by" in block.settings:
            assert_held_by(block.settings["run-by"], block)
        elif block.name:
            Path(block.name).write_text(block.text)
            if block.language == "yaml":
                run(f"actionlint {block.name}")
        elif block.language == "python":
            programs[needs] = programs.get(needs, "") + block.text
        elif block.language == "sh":
            run(block.text, needs)
        elif block.language == "c":
            Path("example.c").write_text(block.text)
            run(BUILD_AND_RUN, needs)
        elif block.language == "js":
            Path("example.mjs").write_text(block.text)
            run("node example.mjs", needs)
        else:
            assert block.language == "text", f"nothing says how to run:\n{block.text}"
    for needs, program in programs.items():
        Path("example.py").write_text(program)
        run(f"{sys.executable} example.py", needs)


@each_page
def test_it_opens_with_its_purpose_and_an_example(page):
    _, purpose, *_ = page.read_text().split("\n\n")
    assert purpose[0] not in "#|-" and not purpose.startswith("```")
    assert "```" in "".join(page.read_text().splitlines()[:30])


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(SOURCE)})" not in readme] == []
