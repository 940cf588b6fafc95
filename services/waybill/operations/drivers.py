"""Which embedded processes live. Each holds a file lock, which the kernel frees however the process ends."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic_core import from_json, to_json

from waybill.contracts.heartbeat import Heartbeat


class Drivers:
    def __init__(self, home: Path, project: str = "default") -> None:
        self._folder = home / "drivers" / ("" if project == "default" else project)

    @contextmanager
    def hold(self) -> Iterator[str]:
        """Yields a new driver's name. No name is used twice, so a driver that is seen dead stays dead."""
        driver = secrets.token_hex(8)
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / f"{driver}.lock").open("x") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield driver
            finally:
                self.forget(driver)

    def is_alive(self, driver: str) -> bool:
        try:
            with (self._folder / f"{driver}.lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so that two who look do not see each other
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def forget(self, driver: str) -> None:
        for suffix in ("workers", "next", "serves", "lock"):
            (self._folder / f"{driver}.{suffix}").unlink(missing_ok=True)

    def tell_workers(self, driver: str, beats: list[Heartbeat]) -> None:
        """For `status` in other processes. Nothing depends on it, so a full disk is no fault here."""
        with suppress(OSError):
            draft = self._folder / f"{driver}.next"
            draft.write_bytes(to_json([beat.model_dump() for beat in beats]))
            draft.replace(draft.with_suffix(".workers"))

    def tell_served_team(self, driver: str, team_file: str) -> None:
        """So that other processes know whether a schedule would fire."""
        (self._folder / f"{driver}.serves").write_text(team_file, encoding="utf-8")

    def served_teams(self) -> Iterator[str]:
        for file in self._folder.glob("*.serves"):
            if self.is_alive(file.stem):
                with suppress(FileNotFoundError):
                    yield file.read_text(encoding="utf-8")

    def workers(self, *, but: str | None) -> list[Heartbeat]:
        beats: list[Heartbeat] = []
        for file in self._folder.glob("*.workers"):
            if file.stem != but and self.is_alive(file.stem):
                with suppress(FileNotFoundError):
                    beats += map(Heartbeat.model_validate, from_json(file.read_bytes()))
        return beats
