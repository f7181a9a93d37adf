"""Replies with a row for each node or graph: as JSON, or as ``.npz`` for a caller who asks."""

from typing import Any

import numpy as np
import orjson
from fastapi import Request, Response

from regraft.graphs.formats import JSON, NPZ
from regraft.graphs.formats.archives import write_arrays
from regraft.graphs.formats.npz import storable_ids
from regraft.limits import claim_memory
from regraft.service.inference.predictor import Answer, Embedded

# Bytes for a float32, in a buffer that grows by doubling and in the copy that is sent.
_PER_BINARY_VALUE, _PER_JSON_VALUE = 12, 48


def wants_npz(http: Request) -> bool:
    return NPZ in http.headers.get("accept", "").lower()


def claim_encoding(values: np.ndarray, is_binary: bool) -> None:
    claim_memory(values.size * (_PER_BINARY_VALUE if is_binary else _PER_JSON_VALUE))


def rows_reply(http: Request, about: Answer | Embedded, fields: dict[str, Any]) -> Response:
    """An archive leaves out what would be null."""
    reply = {"version": about.version, **fields, "warnings": about.warnings}
    if about.domain is not None:
        reply["domain"] = about.domain
    named = {"node_ids": about.node_ids, "graph_ids": about.graph_ids}
    ids = {key: array for key, array in named.items() if array is not None}
    if wants_npz(http):
        arrays = {key: np.asarray(value) for key, value in reply.items()}
        arrays["warnings"] = arrays["warnings"].astype(str)
        arrays |= {key: storable_ids(array) for key, array in ids.items()}
        return Response(write_arrays(arrays), media_type=NPZ)
    reply |= {"domain": about.domain, "node_ids": None}
    reply |= {key: array.tolist() for key, array in ids.items()}
    return Response(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), media_type=JSON)
