"""Columns and types that are missing more often than in the source, or less often."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import hypergeom

from regraft.diagnostics.kinds.effect_sizes import graded
from regraft.graphs.graph import NO_TYPE, Graph
from regraft.models.classifier import Classifier
from regraft.models.encoding.edge_columns import edge_values
from regraft.models.encoding.imputation import gap_counts
from regraft.schemas import KIND_FLAG, MovedFeature

_SIGNIFICANCE = 0.01
_LEAST_CHANGE = 0.05  # of the share that is missing


def missing_values(fitted: Classifier, scaled: Graph) -> Iterator[MovedFeature]:
    """Filling the gaps hides them from every other test."""
    if (encoder := fitted.encoder) is None:
        return
    shape, inputs, imputer = fitted.architecture, encoder.inputs, encoder.imputer
    if (as_sent := fitted.as_sent(scaled)) is not None:
        names = shape.feature_names or [f"x[{at}]" for at in range(shape.features)]
        yield from _changed(names, imputer.counts, gap_counts(as_sent, scaled, imputer.has))
    if width := inputs.edge_features:
        names = inputs.edge_feature_names or [f"edge_attr[{at}]" for at in range(width)]
        found = np.isnan(edge_values(scaled, width)).sum(axis=0), np.full(width, scaled.num_edges)
        yield from _changed(names, encoder.edges.counts, np.array(found))
    for name, count in (("edge_type", scaled.num_edges), ("node_type", scaled.num_nodes)):
        if name in inputs.fields:
            types = getattr(scaled, name)
            untyped = count if types is None else np.count_nonzero(types == NO_TYPE)
            usual = np.array([[0], [imputer.counts[1].max()]])
            yield from _changed([name], usual, np.array([[untyped], [count]]))


def _changed(names: Sequence[str], usual: np.ndarray, found: np.ndarray) -> Iterator[MovedFeature]:
    """Fisher's exact test of ``[2, K]`` counts of missing cells and of all cells."""
    changes = found[0] / found[1].clip(min=1) - usual[0] / usual[1].clip(min=1)
    for column in np.flatnonzero((np.abs(changes) >= _LEAST_CHANGE) & (found[1] > 0)).tolist():
        (gaps, cells), (all_gaps, all_cells) = found[:, column], (found + usual)[:, column]
        drawn = hypergeom(*(int(count) for count in (all_cells, all_gaps, cells)))
        if 2 * min(drawn.cdf(gaps), drawn.sf(gaps - 1)) < _SIGNIFICANCE / len(names):
            score = max(float(graded("one_column", abs(changes[column]))), KIND_FLAG)
            yield MovedFeature(
                column=column,
                name=names[column],
                score=round(score, 4),
                mean_change=round(-changes[column], 4),
            )
