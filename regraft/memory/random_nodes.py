"""Random memory: real nodes drawn evenly, and the edges among them."""

from dataclasses import replace

import numpy as np
import torch

from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier


def draw_memory(_classifier: Classifier, scaled: Graph, size: int) -> Graph:
    nodes = np.sort(torch.randperm(scaled.num_nodes)[:size].numpy())
    return replace(scaled.subgraph(nodes), node_ids=None)
