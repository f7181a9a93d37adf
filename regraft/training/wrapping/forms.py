"""What the user's own tensors say of how a module takes them, which reading a graph forgets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from regraft.graphs.formats.hetero import RELATION_JOINER, is_hetero
from regraft.graphs.formats.objects import is_pyg


class Form(NamedTuple):
    integers: bool = False
    flat: bool = False


# By the name of a field that the source has, and that of its type, or "" for none.
Forms = Mapping[tuple[str, str], Form]


def forms_of(source: Any) -> Forms:
    if is_hetero(source):
        stores = {name: source[name] for name in source.node_types}
        stores |= {RELATION_JOINER.join(key): source[key] for key in source.edge_types}
    elif is_pyg(source):
        stores = {
            "": source
            if hasattr(source, "to_dict") or not hasattr(source, "__getitem__")
            else source[0]
        }
    else:
        stores = {"": source}
    found = {
        (field, name): store.get(field)
        if isinstance(store, Mapping)
        else getattr(store, field, None)
        for name, store in stores.items()
        for field in ("x", "edge_attr", "edge_weight")
    }
    return {
        key: Form("int" in str(values.dtype), values.ndim == 1)
        for key, values in found.items()
        if isinstance(values, Tensor | np.ndarray)
    }
