"""CSV that a spreadsheet opens as data, and never runs."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r\n])")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def csv_text(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()


def inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def as_written(cell: str) -> str:
    """Undoes ``inert``."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def label_form(ids: Iterable[int | str]) -> str:
    """To be filled in and sent back. It does not show the model's answers, which would sway it."""
    return csv_text(["id", "label"], ([inert(str(one)), ""] for one in ids))
