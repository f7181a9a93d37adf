"""Text columns in which more items than usual have none of the values that the model knows."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import binom

from regraft.corrections.adapted import AdaptedClassifier
from regraft.diagnostics.kinds.effect_sizes import graded
from regraft.graphs.graph import Graph
from regraft.graphs.vocabulary import category_feature
from regraft.schemas import KIND_FLAG, MovedFeature

_SIGNIFICANCE = 0.01


def unknown_values(
    fitted: AdaptedClassifier, scaled: Graph, source_nodes: int
) -> Iterator[MovedFeature]:
    """A binomial test. By Good and Turing, new values are as common as those seen only once."""
    shape, scaling, landmarks = fitted.architecture, fitted.scaling, fitted.landmarks
    if not shape.categories:
        return
    places = {name: at for at, name in enumerate(shape.feature_names or ())}
    usual, found = (
        one.means * scaling.scale + scaling.centre
        for one in (landmarks.source, landmarks.sign(scaled))
    )
    for column, values in shape.categories.items():
        own = [places[category_feature(column, value)] for value in values]
        lone = np.count_nonzero(np.round(usual[own] * source_nodes) == 1)
        expected = min(max(1 - usual[own].sum(), 0) + (lone + 1) / source_nodes, 1)
        share = 1 - found[own].sum()
        p_value = binom.sf(round(share * scaled.num_nodes) - 1, scaled.num_nodes, expected)
        if p_value < _SIGNIFICANCE / len(shape.categories):
            score = max(float(graded("one_column", share - expected)), KIND_FLAG)
            yield MovedFeature(
                column=own[0],
                name=column,
                score=round(score, 4),
                mean_change=round(expected - share, 4),
            )
