"""Lists, a page at a time."""

from collections.abc import Callable
from typing import TypeVar

from regraft.schemas import Item, Page, PageRequest

Record = TypeVar("Record")


def paged(
    request: PageRequest,
    fetch: Callable[[PageRequest], list[Record]],
    view: Callable[[Record], Item],
    cursor: Callable[[Item], str],
) -> Page[Item]:
    """One record more than asked for is fetched, to tell whether another page follows."""
    records = fetch(request.model_copy(update={"limit": request.limit + 1}))
    items = [view(record) for record in records[: request.limit]]
    return Page(items=items, next=cursor(items[-1]) if len(records) > request.limit else None)
