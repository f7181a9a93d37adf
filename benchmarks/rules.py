"""regraft's own rules, and for each the patches that turn it off."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regraft.adaptation.gate import Gain, Gate
from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.features import Repair, fit_repair
from regraft.estimation.moments import FeatureMeans
from regraft.schemas import CandidateReport

Patches = Mapping[str, object]  # by the name within the package

_lower_bound, _judge = vars(Gain)["lower_bound"].fget, Gate.judge


def _bound_without(allowance: str) -> Patches:
    bound = property(lambda gain: _lower_bound(gain._replace(**{allowance: 0})))
    return {"adaptation.gate.Gain.lower_bound": bound}


def _judge_without_halfway(gate: Gate, name: str, candidate: AdaptedClassifier) -> CandidateReport:
    report = _judge(gate, name, candidate)
    return report.model_copy(update={"passed": report.passed and name != "halfway"})


def _repair_without_counts(known: FeatureMeans, *others: np.ndarray) -> Repair:
    repair = fit_repair(known, *others)
    return replace(repair, scale=np.where(known.counts & known.mostly_counts, 1, repair.scale))


# These change what is trained, so their runs cannot share the trained weights.
TRAINING: dict[str, Patches] = {
    "smoothed pseudo-labels": {"adaptation.methods.auto.propagate": lambda p, *_: p},
    "information loss": {"adaptation.methods.auto.information_loss": lambda *_, mix: 0},
    "weight decay": {"adaptation.methods.auto._WEIGHT_DECAY": 0},
}
_OF_ONE_STEP: dict[str, Patches] = {
    "margin": {"adaptation.gate._STANDARD_ERRORS": 0},
    "linked answers in the margin": {"adaptation.gate._linked_pairs": lambda *_: 0},
    "downside": _bound_without("downside"),
    "loss if fooled": _bound_without("if_fooled"),
    "its cap": {"adaptation.gate._MOST_LOSS_IF_FOOLED": 1},
    "halfway candidate": {"adaptation.gate.Gate.judge": _judge_without_halfway},
    "check for a coincidence": {"adaptation.gate._NEAR": 1},
    "hidden edges as evidence": {"adaptation.gate.HIDDEN_SHARE": 0},
    "method of moments": {"estimation.label_shift._ERROR_OF_MOMENTS": 1e3},
    "maximum likelihood": {"estimation.label_shift._ERROR_OF_LIKELIHOOD": 1e3},
    "clusters": {"estimation.label_shift._ERROR_OF_CLUSTERS": 1e3},
    "heavy tail of the prior": {"estimation.label_shift._PRIOR_TAIL": 2.2},
    "odds of no shift": {"estimation.label_shift._ODDS_OF_NO_SHIFT": 1},
    "mixes between the estimates": {"estimation.label_shift._GRID": (1,)},
    "error of correlated drift": {"estimation.label_shift._CORRELATED_DRIFT": 1},
    "error under a weak model": {"estimation.label_shift._DRIFT_UNDER_A_WEAK_MODEL": 0},
    "error of merged clusters": {"estimation.label_shift._MERGED_CLUSTERS": 0},
    "error after recentring": {"estimation.label_shift._ECHO": 0},
    "least stretch of the clusters": {"estimation.clusters._LEAST_STRETCH": 0},
    "hint for the clusters": {"estimation.clusters._CLEARLY_WORSE": -math.inf},
    "rare words left out": {"estimation.moments._FEWEST_ENTRIES": 0},
    "dead columns left out": {"estimation.moments._DEAD_SHARE": 2},
    "shrinking the repair's mix": {"estimation.label_shift.shrunk": lambda mix, *_: mix},
    "check on repairs": {"estimation.distances.SourceDistances.is_moved_away": lambda *_: False},
    "second repair": {"corrections.assessment._OUTVOTED": 1},
    "usual total of counts": {"corrections.assessment.fit_repair": _repair_without_counts},
    "clipping": {"corrections.features._OUTLYING": 1e9},
    "tempering": {"corrections.assessment._TEMPERING": 0},
    "edge trust": {"corrections.assessment.fit_edge_trust": lambda *_: 1.0},
    "its allowance for features": {"corrections.edges._BLAMED_ON_FEATURES": 1},
    "restandardising": {"corrections.restandardising._REMOTE": math.inf},
    "its check of distance": {"corrections.restandardising._REMOTE": 0},
    "its check of MMD": {"corrections.restandardising._LEAST_EXPLAINED": -math.inf},
    "its averaging": {"corrections.restandardising.WEIGHT": 1.0},
}
RULES: dict[str, dict[str, Patches]] = {
    "steps": _OF_ONE_STEP | TRAINING,
    "streams": {
        "check on a carried correction": {
            "adaptation.unlabelled.Unlabelled._still_helps": lambda *_: True
        },
        "least gain of a pool": {"adaptation.gate._LEAST_POOLED_GAIN": 0},
    },
    "labels": {
        "weighing by the record": {"adaptation.weighing._PRECISION": 1e6},
        "prior of the experts' weights": {"adaptation.weighing._PRECISION": 1e-3},
        "prior of the learners' weights": {"adaptation.learning._PRECISION": 0},
    },
}
