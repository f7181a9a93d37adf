"""An answer as an inference response."""

from typing import Any

import numpy as np
import orjson
from fastapi import Response

from regraft.graphs.formats import JSON
from regraft.service.http.inputs import OCTETS
from regraft.service.http.v2.messages import JSON_LENGTH
from regraft.service.inference.predictor import Answer


def write_reply(
    model: str, request_id: str, is_binary_by_output: dict[str, bool], answer: Answer
) -> Response:
    outputs, buffers = [], []
    for name, is_binary in is_binary_by_output.items():
        datatype, values = _output(name, answer.log_p)
        output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": values.shape}
        if is_binary:
            output["parameters"] = {"binary_data_size": values.nbytes}
            buffers.append(values.ravel().data)
        else:
            output["data"] = values.ravel()
        outputs.append(output)
    reply: dict[str, Any] = {
        "model_name": model,
        "model_version": str(answer.version),
        "id": request_id,
        "outputs": outputs,
    }
    # A parameter can be neither a list nor null.
    facts = {"domain": answer.domain, "warnings": "\n".join(answer.warnings)}
    if parameters := {name: value for name, value in facts.items() if value}:
        reply["parameters"] = parameters
    text = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    if not buffers:
        return Response(text, media_type=JSON)
    headers = {JSON_LENGTH: str(len(text))}
    return Response(b"".join([text, *buffers]), media_type=OCTETS, headers=headers)


def _output(name: str, log_p: np.ndarray) -> tuple[str, np.ndarray]:
    if name == "labels":
        return "INT64", log_p.argmax(axis=1).astype("<i8", copy=False)
    return "FP32", np.exp(log_p).astype("<f4", copy=False)
