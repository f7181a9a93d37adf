"""The source under a random entry of GraphMETRO's pool, as a network reads it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.features import column_moments
from regraft.graphs.transforms import OUTPUTS, STRENGTH, Entry, multi_hot, transform
from regraft.models.sparse import SparseMatrix
from regraft.models.tensors import GraphTensors
from regraft.training.objectives.base import Lesson

_NOISE = OUTPUTS - 1
_NOISE_RANK = 64


class Draw(NamedTuple):
    graph: GraphTensors
    kept: Tensor  # the source's row of each of its nodes
    transforms: Tensor  # [OUTPUTS] of 0 and 1


class NoisyMatrix(SparseMatrix):
    """Sparse features plus noise of low rank, which is multiplied without ever being formed.

    The noise is ``G R``, both fresh and normal. As under the dense transform, its entries are
    uncorrelated and have their column's ``spread``. Only ``@`` sees it.
    """

    def __init__(self, x: SparseMatrix, spread: Tensor) -> None:
        super().__init__(x.pattern, x.values)
        self._clean, (nodes, features) = x, x.pattern.shape
        self._of_nodes = torch.randn(nodes, _NOISE_RANK, device=spread.device) / _NOISE_RANK**0.5
        self._of_columns = torch.randn(_NOISE_RANK, features, device=spread.device) * spread

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.addmm(self._clean @ dense, self._of_nodes, self._of_columns @ dense)


def draw(lesson: Lesson, entry: Entry) -> Draw:
    is_factored = _NOISE in entry and not isinstance(lesson.graph.x, np.ndarray)
    steps = entry[:-1] if is_factored else entry
    directed = lesson.classifier.architecture.directed
    changed, kept = transform(lesson.graph, steps, lesson.rng, directed)
    graph = lesson.classifier.tensors(changed)
    if is_factored:
        variances = changed.of_features.get("variances", lambda: column_moments(changed.x)[1])
        spread = lesson.on_device(STRENGTH * np.sqrt(variances, dtype=np.float32))
        graph = replace(graph, x=_noisy(graph.x, spread))
    return Draw(graph, lesson.on_device(kept), lesson.on_device(multi_hot(entry)))


def _noisy(x: Tensor | SparseMatrix, spread: Tensor) -> Tensor | SparseMatrix:
    """A part of a sparse graph may be dense."""
    return x + spread * torch.randn_like(x) if isinstance(x, Tensor) else NoisyMatrix(x, spread)
