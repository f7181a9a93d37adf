"""A model's tensors, as the protocol and as Triton describe them."""

from typing import Any

from regraft.models.architecture import Architecture
from regraft.service.http.v2.messages import DATATYPE_OF_KIND, OPTIONAL_INPUTS

_PLATFORM = "regraft"
_ANY_LENGTH = -1

_Tensor = tuple[str, str, list[int]]  # its name, datatype and shape


def of_model(name: str, versions: list[int], architecture: Architecture) -> dict[str, Any]:
    def described(tensors: list[_Tensor]) -> list[dict[str, Any]]:
        return [{"name": n, "datatype": kind, "shape": shape} for n, kind, shape in tensors]

    return {
        "name": name,
        "versions": list(map(str, versions)),
        "platform": _PLATFORM,
        "inputs": described(_inputs(architecture)),
        "outputs": described(_outputs(architecture)),
    }


def as_triton_config(name: str, architecture: Architecture) -> dict[str, Any]:
    def described(tensors: list[_Tensor]) -> list[dict[str, Any]]:
        return [{"name": n, "data_type": f"TYPE_{kind}", "dims": dims} for n, kind, dims in tensors]

    inputs = described(_inputs(architecture))
    return {
        "name": name,
        "platform": _PLATFORM,
        "backend": _PLATFORM,
        "max_batch_size": 0,  # the tensors have no batch axis
        "input": [tensor | {"optional": tensor["name"] in OPTIONAL_INPUTS} for tensor in inputs],
        "output": described(_outputs(architecture)),
    }


def _inputs(architecture: Architecture) -> list[_Tensor]:
    unused = {name for name, field in OPTIONAL_INPUTS.items() if field.ignorable}
    unused -= set(architecture.inputs.fields)
    unused |= {"batch"} if architecture.task == "nodes" else set()
    unused |= set() if architecture.inputs.classified_types else {"predict_mask"}
    return [
        ("x", "FP32", [_ANY_LENGTH, architecture.features]),
        ("edge_index", "INT64", [2, _ANY_LENGTH]),
        *(
            (name, DATATYPE_OF_KIND[field.holds], [_ANY_LENGTH] * (1 + field.matrix))
            for name, field in OPTIONAL_INPUTS.items()
            if name not in unused
        ),
    ]


def _outputs(architecture: Architecture) -> list[_Tensor]:
    return [
        ("labels", "INT64", [_ANY_LENGTH]),
        ("probabilities", "FP32", [_ANY_LENGTH, len(architecture.classes)]),
    ]
