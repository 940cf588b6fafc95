"""Receipts as rows. A row costs far more than its bytes, so one holds several that a commit added to a run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from waybill.core.turn import StoredReceipt
from waybill.ledger.database import Row, Session, Table

RECEIPTS = Table("receipts", {"run_id": "text", "last_seq": "bigint", "hashes": "text", "bodies": "text"})
ROW_RECEIPTS = 16  # so that most rows fit in one of PostgreSQL's pages


def by_run(receipts: Iterable[StoredReceipt]) -> dict[str, list[StoredReceipt]]:
    runs = defaultdict(list)
    for receipt in receipts:
        runs[receipt.run_id].append(receipt)
    return runs


def as_rows(runs: Iterable[Sequence[StoredReceipt]]) -> list[Row]:
    rows: list[Row] = []
    for receipts in runs:
        for first in range(0, len(receipts), ROW_RECEIPTS):
            run_ids, seqs, bodies, hashes = zip(*receipts[first : first + ROW_RECEIPTS], strict=True)
            rows.append((run_ids[0], seqs[-1], " ".join(hashes), b"\n".join(bodies).decode()))
    return rows


async def read_receipts(
    session: Session, project: str, run_id: str, after: int, limit: int, containing: str = ""
) -> list[StoredReceipt]:
    """The first `limit` after that seq, of those whose JSON contains the text."""
    query = (
        "SELECT last_seq, hashes, bodies FROM receipts WHERE project = $1 AND run_id = $2 AND last_seq > $3 "
        f"{'AND strpos(bodies, $5) > 0' * bool(containing)} ORDER BY last_seq LIMIT $4"
    )
    found: list[StoredReceipt] = []
    more, wanted = [containing] * bool(containing), containing.encode()
    while (left := limit - len(found)) > 0:
        asked = left // 4 + 1
        rows = await session.fetch(query, project, run_id, after, asked, *more)
        for last_seq, hashes, bodies in rows:
            lines = bodies.encode().split(b"\n")
            # A row that was tampered with may have too few hashes, and then fails the chain's check.
            numbered = zip(range(last_seq - len(lines) + 1, last_seq + 1), lines, hashes.split(), strict=False)
            found += [StoredReceipt(run_id, *each) for each in numbered if each[0] > after and wanted in each[1]]
        if len(rows) < asked:
            break
        after = rows[-1][0]
    return found[:limit]
