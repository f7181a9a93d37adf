"""K-Center memory: the real nodes, or graphs, that best cover the model's hidden space."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.graph import Graph
from regraft.graphs.sets import first_that_fit
from regraft.models.classifier import Classifier

_MOST_CONSIDERED = 16_384


def select_memory(classifier: Classifier, scaled: Graph, size: int) -> Graph:
    with torch.no_grad():
        hidden, _ = classifier.network.eval().hidden_and_logits(classifier.tensors(scaled))
    rows = torch.randperm(len(hidden))[:_MOST_CONSIDERED]
    chosen = rows[farthest_first(hidden[rows.to(hidden.device)], min(size, len(rows)))].numpy()
    if scaled.batch is not None:
        return first_that_fit(scaled, chosen, size, scaled.num_edges)
    return replace(scaled.subgraph(np.sort(chosen)), node_ids=None)


def farthest_first(points: Tensor, count: int) -> list[int]:
    """Start nearest the mean, then keep adding the point farthest from all chosen so far."""
    chosen = [int((points - points.mean(dim=0)).norm(dim=1).argmin())]
    distance = torch.full((len(points),), torch.inf, device=points.device)
    while len(chosen) < count:
        distance = distance.minimum((points - points[chosen[-1]]).norm(dim=1))
        distance[chosen[-1]] = -1  # so that duplicates of it are chosen before it is again
        chosen.append(int(distance.argmax()))
    return chosen
