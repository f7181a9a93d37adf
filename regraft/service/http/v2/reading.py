"""An inference request's tensors as a graph. Shapes and lengths are checked before any values."""

import re
from math import prod

import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError, quoted
from regraft.graphs import checks
from regraft.graphs.formats.archives import Header
from regraft.graphs.formats.npz import checking_bytes
from regraft.graphs.graph import Graph
from regraft.graphs.validation import check_edges, check_features, check_shape, graph_from_fields
from regraft.limits import claim_memory
from regraft.service.http.inputs import parse_json
from regraft.service.http.v2.messages import JSON_LENGTH, OPTIONAL_INPUTS, InferenceRequest, Input

_DTYPES = {
    "BOOL": "u1",
    "BF16": "<u2",
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
}


def read_request(body: bytes, json_length: str | None) -> tuple[Graph, InferenceRequest]:
    """``json_length`` is the header that says where the JSON ends and binary tensors begin."""
    text, binary = _split(body, json_length)
    request = parse_json(InferenceRequest, text)
    _check_shapes({tensor.name: tuple(tensor.shape) for tensor in request.inputs})
    sizes = list(map(_binary_size, request.inputs))
    if sum(sizes) != len(binary):
        hint = f"; give the JSON's length as {JSON_LENGTH}" if json_length is None else ""
        raise InvalidInputError(
            f"binary_data_size adds up to {sum(sizes)} bytes, but {len(binary)} follow the JSON"
            + hint
        )
    arrays: dict[str, np.ndarray] = {}
    for tensor, size in zip(request.inputs, sizes, strict=True):
        values = _from_bytes(tensor, binary[:size]) if tensor.data is None else _from_json(tensor)
        arrays[tensor.name], binary = values.reshape(tensor.shape), binary[size:]
    return graph_from_fields(arrays, labels=False), request


def _split(body: bytes, json_length: str | None) -> tuple[bytes, memoryview]:
    if json_length is None:
        return body, memoryview(b"")
    if not (re.fullmatch("[0-9]{1,18}", json_length) and 0 < int(json_length) <= len(body)):
        raise InvalidInputError(
            f"{JSON_LENGTH} is {quoted(json_length)}, but must be the length of the JSON "
            f"that starts the body's {len(body)} bytes"
        )
    claim_memory(end := int(json_length))
    return body[:end], memoryview(body)[end:]


def _check_shapes(given: dict[str, tuple[int, ...]]) -> None:
    if "x" not in given:
        raise InvalidGraphError("x: this input is missing")
    if "edge_index" not in given:
        raise InvalidGraphError("edge_index: this input is missing; with no edges, send [2, 0]")
    nodes, columns = check_features("x", given["x"])
    if (shape := given["edge_index"])[:-1] != (2,):
        raise InvalidGraphError(f"edge_index: expected the shape [2, E], not {list(shape)}")
    counts = {"node": nodes, "column": columns, "edge": check_edges("edge_index", shape)}
    for name, field in OPTIONAL_INPUTS.items():
        if name in given and field.per in counts:
            check_shape(name, given[name], counts[field.per], field.per)


def _binary_size(tensor: Input) -> int:
    size = tensor.parameters.binary_data_size
    if size is not None and tensor.data is not None:
        raise InvalidInputError(f"{tensor.name}: give data or binary_data_size, not both")
    needed = prod(tensor.shape) * np.dtype(_DTYPES[tensor.datatype]).itemsize
    if tensor.data is None and (size or 0) != needed:
        fact = "it has no data" if size is None else f"binary_data_size is {size}"
        raise InvalidInputError(
            f"{tensor.name}: {fact}, but {tensor.shape} of {tensor.datatype} takes {needed} bytes"
        )
    return size or 0


def _from_bytes(tensor: Input, data: memoryview) -> np.ndarray:
    sent = np.frombuffer(data, _DTYPES[tensor.datatype])
    dtype = np.dtype({"BOOL": "bool", "BF16": "float32"}.get(tensor.datatype, sent.dtype))
    header = Header(sent.shape, False, dtype)
    claim_memory(header.nbytes + checking_bytes(tensor.name, header))
    if tensor.datatype == "BF16":  # the upper half of a float32
        return np.left_shift(sent, 16, dtype=np.uint32).view(dtype)
    return sent.astype(dtype)  # a copy, since the body does not align it


def _from_json(tensor: Input) -> np.ndarray:
    values = checks.numbers(f"{tensor.name}: data", tensor.data)
    if values.shape not in ((prod(tensor.shape),), tuple(tensor.shape)):
        raise InvalidGraphError(
            f"{tensor.name}: its shape is {tensor.shape}, but that of its data is "
            f"{list(values.shape)}; give {prod(tensor.shape)} values, flat or nested in that shape"
        )
    return values
