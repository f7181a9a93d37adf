"""Cross-entropy on the training nodes or graphs, and nothing else."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.training.objectives.base import Lesson, Loss
from regraft.training.objectives.batches import BATCH, Course, SetLesson


def loss(lesson: Lesson) -> Loss:
    return lambda _epoch: lesson.cross_entropy(lesson.classifier.network(lesson.tensors))


def course(lesson: SetLesson) -> Course:
    def losses(_epoch: int) -> Iterator[Tensor]:
        order = lesson.rng.permutation(lesson.graphs.num_items)
        for graphs, labels in map(lesson.batch, np.array_split(order, -(-len(order) // BATCH))):
            yield cross_entropy(lesson.classifier.network(graphs), labels, lesson.class_weights)

    return Course(losses)
