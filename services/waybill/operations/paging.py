"""What all paged lists share. A cursor names the last row that was given, so rows that come or go shift nothing."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.errors import Refused
from waybill.contracts.fields import Document
from waybill.contracts.limits import MAX_PAGE_ROWS

T = TypeVar("T")
_PAST_ALL = 2**53


class PageRequest(Document):
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_ROWS)
    cursor: Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=4096)] | None = Field(
        default=None, description="The `next` of the page before"
    )

    def before(self) -> tuple[float, str]:
        """For a list that is newest first: the number that the cursor starts with, and the rest."""
        number, _, rest = (self.cursor or str(_PAST_ALL)).partition(" ")
        try:
            if 0 <= float(number) <= _PAST_ALL:
                return float(number), rest
        except ValueError:
            pass
        raise Refused("cursor: it is not the `next` of a page of this list")

    def cut(self, found: Sequence[T], cursor_of: Callable[[T], object]) -> tuple[Sequence[T], str | None]:
        """Of up to `limit + 1` rows: the page, and its `next`."""
        page = found[: self.limit]
        return page, str(cursor_of(page[-1])) if len(found) > self.limit else None


class Page(Message):
    next: str | None = Field(default=None, description="The `cursor` for the next page; null on the last")
