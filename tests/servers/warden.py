"""Outlives a killed test run just long enough to end its servers and remove their folder.

Run as `python warden.py OWNER_PID FOLDER`. The owner keeps a file `PID.process` in the folder for each live process.
"""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def end_tree(root: psutil.Process, first_signal: int, patience_seconds: float = 30) -> None:
    """Signal a process, give it time to end, then kill whatever is left of it and its descendants."""
    with suppress(psutil.NoSuchProcess):
        tree = [root, *root.children(recursive=True)]
        root.send_signal(first_signal)
        _await_end([root], patience_seconds)
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        _await_end(tree, patience_seconds)


def is_alive(process: psutil.Process) -> bool:
    # In a container nobody may ever reap an orphan, so a zombie counts as ended.
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _await_end(processes: list[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def watch(owner_pid: int, folder: Path) -> None:
    # Not a pipe's end of file: a forked child of the owner would hold that open.
    while os.getppid() == owner_pid:
        time.sleep(0.25)
    for record in folder.glob("*.process"):
        with suppress(psutil.NoSuchProcess, ValueError):
            process = psutil.Process(int(record.stem))
            facts = json.loads(record.read_text())
            if process.create_time() == facts["created"]:  # or else the id is a stranger's by now
                end_tree(process, signal.Signals(facts["discard_signal"]), patience_seconds=5)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    watch(int(sys.argv[1]), Path(sys.argv[2]))
