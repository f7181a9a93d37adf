"""Corrections for one domain. They need no training."""

from dataclasses import replace

import numpy as np

from regraft.adaptation.caution import Stakes
from regraft.diagnostics.reading import Reading
from regraft.diagnostics.scores import TILTS
from regraft.models.classifier import Classifier
from regraft.models.corrections import Correction
from regraft.models.rescoring import centred
from regraft.models.transport import class_bias


class Corrector:
    def __init__(self, reading: Reading, current: Classifier) -> None:
        self._reading, self._metric = reading, reading.calibration.summary.metric
        # The calibration is for the fitted model, and training has made this one sharper.
        fitted, own = (
            max(np.abs(centred(log_p)).mean(), 1e-12)
            for log_p in (reading.repaired_log_p, current.uncorrected(reading.repaired))
        )
        rescoring = reading.rescoring.sharpened(fitted / own)
        signature = current.landmarks.sign(reading.graph)
        self._unbiased = Correction(signature, reading.repair, reading.edge_trust, rescoring)
        self._scores = current.rescored(reading.repaired, reading.edge_trust, rescoring)

    def to_mix(self, mix: np.ndarray) -> Correction:
        """Under which the answers are the best for the metric, if the classes have these shares."""
        return replace(self._unbiased, rescoring=self._unbiased.rescoring.shifted(self._bias(mix)))

    def safest_mix(self, served: np.ndarray) -> np.ndarray:
        """The mix to correct to that gains most over ``served`` scores, on a cautious count."""
        beliefs, stakes = self._reading.beliefs, Stakes(self._reading, served)
        as_served = np.exp(served).mean(axis=0, dtype=np.float64)
        return max(
            [beliefs.mix, (beliefs.mix + as_served) / 2, *beliefs.mixes],
            key=lambda mix: stakes.cautious_gain(self._scores + self._bias(mix)),
        )

    def _bias(self, mix: np.ndarray) -> np.ndarray:
        tilt = TILTS[self._metric] * np.log(np.where(mix > 0, mix, 1))
        return class_bias(self._scores[self._reading.beliefs.rows], mix) - tilt
