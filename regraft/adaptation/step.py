"""One domain, from arrival to decision. No I/O happens here, and no argument is changed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from regraft.adaptation.late_labels import expert_reports, learn
from regraft.adaptation.methods import find_method
from regraft.adaptation.past import Past
from regraft.adaptation.state import Source, Update, Version
from regraft.adaptation.unlabelled import Unlabelled
from regraft.diagnostics.shift import measure_shift
from regraft.estimation.label_shift import given_mix
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool, take_probe
from regraft.memory.snapshot import Snapshot
from regraft.models.devices import CPU, seeded
from regraft.schemas import Flagged, Settings, StepReport
from regraft.uncertainty.answers import Answers
from regraft.uncertainty.decisions import OperatingPoint
from regraft.uncertainty.forecasts import Forecast, forecast, guesses
from regraft.uncertainty.outlook import Outlook
from regraft.uncertainty.postprocessing import Postprocessor
from regraft.uncertainty.record import TrackRecord

_NO_PAST = Past()


@dataclass(frozen=True, eq=False)
class Outcome:
    version: Version | None  # none when the current one is kept
    probe: Snapshot
    report: StepReport
    answers: Answers  # in a rerun they may owe something to its labels, and score nothing
    forecast: Forecast  # of the version that it ends with
    outlook: Outlook
    candidates: Mapping[str, Version]  # all that the method made, by name

    @property
    def log_p_before(self) -> np.ndarray:
        return self.answers.log_p_before

    @property
    def log_p_after(self) -> np.ndarray:
        return self.answers.log_p_after


def step(
    source: Source,
    version: Version,
    probes: Pool,
    graph: Graph,
    settings: Settings,
    device: torch.device = CPU,
    past: Past = _NO_PAST,
) -> Outcome:
    graph = source.architecture.conform(graph.without_labels())
    name, rng = past.name or version.free_name(), np.random.default_rng(settings.seed)
    method, is_auto = find_method(settings.method, source), settings.method == "auto"
    mix = given_mix(settings.class_mix, source.calibration.summary.shares)

    # Answer first. Late labels will score these answers, and every expert's part in them.
    current = source.classifier(version, device)
    scaled = current.scale(graph)
    profile = current.profile_for(scaled)
    before, record = current.answer_as(scaled, profile), current.opinions(scaled, profile)

    # Estimate the class shares, the corrections and the posterior, and report the shift.
    assessment = source.assess(current, scaled, mix)
    arriving = Postprocessor(
        version.ensemble is not None,
        lambda: past.outlook or source.outlook(current, version.memory),
        lambda: past.record.without(name),
        past.rule,
    )
    shift = measure_shift(assessment, before, source.reference, current, arriving)

    with seeded(settings.seed, device):
        # Without labels: make candidates, and let the gate take at most one.
        if method is None:
            update = Update(version, False, "The method 'none' only measures.")
        elif past.turn == "rerun of an earlier one" or (
            past.turn != "first" and is_auto and version.profile(name)
        ):
            update = Update(version, False, "The rerun found no new labels to learn from.")
        else:
            stage = Unlabelled(source, version, current, method, settings, name, past, probes, rng)
            update = stage.adapt(assessment)

        # With late labels: train the learners, and weigh every expert by its record.
        if is_auto and past.labelled is not None:
            update = learn(source, update, past.labelled, device)

    # Answer again, as the new version would, and keep a probe for later retention checks.
    new, serving, after = None, current, before
    if update.is_change:
        new, serving = update.version, source.classifier(update.version, device)
        after = serving.answer_as(scaled, profile := serving.profile_for(scaled))
    probe = take_probe(probes, serving, scaled, rng)

    # Say what to expect of it, as corrected by the labels of other domains.
    is_taught, track = serving.ensemble is not None, arriving.record
    outlook = Outlook.of(after, guessed := guesses(assessment, after, is_taught))
    point = Postprocessor(is_taught, lambda: outlook, lambda: track, past.rule).point
    expected = forecast(assessment, after, is_taught, point)
    expected = expected.model_copy(update={"scaling": outlook.scaling})
    report = StepReport(
        name=name,
        decision="adapted" if new else "kept",
        reason=update.reason,
        shift=shift,
        candidates=update.candidates,
        estimated_accuracy_after=track.estimate("accuracy", expected),
        estimated_score=track.score(source.metric, expected),
        flagged=_flagged(source, arriving.point.labels(before), after, expected, track),
        correction=serving.domain_of(profile),
        experts=expert_reports(source, new or version),
    )
    opinions = record.half().cpu().numpy()
    answers = Answers(before, after, opinions, guessed.astype(np.float16), update.disputed)
    return Outcome(new, probe, report, answers, expected, outlook, update.made)


def _flagged(
    source: Source, before: np.ndarray, log_p: np.ndarray, expected: Forecast, track: TrackRecord
) -> Flagged | None:
    """``before`` are the labels on arrival, and ``log_p`` the answers after."""
    if len(classes := source.architecture.classes) != 2:
        return None
    point, has_precision = OperatingPoint(expected.log_odds), "precision" in expected.figures
    return Flagged(
        label=classes[1],
        before=before.mean(),
        after=point.labels(log_p).mean(),
        threshold=point.threshold,
        estimated_precision=track.estimate("precision", expected) if has_precision else None,
        estimated_recall=track.estimate("recall", expected),
    )
