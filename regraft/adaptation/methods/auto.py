"""The default: a correction without training, and self-training on top of it with memory replay."""

from regraft.adaptation.corrector import Corrector
from regraft.adaptation.methods.base import Task
from regraft.adaptation.methods.self_training import self_train
from regraft.adaptation.state import Version


def candidates(task: Task) -> dict[str, Version]:
    corrector = Corrector(task.reading, task.current)
    mix = corrector.safest_mix(task.served)
    found = {"corrected": task.version_with(task.version.weights, corrector.to_mix(mix))}
    if not task.training_can_pass:
        return found
    # Hidden edges can vouch for this one, so it may go further against the model's own leaning.
    if task.reading.mix_seems_kept:
        mix = task.reading.beliefs.mix
    correction = corrector.to_mix(mix)
    return found | {"retrained": task.version_with(self_train(task, correction, mix), correction)}
