"""The results as Markdown, with the machine and the method."""

import os
import platform
import re
import sqlite3
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

COLUMNS = {
    "many": ("many, steps/s", "steps_per_s", ",.0f"),
    "wide": ("wide, steps/s", "steps_per_s", ",.0f"),
    "chain": ("chain, ms a step", "ms_per_step", ".2f"),
}
WORKLOADS = {
    "many": "{runs:,} runs at once, each a chain of {depth} steps",
    "wide": "one run of {width:,} parallel steps and a join",
    "chain": "one run of {length:,} steps, one after another",
}
INTERFACES = ("CLI", "Python", "HTTP", "MCP", "Console")
SUBMITTING = {"batch": "Runs are submitted in batches", "each": "Each run is submitted by a call of its own"}


def hardware() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.release()}",
        "file_system": _file_system(Path(tempfile.gettempdir()).resolve()),
        "load": os.getloadavg()[0],
    }


def _file_system(folder: Path) -> str:
    """On tmpfs, syncing is free, and the figures say little."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else "an unknown file system"


def versions() -> dict[str, str]:
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=Path(__file__).parent, capture_output=True)
    return {
        "Waybill": f"{version('waybill-agents')} {commit.stdout.decode()}".strip(),
        "Python": platform.python_version(),
        "SQLite": sqlite3.sqlite_version,
    }


def render(results: dict[str, Any]) -> str:
    sections = {
        "systems": _systems,
        "startup": _startup,
        "scale": _scale,
        "stored": _stored,
        "idle": _idle,
        "features": _features,
    }
    return "\n\n".join([*(show(results) for name, show in sections.items() if results[name]), _conditions(results)])


def _systems(results: dict[str, Any]) -> str:
    work, systems = results["work"], results["systems"]
    columns = {name: COLUMNS[name] for name in work["workloads"]}
    rows = [["System", *(title for title, _, _ in columns.values())]]
    for system, result in systems.items():
        if figures := result.get("figures"):
            rows.append([system, *(format(figures[name][key], style) for name, (_, key, style) in columns.items())])
        else:
            rows.append([system, *["not measured"] * len(columns)])
    notes = [
        *(f"{name}: {WORKLOADS[name].format(**work)}." for name in columns),
        "Each step returns its input plus one. Every result is checked.",
        f"Median of {work['repeats']}, first submit to last result, after a warm-up at a tenth of the size.",
        *(f"{system}: {result['note']}" for system, result in systems.items()),
    ]
    return _table(rows, notes)


def _startup(results: dict[str, Any]) -> str:
    rows = [[name, f"{each['ms']:.0f}", f"{each['multiple']:.1f}"] for name, each in results["startup"].items()]
    note = f"Median of {results['startup_repeats']}, taken in turns, with bytecode cached."
    return _table(
        [["Command", "ms", "Multiple"], *rows], [note, f"The ledger has {results['stored_receipts']:,} receipts."]
    )


def _scale(results: dict[str, Any]) -> str:
    rows = [["System", "Steps", "ms a step", "Ratio", "Status, ms", "Peak RSS, MB"]]
    for system, result in results["scale"].items():
        for size, ratio in zip(result["sizes"], (1, result["ratio"]), strict=True):
            memory = ", ".join(f"{role} {peak:.0f}" for role, peak in size["peak_rss_mb"].items())
            rows.append(
                [
                    system,
                    f"{size['steps']:,}",
                    f"{size['ms_per_step']:.3f}",
                    f"{ratio:.2f}",
                    f"{size['status_ms']:,.0f}",
                    memory,
                ]
            )
    notes = [
        "One run of parallel steps and a join, with new processes for each size. "
        f"The smaller is the median of {results['work']['repeats']}, and the larger is timed once.",
        "Status is the operation behind `waybill status RUN`, without starting the command.",
        "RSS is sampled, and is of the largest process of each role, without its agents' processes.",
    ]
    return _table(rows, notes)


def _stored(results: dict[str, Any]) -> str:
    rows = [["System", "Receipts stored", "ms a step", "Ratio"]]
    for system, result in results["stored"].items():
        for size, ratio in zip(result["sizes"], (1, result["ratio"]), strict=True):
            rows.append([system, f"{size['receipts']:,}", f"{size['ms_per_step']:.3f}", f"{ratio:.2f}"])
    work = results["work"]
    notes = [
        f"{WORKLOADS['many'].format(**work)}; median of {work['repeats']}.",
        "The ledger is filled with copies of real runs: their receipts, steps and inbox rows.",
    ]
    return _table(rows, notes)


def _idle(results: dict[str, Any]) -> str:
    rows = [
        [it["service"], it["situation"], f"{it['cpu_percent']:.2f}", f"{it['rss_mb']:.0f}", f"{it['peak_rss_mb']:.0f}"]
        for found in results["idle"].values()
        for it in found
    ]
    note = f"Over {results['idle_seconds']} s in which nothing moves, without the agents' processes."
    return _table([["Service", "With", "CPU, % of a core", "RSS, MB", "Peak so far, MB"], *rows], [note])


def _features(results: dict[str, Any]) -> str:
    rows = [
        [feature, *(f"{ms[name]:,.0f}" if name in ms else "" for name in INTERFACES)]
        for feature, ms in results["features"].items()
    ]
    notes = [
        "Each is timed once, from the request to the checked result, with default settings. A count is of parallel "
        "steps, which a join follows.",
        "CLI and Python use no server, and each command starts its own processes. The rest use `waybill up`.",
        "Of a large output, MCP reads the first page. The console opens the finished run's graph, with an empty cache.",
    ]
    return _table([["Feature, ms", *INTERFACES], *rows], notes)


def _conditions(results: dict[str, Any]) -> str:
    machine = (
        "Hardware: {processor}, {cores} cores for everything, {memory_gb} GB, {system}; temporary files on "
        "{file_system}; load {load:.1f} at the start."
    )
    setup = results["setup"]
    waybill = (
        f"Waybill: Python agents from a team file, concurrency {setup['concurrency']}, otherwise default settings. "
        f"{SUBMITTING[setup['submit']]}."
    )
    named = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    return "\n".join([machine.format(**results["hardware"]), f"Versions: {named}.", waybill])


def _table(rows: list[list[str]], notes: list[str]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in (rows[0], rule, *rows[1:])
    ]
    return "\n".join([*(f"| {line} |" for line in lines), "", *(f"- {note}" for note in notes)])
