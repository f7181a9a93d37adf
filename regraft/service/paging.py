"""Lists, a page at a time."""

from collections.abc import Callable
from typing import TypeVar

from regraft.errors import InvalidInputError, quoted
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


def window(names: list[str], request: PageRequest) -> list[str]:
    """A page of a list that is held whole."""
    names = names[::-1] if request.order == "desc" else names
    if request.after is not None and request.after not in names:
        raise InvalidInputError(f"after: {quoted(request.after)} is not in this list")
    start = 0 if request.after is None else names.index(request.after) + 1
    return names[start : start + request.limit]
