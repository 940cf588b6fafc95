"""Drafts an invoice, and writes it as a message that a mail program opens."""

from email.message import EmailMessage
from typing import Any

import waybill

LARGE_TOTAL = 1_000
USUAL_DAYS = 30


def draft(order: dict[str, Any], ctx: waybill.Context) -> dict[str, str]:
    total, days = order["hours"] * order["rate"], USUAL_DAYS
    amount = f"{total:,.2f} {order['currency']}"
    if total >= LARGE_TOTAL:
        days = ctx.ask(f"{amount} is a large invoice. In how many days is it due?", type="number", default=USUAL_DAYS)
    return {"to": order["to"], "text": f"For {order['hours']} hours, please pay {amount} within {days} days."}


def post(mail: dict[str, str], ctx: waybill.Context) -> str:
    message = EmailMessage()
    message["To"], message["Subject"] = mail["to"], f"Invoice {ctx.run_id}"
    message.set_content(mail["text"])
    (ctx.out / "invoice.eml").write_bytes(bytes(message))
    return mail["text"]
