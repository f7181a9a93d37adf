"""Cross-entropy on the training nodes, and nothing else."""

from regraft.training.objectives.base import Lesson, Loss


def loss(lesson: Lesson) -> Loss:
    return lambda _epoch: lesson.cross_entropy(lesson.classifier.network(lesson.tensors))
