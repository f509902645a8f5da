"""The Python side of the `ridge judge` command, which asks in lines of JSON on descriptor 3 (cli/judge.c)."""

import ast
import json
import os
import socket
from typing import Any

from .request import Entry, Request, find_entries, parse_bytes
from .session import Session

_CHANNEL = 3


def _parse_setting(setting: str) -> tuple[str, Any]:
    name, _, text = setting.partition("=")
    try:
        return name.strip(), ast.literal_eval(text.strip())
    except (SyntaxError, ValueError):
        raise ValueError(
            f"--set {setting}: the form is NAME=VALUE, with a value such as 64 or (3,32,32)"
        ) from None


def _read_request(flags: dict[str, Any]) -> Request:
    return Request(
        flags["seed"],
        parse_bytes(flags["fit"]) if "fit" in flags else None,
        dict(map(_parse_setting, flags["settings"])),
        flags["device"],
        flags.get("dtype"),
        flags["inputs"],
        flags["any_shape"],
        flags["timeout"] or None,
    )


def _outline(entry: Entry) -> dict[str, Any]:
    return {"name": entry.name, "is_one_of_many": entry.is_one_of_many}


def serve(task: str, *candidates: str) -> None:
    """The first request has the flags, and is answered with the tasks. Each later one has a task's number."""
    channel = socket.socket(fileno=_CHANNEL).makefile("rw", encoding="utf-8")
    os.set_inheritable(_CHANNEL, False)

    def reply(message: dict[str, Any]) -> None:
        print(
            json.dumps(message, ensure_ascii=False).encode(errors="replace").decode(),
            file=channel,
            flush=True,
        )

    try:
        request = _read_request(json.loads(channel.readline()))
        entries = find_entries(task, list(candidates), request)
        with Session(request) as session:
            reply({"tasks": list(map(_outline, entries))})
            for line in channel:
                reply(session.judge(entries[json.loads(line)["task"]]))
    except OSError as error:
        reply({"refused": f"{error.filename}: {error.strerror}"})
    except (ValueError, ImportError) as error:
        reply({"refused": str(error)})
    os._exit(0)  # Unloading PyTorch takes longer than most tasks.
