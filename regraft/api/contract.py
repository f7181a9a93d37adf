"""What every adaptation method promises. Each check is small, and runs on generated graphs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import torch

from regraft.adaptation.methods import find_method, name_of
from regraft.adaptation.methods.custom import MethodFunction
from regraft.adaptation.step import Outcome, step
from regraft.graphs.csbm import BlockModel
from regraft.graphs.formats import to_npz
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit


@dataclass(frozen=True, eq=False)
class Trial:
    method: str
    bundle: Bundle
    graph: Graph  # labelled, and shifted

    def run(self, graph: Graph | None = None, settings: Settings | None = None) -> Outcome:
        settings = (settings or Settings(gate="off")).model_copy(update={"method": self.method})
        return step(self.bundle.source, self.bundle.version, (), graph or self.graph, settings)

    @cached_property
    def reference(self) -> Outcome:
        return self.run()

    def result(self, outcome: Outcome) -> object:
        bundle = Bundle(self.bundle.source, outcome.version or self.bundle.version)
        return outcome.report, bundle.to_bytes(), outcome.probe.to_bytes()


def it_makes_a_version_that_answers_differently(trial: Trial) -> bool:
    outcome = trial.reference
    return not np.allclose(outcome.log_p_after, outcome.log_p_before, atol=1e-4)


def a_seed_fixes_the_result(trial: Trial) -> bool:
    return trial.result(trial.run()) == trial.result(trial.reference)


def inputs_and_random_state_stay_untouched(trial: Trial) -> bool:
    def state() -> object:
        return trial.bundle.to_bytes(), to_npz(trial.graph), torch.get_rng_state().tolist()

    before, outcome = state(), trial.run()
    served = trial.bundle.source.classifier(trial.bundle.version, CPU)
    unchanged = np.array_equal(served.log_probabilities(trial.graph), outcome.log_p_before)
    return unchanged and state() == before


def labels_change_no_decision_and_no_weight(trial: Trial) -> bool:
    scrambled = replace(trial.graph, y=np.random.default_rng(0).permutation(trial.graph.y))  # type: ignore[arg-type]
    results = [trial.result(trial.run(g, Settings())) for g in (trial.graph, scrambled)]
    unlabelled = trial.result(trial.run(trial.graph.without_labels()))
    return results[0] == results[1] and unlabelled == trial.result(trial.reference)


def a_saved_bundle_resumes_to_the_same_version(trial: Trial) -> bool:
    resumed = replace(trial, bundle=Bundle.from_bytes(trial.bundle.to_bytes()))
    return trial.result(resumed.run()) == trial.result(trial.reference)


def the_new_version_answers_the_same_once_saved(trial: Trial) -> bool:
    outcome = trial.reference
    saved = Bundle(trial.bundle.source, outcome.version or trial.bundle.version).to_bytes()
    loaded = Bundle.from_bytes(saved)
    answers = loaded.source.classifier(loaded.version, CPU).log_probabilities(trial.graph)
    return np.array_equal(answers, outcome.log_p_after)


def two_equal_extreme_nodes_without_edges_get_finite_answers(trial: Trial) -> bool:
    # A wrapped module gets them as they are, and its own sums must not overflow.
    largest = 1e9 if trial.bundle.source.architecture.module else 3e38
    x = np.full((2, trial.graph.num_features), largest, np.float32)
    graph = replace(trial.graph.subgraph(np.arange(2)).without_edges(), x=x)
    return bool(np.isfinite(trial.run(graph).log_p_after).all())


PROMISES: list[Callable[[Trial], bool]] = [
    it_makes_a_version_that_answers_differently,
    a_seed_fixes_the_result,
    inputs_and_random_state_stay_untouched,
    labels_change_no_decision_and_no_weight,
    a_saved_bundle_resumes_to_the_same_version,
    the_new_version_answers_the_same_once_saved,
    two_equal_extreme_nodes_without_edges_get_finite_answers,
]


def check_method(method: str | MethodFunction) -> None:
    """Raises AssertionError, naming each promise that the method breaks. It takes seconds."""
    trial, broken = Trial(name_of(method), *_small_world()), []
    find_method(trial.method, trial.bundle.source)
    first_fault = None
    for promise in PROMISES:
        words = promise.__name__.replace("_", " ")
        try:
            broken += [] if promise(trial) else [words]
        except Exception as fault:
            broken.append(f"{words} ({fault!r:.200})")
            first_fault = first_fault or fault
    if broken:
        lines = "".join(f"\n- {words}" for words in broken)
        raise AssertionError(f"{trial.method} breaks these promises:{lines}") from first_fault


@cache
def _small_world() -> tuple[Bundle, Graph]:
    rng = np.random.default_rng(0)
    world = replace(BlockModel.random(rng, classes=3, features=16), nodes=300)
    return fit([world.sample(rng)], FitSettings()), world.translated(0.4).sample(rng)
