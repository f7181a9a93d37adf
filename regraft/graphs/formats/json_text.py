"""Reading a graph or any other object as JSON, after a scan of its punctuation has priced it."""

import json
from collections.abc import Iterator
from typing import Any

import jiter
import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError, quoted
from regraft.graphs.formats.archives import ZIP_SIGNATURE
from regraft.graphs.formats.npz import NPZ
from regraft.graphs.graph import Graph
from regraft.graphs.validation import KEYS, graph_from_fields, near_miss
from regraft.limits import claim_memory, current_limits

JSON = "application/json"

_CHUNK = 2**18
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'[]{},:"'))
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
# Each key or object costs a Python call or a validation error, and no input needs over a hundred.
_MOST_KEYS = 10_000

# Bytes for the Python object, and for its part in the arrays that `checks` then makes.
_PER_VALUE = 56
_PER_LIST = 160
_PER_STRING = 64
_PER_KEY = 256
# One wide character makes a whole string take 4 bytes for each, and is met after a narrower copy.
_PER_WIDE_CHARACTER = 6


def from_json(data: bytes, labels: bool = True) -> Graph:
    refuse_archive(data)
    return from_document(load_object(data, "the graph", InvalidGraphError), labels)


def refuse_archive(data: bytes) -> None:
    if data.startswith(ZIP_SIGNATURE):
        raise InvalidGraphError(
            f"the graph is an archive, not JSON; send it as {NPZ}, or name it .npz"
        )


def from_document(document: dict[str, Any], labels: bool) -> Graph:
    if "nodes" in document:
        raise InvalidGraphError(
            "unknown key 'nodes'; send a node-link graph with `regraft send` or the Python client"
        )
    for key in document:
        if key not in KEYS:
            key = key[:100]
            meant = near_miss(key)
            hint = f"did you mean {meant}?" if meant else f"the keys are {', '.join(KEYS)}"
            raise InvalidGraphError(f"unknown key {quoted(key)}; {hint}")
    return graph_from_fields(document, labels=labels)


def load_object(
    data: bytes, what: str, error: type[InvalidInputError], most_keys: float = _MOST_KEYS
) -> dict[str, Any]:
    """NaN and Infinity are let through, so that a later check can name the field that has them."""
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            claim_memory(_PER_WIDE_CHARACTER * len(data))
            data = data.decode(encoding).encode()
        _claim_parsing(data, what, error, most_keys)
        document = jiter.from_json(data, cache_mode="keys", catch_duplicate_keys=True)
    except ValueError as fault:
        raise error(f"{what} is not valid JSON: {fault!s:.200}") from None
    if not isinstance(document, dict):
        raise error(f"{what} must be a JSON object, in braces")
    return document


def _claim_parsing(
    data: bytes, what: str, error: type[InvalidInputError], most_keys: float
) -> None:
    """The parser does not bound its memory, and ``[],`` takes some twenty times its length.

    Claims as it goes, so that a text too costly is refused without being scanned to its end.
    """
    in_strings = 1 if data.isascii() and b"\\" not in data else _PER_WIDE_CHARACTER
    deepest, depth, keys = current_limits().json_depth, 0, 0
    for length, marks, quotes in _punctuation(data):
        steps = np.frombuffer(marks.translate(_DEPTH_STEPS, b",:"), np.int8)
        if depth + int(steps.cumsum().max(initial=0)) > deepest:
            raise error(
                f"{what} is nested more than {deepest} levels deep, "
                "which is the limit (--max-json-depth)"
            )
        depth += int(steps.sum())
        keys += (new_keys := marks.count(b":") + marks.count(b"{"))
        if keys > most_keys:
            raise error(f"{what} has over {most_keys} keys and objects; values go in plain lists")
        claim_memory(
            (length * in_strings if quotes else length // 2)  # long integers grow with their digits
            + _PER_VALUE * marks.count(b",")
            + _PER_LIST * marks.count(b"[")
            + _PER_STRING * quotes // 2
            + _PER_KEY * new_keys
        )


def _punctuation(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each chunk's length, its punctuation outside strings, and its count of quotes.

    A string that is open when a chunk begins counts as one more quote.
    """
    inside, escape = 0, b""
    for at in range(0, len(data), _CHUNK):
        plain = escape + (chunk := data[at : at + _CHUNK])
        if b"\\" in plain:
            plain = plain.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if plain.endswith(b"\\") else b""
        pieces = plain.translate(None, _NOT_PUNCTUATION).split(b'"')
        quotes = inside + len(pieces) - 1
        yield len(chunk), b"".join(pieces[inside::2]), quotes
        inside = quotes % 2
