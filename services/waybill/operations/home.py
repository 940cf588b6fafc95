"""WAYBILL_HOME: the embedded ledger, the artifacts and the drivers' locks."""

from pathlib import Path

from waybill.artifacts.folder import ArtifactFolder
from waybill.contracts.errors import Refused


def ledger_file(home: Path) -> Path:
    return home / "ledger.db"


def artifacts_of(home: Path) -> ArtifactFolder:
    return ArtifactFolder(home / "artifacts")


def make_home(home: Path) -> None:
    """A folder that already holds something may be the user's own, so git is not told to ignore that."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(home.iterdir()):
            (home / ".gitignore").write_text("*\n")
    except OSError as error:
        raise Refused(f"cannot use {home} as Waybill's home: {error.strerror}; set WAYBILL_HOME to a folder") from None
