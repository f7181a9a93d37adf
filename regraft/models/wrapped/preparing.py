"""What a wrapped module reads of a scaled graph, beside what our own networks do."""

from dataclasses import replace

import numpy as np
import torch

from regraft.graphs.features import dense_columns
from regraft.graphs.graph import NO_TYPE, Graph, weights_or_ones
from regraft.models.adjacency import SparseAdjacency
from regraft.models.architecture import Architecture
from regraft.models.encoding import Encoder
from regraft.models.encoding.edge_columns import edge_values
from regraft.models.scaling import FeatureScaling
from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.interface import Interface
from regraft.models.wrapped.listing import Listing, spelt_out
from regraft.models.wrapped.origin import Origin


def module_tensors(
    scaled: Graph,
    shape: Architecture,
    scaling: FeatureScaling,
    encoder: Encoder | None,
    device: torch.device,
) -> GraphTensors:
    assert shape.module
    tensors, interface = GraphTensors.of(scaled, shape.directed, device), shape.module.as_called
    origin, self_loops = Origin.of(scaled), shape.module.self_loops

    def edges() -> tuple[SparseAdjacency, Listing]:
        is_link = (np.not_equal(*scaled.edge_index)) & (weights_or_ones(scaled) > 0)
        links = scaled if is_link.all() else scaled.with_edges(is_link)
        complete = _completed(scaled, interface, encoder) if encoder else scaled
        listing = Listing.of(spelt_out(complete, shape.directed, self_loops), device)
        return SparseAdjacency(links, shape.directed, device), listing

    if shape.inputs.as_listed or shape.inputs.fields:
        key = (Listing, encoder, shape.directed, self_loops, device)
        adjacency, listing = scaled.of_edges.get(key, edges)
        tensors = replace(tensors, adjacency=adjacency, listing=listing)
    if interface.codes:
        codes = _codes(origin, interface.code_columns, scaling)
        tensors = replace(tensors, codes=torch.tensor(codes, dtype=torch.float32, device=device))
    if interface.takes_gaps and origin.as_sent is not None:
        gaps = np.isnan(dense_columns(origin.as_sent, np.arange(shape.features)))
        tensors = replace(tensors, gaps=torch.tensor(gaps, device=device))
    return tensors


def _codes(origin: Origin, columns: np.ndarray, scaling: FeatureScaling) -> np.ndarray:
    if origin.as_sent is not None:
        return dense_columns(origin.as_sent, columns)
    scaled = dense_columns(origin.scaled, columns)
    return np.round(scaled * scaling.scale[columns] + scaling.centre[columns])


def _completed(graph: Graph, interface: Interface, encoder: Encoder) -> Graph:
    """What the graph lacks is as in the source's typical edge or node.

    Edges of a type that the source did not have are left out.
    """
    inputs, known = encoder.inputs, encoder.edges
    if inputs.edge_features:
        values = edge_values(graph, inputs.edge_features)
        if graph.edge_attr is None or not interface.takes_gaps:
            values = np.where(np.isnan(values), known.centre.astype(np.float32), values)
        graph = replace(graph, edge_attr=values)
    if inputs.edge_types:
        if graph.edge_type is None:
            graph = replace(graph, edge_type=np.full(graph.num_edges, known.type_shares.argmax()))
        elif (graph.edge_type == NO_TYPE).any():
            graph = graph.with_edges(graph.edge_type != NO_TYPE)
    if inputs.node_types and not (interface.node_types and graph.node_type is not None):
        usual = inputs.node_types.index((inputs.classified_types or inputs.node_types)[0])
        types = np.full(graph.num_nodes, NO_TYPE) if graph.node_type is None else graph.node_type
        graph = replace(graph, node_type=np.where(types == NO_TYPE, usual, types))
    return graph
