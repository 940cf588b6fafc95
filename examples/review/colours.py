"""A designer who stays as near to a colour as the reviewer allows."""

from typing import Any

import waybill

LEAST_CONTRAST = 4.5  # for ordinary text, at level AA of the Web Content Accessibility Guidelines


def design(colour: str, ctx: waybill.Context) -> str:
    if ctx.review is None:
        return bytes.fromhex(colour.removeprefix("#")).hex()
    ctx.summary(f"round {ctx.review.round}: {ctx.review.findings[0]['problem']}")
    return bytes(int(channel * 0.82) for channel in bytes.fromhex(ctx.review.previous)).hex()


def check_contrast(work: dict[str, Any]) -> dict[str, Any]:
    shares = (channel / 255 for channel in bytes.fromhex(work["output"]))
    red, green, blue = (it / 12.92 if it <= 0.04045 else ((it + 0.055) / 1.055) ** 2.4 for it in shares)
    ratio = 1.05 / (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    if ratio >= LEAST_CONTRAST:
        return {"pass": True}
    finding = {"problem": "it is too pale", "evidence": f"its contrast is {ratio:.2f}, not {LEAST_CONTRAST}"}
    return {"pass": False, "findings": [finding]}
