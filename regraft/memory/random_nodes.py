"""Random memory: real nodes drawn evenly with the edges among them, or whole graphs."""

from dataclasses import replace

import numpy as np
import torch

from regraft.graphs.graph import Graph
from regraft.graphs.sets import first_that_fit
from regraft.models.classifier import Classifier


def draw_memory(_classifier: Classifier, scaled: Graph, size: int) -> Graph:
    if scaled.batch is not None:
        order = torch.randperm(scaled.num_items).numpy()
        return first_that_fit(scaled, order, size, scaled.num_edges)
    nodes = np.sort(torch.randperm(scaled.num_nodes)[:size].numpy())
    return replace(scaled.subgraph(nodes), node_ids=None)
