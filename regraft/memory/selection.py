"""Memories of real nodes, or graphs: drawn at random, or chosen by K-Center."""

import torch
from torch import Tensor

from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier

_MOST_CONSIDERED = 16_384


def draw_memory(classifier: Classifier, scaled: Graph, size: int) -> Graph:
    return classifier.task.select(scaled, torch.randperm(scaled.num_items).numpy(), size)


def select_memory(classifier: Classifier, scaled: Graph, size: int) -> Graph:
    """The items that best cover the model's hidden space."""
    hidden = torch.from_numpy(classifier.hidden(scaled))
    rows = torch.randperm(len(hidden))[:_MOST_CONSIDERED]
    chosen = rows[farthest_first(hidden[rows].to(classifier.device), min(size, len(rows)))]
    return classifier.task.select(scaled, chosen.numpy(), size)


def farthest_first(points: Tensor, count: int) -> list[int]:
    """Start nearest the mean, then keep adding the point farthest from all chosen so far."""
    chosen = [int((points - points.mean(dim=0)).norm(dim=1).argmin())]
    distance = torch.full((len(points),), torch.inf, device=points.device)
    while len(chosen) < count:
        distance = distance.minimum((points - points[chosen[-1]]).norm(dim=1))
        distance[chosen[-1]] = -1  # so that duplicates of it are chosen before it is again
        chosen.append(int(distance.argmax()))
    return chosen
