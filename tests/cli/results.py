"""Made-up results files."""

import json
import statistics
from pathlib import Path


def row(case="add/n=1", variant="plain", seconds=1e-3, scatter=0.002, status="ok", device="cpu", **fields):
    """A row that moves a megabyte, with samples spread evenly within `scatter` of its time."""
    params = dict(part.split("=", 1) for part in case.split("/")[1:] if "=" in part)
    made = {"suite": "s", "case": case, "params": params, "variant": variant, "device": device, "threads": 1}
    made |= {"cache": "warm", "status": status, "reason": None if status == "ok" else f"it is {status}"}
    if status == "ok":
        samples = [seconds * (1 + scatter * step / 10) for step in range(-10, 11)]
        made |= {"median_s": seconds, "interval_s": [samples[5], samples[15]], "samples_s": samples}
        made |= {"bytes": 1e6, "gb_per_s": 1e-3 / seconds}
    return made | fields


def launched(seconds=1e-3, factors=(1, 1.004, 1.002, 1.01, 1.006, 1.003), waited=0, control=1e-5, **fields):
    """A row with a launch for each of the factors by which it was slower than `seconds`."""
    samples = [seconds * factor * (1 + step / 1000) for factor in factors for step in range(3)]
    launches = [{"rounds": 3, "waited": waited, "stolen": 0, "control_s": control}] * len(factors)
    times = {"samples_s": samples, "interval_s": [min(samples), max(samples)], "launches": launches}
    return row(seconds=statistics.median(samples), **fields) | times


def save(path, rows, complete=True, version=1, model="Model A", **machine):
    host = machine.get("host", "node")
    devices = [
        {
            "name": name,
            "model": model,
            "driver": "1.0",
            "uuid": f"GPU-{host}-{name}",
            "pci_address": "0000:3B:00.0",
        }
        for name in dict.fromkeys(row["device"] for row in rows)
    ]
    machine = {
        "host": host,
        "cpu": "Chip",
        "date": "2025-01-01",
        "compiler": "cc",
        "ridge_version": "0",
    } | machine
    document = {"format_version": version, "complete": complete, "machine": {"devices": devices, **machine}}
    Path(path).write_text(json.dumps(document | {"results": rows}))
    return path


def save_rank(rank, ranks, slowness=1.0, slow_chunk=None, per_host=4, **machine):
    """A GPU's memory test: three cases, each whole and in eight chunks, within 2% of the usual speed."""
    rows = []
    for number, test in enumerate(("read", "write", "copy")):
        seconds = 1e-6 * slowness * (1 + 0.004 * ((rank * 7 + number) % 11 - 5))
        common = {"case": f"chunks/test={test}", "device": f"cuda:{rank % per_host}"}
        rows.append(row(seconds=seconds, **common))
        rows += [row(seconds=seconds * (1.5 if i == slow_chunk else 1), chunk=i, **common) for i in range(8)]
    return save(
        f"{rank}.json", rows, **{"host": f"node{rank // per_host}", "rank": rank, "ranks": ranks} | machine
    )
