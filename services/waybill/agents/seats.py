"""Where the processes of one machine find each other, when a session works on an attempt."""

from hashlib import sha256
from pathlib import Path


def receptions(home: Path) -> Path:
    """Holds a link to the socket of each worker that has an interactive agent."""
    return home / "sessions"


def relay_note(home: Path, run_id: str, step_id: str, epoch: int) -> Path:
    """Names the attempt's relay socket. The runner writes it once it is ready for its session."""
    return receptions(home) / f"{sha256(f'{run_id}/{step_id}@{epoch}'.encode()).hexdigest()[:32]}.json"
