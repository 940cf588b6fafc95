"""`conversation`."""

from waybill.cli.text import show, show_json
from waybill.operations import table
from waybill.operations.connecting import connect
from waybill.operations.conversation import Utterance
from waybill.operations.requests import ReceiptsRequest
from waybill.settings import load_settings


async def conversation(run_id: str, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        after, more = 0, True
        while more:
            page = await client.call(table.CONVERSATION, ReceiptsRequest(run_id=run_id, after=after))
            if as_json:
                show_json(*page.messages)
            elif page.messages:
                show("\n".join(map(_lines, page.messages)))
            after, more = page.seq, page.more


def _lines(message: Utterance) -> str:
    """Each line of the text is marked, so that none can pass for another message."""
    to = f" → {message.addressee}" if message.addressee else ""
    about = ", ".join(filter(None, [message.kind.replace("_", "-"), message.step_id]))
    text = "\n".join(f"  | {line}" for line in message.text.strip().splitlines())
    return f"{message.at[11:19]}Z {message.speaker}{to} ({about})\n{text}".rstrip()
