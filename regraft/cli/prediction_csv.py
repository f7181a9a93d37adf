"""Predictions as CSV that a spreadsheet opens as data."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def prediction_csv(ids: np.ndarray, classes: Sequence[str], log_p: np.ndarray) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["id", "class", *(f"p_{name}" for name in classes)])
    names = [_inert(name) for name in classes]
    for node, label, row in zip(ids.tolist(), log_p.argmax(axis=1), np.exp(log_p), strict=True):
        writer.writerow([_inert(str(node)), names[label], *map(str, row)])
    return text.getvalue()


def edge_mask_csv(ends: np.ndarray, mask: np.ndarray) -> str:
    """``ends`` are ``[2, E]`` node ids."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["source", "target", "mask"])
    sources, targets = ([_inert(str(node)) for node in side] for side in ends.tolist())
    writer.writerows(zip(sources, targets, map(str, mask), strict=True))
    return text.getvalue()


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
