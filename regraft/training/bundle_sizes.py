"""A bundle's parts must be no larger than fitting and adapting make them, with room to spare.

The sample and the memories are worked on for every domain, outside any request's limits. Each
check raises ValueError or InvalidGraphError with the cause.
"""

from itertools import chain
from typing import Any

import numpy as np

from regraft.errors import quoted
from regraft.graphs import checks
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.formats.npz import extent_of
from regraft.graphs.graph import Graph
from regraft.graphs.validation import MOST_CLASSES
from regraft.models.scaling import FeatureScaling

MOST_STORED_NODES = 2**16
MOST_STORED_EDGES = 2**19
# Scaling fills only columns that were over half full in the source, and so about doubles them.
_MOST_FILLING = 8
_FREELY_FILLED = 2**24


def check_lists(section: dict[str, Any]) -> None:
    """Of the manifest, before Pydantic builds an error for each wrong item of a long list."""
    for key, value in section.items():
        if key == "categories" and isinstance(value, dict):
            if not all(isinstance(values, list) for values in value.values()):
                raise ValueError("categories: expected a list for each column")
            check_lists({"feature_names": list(chain(value, *value.values()))})
        elif isinstance(value, dict):
            check_lists(value)
        elif isinstance(value, list):
            if key != "feature_names" and len(value) > MOST_CLASSES:
                raise ValueError(f"the list {quoted(key[:100])} has {len(value)} items")
            if key in ("feature_names", "classes"):
                if not set(map(type, value)) <= {str}:
                    raise ValueError(f"{key}: expected a list of strings")
                checks.names(key, value)


def check_stored_graph(archive: ArrayArchive, features: int | None) -> None:
    """By its headers, before its arrays are read."""
    extent = extent_of(archive)
    if extent.nodes > MOST_STORED_NODES or extent.edges > MOST_STORED_EDGES:
        raise ValueError(
            f"it has {extent.nodes} nodes and {extent.edges} edges, and a bundle's graphs have "
            f"at most {MOST_STORED_NODES} and {MOST_STORED_EDGES}"
        )
    if features not in (None, extent.features):
        raise ValueError(f"nodes have {extent.features} features, but the model takes {features}")


def check_filling(sample: Graph, scaling: FeatureScaling) -> None:
    filled = sample.num_nodes * int(np.count_nonzero(scaling.centre))
    if filled > max(_MOST_FILLING * sample.x.size, _FREELY_FILLED):
        raise ValueError("the scaling centres columns that the source sample leaves empty")
