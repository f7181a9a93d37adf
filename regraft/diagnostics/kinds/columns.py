"""How far the features' distributions are from those that any mix of the classes would give.

A column's range is cut into bands, and a value is described by how much of each band lies between
0 and it. The mean of that is the area under the column's distribution function there. So it sees a
change of centre, spread or shape, is deaf to rounding, is linear in the class mix, and leaves a
sparse matrix sparse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import chdtri

from regraft.diagnostics.beliefs import sampled_rows
from regraft.diagnostics.class_mix.guesses import distance
from regraft.diagnostics.kinds.grades import graded
from regraft.graphs.features import Features, column_moments

MOST_ROWS = 8192
# By the number of bands. A sparse source has many columns, and few values in each.
BAND_ENDS = {2: (-10, 0, 10), 8: (-10, -2, -1, -0.5, 0, 0.5, 1, 2, 10)}
_FEWEST_MEMBERS = 5  # the mean of fewer nodes would be mostly noise, and nearly their records
_PAIRED_ROWS = 200
_CHANCE = 1e-3
_FLAGGED_OVERALL = 0.05
_FLAGGED_ALONE = 0.2
_LEEWAY = 3  # estimated class shares understate a change by up to this factor
_SLIGHT_VARIANCE = 1e-4  # so that rounding does not move a constant column
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class ColumnChanges:
    overall: float
    each: np.ndarray  # [F] scores
    means: np.ndarray  # [F] changes, in scaled units
    mix: np.ndarray  # [C] the class shares that they are measured from


@dataclass(frozen=True, eq=False)
class Columns:
    """Of the source's scaled features, in B bands."""

    means: np.ndarray  # [C, B, F] float32
    variances: np.ndarray  # [F] float32, summed over the bands
    sizes: np.ndarray  # [C] nodes
    noise: np.ndarray  # [C] the expected squared error of each class's means
    freedom: float  # how many independent numbers a row is worth
    scale: float  # the sum over the columns of their squared mean absolute deviations

    @classmethod
    def learn(cls, x: Features, classes: np.ndarray, count: int) -> Self:
        rows = sampled_rows(len(classes), MOST_ROWS)
        x, classes = x[rows], classes[rows]
        sizes = np.bincount(classes, minlength=count).astype(np.float64)
        own = sizes >= _FEWEST_MEMBERS
        averaging = sparse.csr_array(
            (1 / sizes[classes], (classes, np.arange(len(rows)))), shape=(count, len(rows))
        )
        paired = sampled_rows(len(rows), _PAIRED_ROWS)
        means, variances = [], np.zeros(x.shape[1])
        lengths, products = np.zeros(len(rows)), np.zeros((len(paired), len(paired)))
        for band in _bands(x, 8 if isinstance(x, np.ndarray) else 2):
            mean, variance = column_moments(band)
            by_class = _dense(averaging @ band)
            means.append(np.where(own[:, None], by_class, mean))
            variances += variance
            lengths += (band * band).sum(axis=1)
            products += _dense(band[paired] @ band[paired].T)
        stacked = np.stack(means, axis=1)
        within = np.maximum(averaging @ lengths - np.square(stacked).sum(axis=(1, 2)), 0)
        noise = np.where(own, within / np.maximum(sizes - 1, 1), variances.sum() / len(rows))
        return cls(
            stacked.astype(np.float32),
            variances.astype(np.float32),
            sizes,
            noise,
            _freedom(products),
            float(np.square(_mean_absolute_deviations(x)).sum()),
        )

    @property
    def shares(self) -> np.ndarray:
        return self.sizes / self.sizes.sum()

    def compare(self, x: Features, believed: np.ndarray | None) -> ColumnChanges:
        x = x[sampled_rows(x.shape[0], MOST_ROWS)]
        nodes = x.shape[0]
        moments = np.array([column_moments(band) for band in _bands(x, self.means.shape[1])])
        means, variances = moments[:, 0], moments[:, 1].sum(axis=0)
        mix = self._nearest_mix(means)
        if believed is not None:
            mix = self._borne_out(mix, believed)
        changes = means - np.tensordot(mix, self.means, 1)
        squares = np.square(changes).sum(axis=0)
        total = max(float(self.variances.sum()), _TINY)
        of_source = mix**2 @ self.noise / total
        chance = max(variances.sum(), total) / nodes + of_source * total
        excess = squares.sum() - chance * chdtri(self.freedom, _CHANCE) / self.freedom
        overall = np.sqrt(max(excess, 0) / (self.scale + _SLIGHT_VARIANCE))
        spread = np.maximum(self.variances, variances) + _SLIGHT_VARIANCE
        errors = np.sqrt(spread * (1 / nodes + of_source) * chdtri(1, _CHANCE / len(spread)))
        each = np.maximum(np.sqrt(squares) - errors, 0) / np.sqrt(spread)
        return ColumnChanges(
            float(graded(overall, _FLAGGED_OVERALL)),
            graded(each, _FLAGGED_ALONE),
            changes.sum(axis=0),
            mix,
        )

    def _borne_out(self, mix: np.ndarray, believed: np.ndarray) -> np.ndarray:
        """Features that are all pushed towards one class look like more of it, in their means."""
        allowed, asked = _LEEWAY * distance(believed, self.shares), distance(mix, self.shares)
        return self.shares + (mix - self.shares) * (allowed / asked if asked > allowed else 1)

    def _nearest_mix(self, means: np.ndarray) -> np.ndarray:
        """Least squares, less what the noise in the classes' means adds to their distances."""
        present = np.flatnonzero(self.sizes)
        apart = (self.means[present] - means).reshape(len(present), -1)
        gram = apart @ apart.T - np.diag(self.noise[present])
        # A constant added to every entry changes nothing while the shares add up to 1.
        values, vectors = np.linalg.eigh(gram / max(np.abs(gram).max(), _TINY) + 1)
        root = np.sqrt(np.maximum(values, 1e-9))[:, None] * vectors.T
        weights, _ = nnls(np.vstack([root, np.ones(len(present))]), np.eye(len(present) + 1)[-1])
        mix = np.zeros(len(self.sizes))
        mix[present] = weights / weights.sum()
        return mix


def _bands(x: Features, count: int) -> Iterator[Features]:
    for low, high in pairwise(BAND_ENDS[count]):
        start = np.float32(np.clip(0, low, high))
        if isinstance(x, np.ndarray):
            yield x.clip(low, high) - start
        else:
            yield sparse.csr_array((x.data.clip(low, high) - start, x.indices, x.indptr), x.shape)


def _freedom(products: np.ndarray) -> float:
    """tr(Σ)² / tr(Σ²) for the covariance Σ of some rows, from the products of their pairs."""
    products = products - products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    across = products[~np.eye(len(products), dtype=bool)]
    return max(float(products.diagonal().mean() ** 2 / max(across.var(), _TINY)), 1)


def _mean_absolute_deviations(x: Features) -> np.ndarray:
    means = column_moments(x)[0]
    if isinstance(x, np.ndarray):
        return np.abs(x - means.astype(np.float32)).mean(axis=0)
    beyond_zeros = np.abs(x.data - means[x.indices]) - np.abs(means[x.indices])
    return np.abs(means) + np.bincount(x.indices, beyond_zeros, x.shape[1]) / x.shape[0]


def _dense(x: Features) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()
