"""docs/limits.md says what contracts/limits.py holds."""

import re
from pathlib import Path

from waybill.contracts import limits

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"": 1, "s": 1, "KB": 1000, "KiB": 1024, "MiB": 1024**2, "GiB": 1024**3}
# They tune how work is done or retried, and refuse nothing that a user gives.
INTERNAL = """
    AGENT_DECISIONS BATCH_BYTES BUNDLE_BYTES COLLECTED_STEPS CORRECTIONS COUNTED_TICKS DELIVERIES
    LIVE_OUTPUT_BYTES MAILBOX_LENGTH OVERLAPPING_HANDLERS PAUSES PAUSE_SECONDS PLAN_ROUNDS PROPOSED_TRIES QUEUE_BYTES
    REASON_CHARS REJECTIONS REMEMBERED_TICKS REMERGES REPLANS RETRY_DELAY_SECONDS SPARE_TICKETS TURNS
"""


def test_each_bound_is_on_the_page_with_its_figure():
    rows = re.findall(r"\| ([\d,]+) ?(\w*) \| `(\w+)` \|$", PAGE.read_text(), re.MULTILINE)
    stated = {name: int(figure.replace(",", "")) * UNITS[unit] for figure, unit, name in rows}
    bounds = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert stated == {name: value for name, value in bounds.items() if name[4:] not in INTERNAL.split()}
