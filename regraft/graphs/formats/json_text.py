"""Reading a graph or any other object as JSON, after a scan of its punctuation has priced it."""

import codecs
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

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

# Bytes for the Python object, and for its part in the arrays that `fields` then makes.
_PER_VALUE = 56
_PER_LIST = 160
_PER_STRING = 64
_PER_KEY = 256
# One wide character makes a whole string take 4 bytes for each, and is met after a narrower copy.
_PER_WIDE_CHARACTER = 6
# orjson sets aside this many bytes for each one of a text, which is too much for a long one.
_PER_QUICKLY_READ = 13
_MOST_QUICKLY_READ = 2**23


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
        keys = _claim_parsing(data, what, error, most_keys)
        if (document := _plain_object(data, keys)) is not None:
            return document
        document = json.loads(data, object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError) as fault:
        raise error(f"{what} is not valid JSON: {fault}") from None
    if not isinstance(document, dict):
        raise error(f"{what} must be a JSON object, in braces")
    return document


def _plain_object(data: bytes, keys: int) -> dict[str, Any] | None:
    """The usual body, several times faster. None leaves a text to the parser that names faults."""
    if len(data) > _MOST_QUICKLY_READ or data.count(b"{") > 1:
        return None
    claim_memory(_PER_QUICKLY_READ * len(data))
    with suppress(orjson.JSONDecodeError):
        document = orjson.loads(data)
        # With any more keys than these, one is repeated.
        if isinstance(document, dict) and 1 + len(document) == keys:
            return document
    return None


def _claim_parsing(data: bytes, what: str, error: type[InvalidInputError], most_keys: float) -> int:
    """Claims as it goes, so that a text too costly is refused without being scanned to its end.

    Returns the number of its keys and objects.
    """
    in_text = 1 if data.isascii() else _PER_WIDE_CHARACTER
    in_strings = _PER_WIDE_CHARACTER if b"\\" in data else in_text
    claim_memory(len(data) * in_text)
    deepest, depth, keys = current_limits().json_depth, 0, 0
    for length, marks, quotes in _punctuation(_chunks(data)):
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
    return keys


def _chunks(data: bytes) -> Iterable[bytes]:
    """In an encoding where a byte that looks like punctuation is punctuation."""
    chunks = (data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK))
    if (encoding := json.detect_encoding(data)).startswith("utf-8"):
        return chunks
    texts = codecs.iterdecode(chunks, encoding, "surrogatepass")
    return (text.encode("ascii", "replace") for text in texts)


def _punctuation(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes, int]]:
    """Each chunk's length, its punctuation outside strings, and its count of quotes.

    A string that is open when a chunk begins counts as one more quote.
    """
    inside, escape = 0, b""
    for chunk in chunks:
        plain = escape + chunk
        if b"\\" in plain:
            plain = plain.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if plain.endswith(b"\\") else b""
        pieces = plain.translate(None, _NOT_PUNCTUATION).split(b'"')
        quotes = inside + len(pieces) - 1
        yield len(chunk), b"".join(pieces[inside::2]), quotes
        inside = quotes % 2


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated[:100])} appears more than once")
    return document
