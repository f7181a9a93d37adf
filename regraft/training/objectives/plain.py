"""The task's loss on the training nodes or graphs, and nothing else."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from regraft.training.objectives.base import BATCH, Course, Lesson, Loss, SetLesson


def loss(lesson: Lesson) -> Loss:
    return lambda _epoch: lesson.loss(lesson.classifier.network(lesson.tensors))


def course(lesson: SetLesson) -> Course:
    classifier = lesson.classifier

    def losses(_epoch: int) -> Iterator[Tensor]:
        order = lesson.rng.permutation(lesson.graphs.num_items)
        for graphs, labels in map(lesson.batch, np.array_split(order, -(-len(order) // BATCH))):
            yield classifier.task.loss(classifier.network(graphs), labels, lesson.class_weights)

    return Course(losses)
