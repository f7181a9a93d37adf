"""Reading a JSON object."""

import json
from collections import Counter
from typing import Any

from regraft.errors import InvalidInputError, quoted


def load_object(data: bytes, what: str, error: type[InvalidInputError]) -> dict[str, Any]:
    """NaN and Infinity are let through, so that a later check can name the field that has them."""
    try:
        document = json.loads(data, object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError) as fault:
        raise error(f"{what} is not valid JSON: {fault}") from None
    if not isinstance(document, dict):
        raise error(f"{what} must be a JSON object, in braces")
    return document


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated)} appears more than once")
    return document
