"""Finding, awaiting and killing processes."""

import os
import signal
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress

_ON_LINUX = sys.platform == "linux"
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if _ON_LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans(adopt: bool = True) -> None:
    """A descendant whose parent ends becomes this process's child, so not even a daemon gets away."""
    _prctl(_PR_SET_CHILD_SUBREAPER, adopt)


def keep_private() -> None:
    """Other processes of this user can no longer read its environment or memory. A fork stays so; an exec does not."""
    _prctl(_PR_SET_DUMPABLE, 0)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def child_signals() -> Iterator[int]:
    """A descriptor that becomes readable when a child ends."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    try:
        yield readable
    finally:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.close(readable)
        os.close(writable)


def reap(*, kill_if_stopped: int | None = None) -> dict[int, int]:
    """The status of each child that has ended; negative for a signal."""
    ended = {}
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
            pid, status = child
            if not os.WIFSTOPPED(status):
                ended[pid] = os.waitstatus_to_exitcode(status)
            elif pid == kill_if_stopped:
                send(pid)
    return ended


def has_children() -> bool:
    """Living ones. The dead are reaped on the way."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def send(pid: int, number: int = signal.SIGKILL) -> bool:
    """To a process, or to the group `-pid`. False if it is gone, or another user's."""
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def kill_session(leader: int) -> None:
    """On Linux, what has left the leader's group is adopted, and falls to `kill_children`."""
    if not _ON_LINUX:
        kill_family(leader)
    send(-leader)


def kill_family(leader: int) -> None:
    """Its descendants and its session, as they are now: the best that can be done without adopting."""
    import psutil

    family = set()
    with suppress(psutil.Error):
        family = {child.pid for child in psutil.Process(leader).children(recursive=True)}
    for pid in psutil.pids():
        with suppress(OSError):
            if pid in family or os.getsid(pid) == leader:
                send(pid)


def kill_children(spare: Container[int | None] = ()) -> None:
    """A generation at a time: as each one dies, this process adopts the next."""
    import psutil

    while killed := [child.pid for child in psutil.Process().children() if child.pid not in spare and send(child.pid)]:
        for pid in killed:
            os.waitpid(pid, 0)


def ending(status: int | None) -> str:
    """How a process ended, as the end of a sentence."""
    if status is None:
        return "was lost"
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
