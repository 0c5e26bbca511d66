"""Fitting each feature's own effect, with the shrinkage that the rows support.

A feature's effects have a normal prior, made of a few kinds of pattern: a trend, steps, bends and so on. Each kind has
its own variance, which is updated between Newton steps to raise the marginal likelihood (MacKay's rule). A pattern that
the rows do not support gets a variance near zero, and so drops out. This takes the place of cross-validation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from liftkit.engine.arrays import Array, Floats, Ints, offsets_of
from liftkit.engine.parallel import chunk_slices, in_parallel, run_all
from liftkit.models.gam import kernels
from liftkit.models.gam.basis import Basis

_CHUNK_ROWS = 2**13
_BLOCK_SLOTS = 450  # the cost of a step grows with the cube of this
_FIRST_VARIANCES = {"trend": 0.05, "levels": 0.05, "nulls": 0.5}
_OTHER_FIRST_VARIANCE, _LEAST_VARIANCE, _GREATEST_VARIANCE = 0.01, 1e-6, 25.0
_PULL = 1.0  # in degrees of freedom: how hard each variance is drawn toward the others of its kind
_JITTER = 1e-7  # it makes a prior's covariance invertible
_INTERCEPT_VARIANCE = 100.0
_UPDATES = 2  # of the variances, for each Newton step


@dataclass(frozen=True)
class Design:
    """Some terms' positions, by term and row, and where each term's coefficients start. See `kernels`."""

    positions: Array
    offsets: Ints

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    @property
    def chunks(self) -> list[slice]:
        return chunk_slices(self.positions.shape[1], max(_CHUNK_ROWS, 4 * self.size))

    def times(self, coefficients: Floats) -> Floats:
        result, padded = np.zeros(self.positions.shape[1]), np.append(coefficients, 0)
        run_all(
            lambda rows: kernels.add_effects(self.positions, self.offsets, rows.start, padded, result[rows]),
            self.chunks,
        )
        return result

    def totals(self, values: Floats) -> Floats:
        def of_chunk(rows: slice) -> Floats:
            kernels.add_totals(
                self.positions, self.offsets, rows.start, values[rows], totals := np.zeros(self.size + 1)
            )
            return totals[:-1]

        return sum(in_parallel(of_chunk, self.chunks), np.zeros(self.size))

    def information(self, curvatures: Floats) -> Floats:
        def of_chunk(rows: slice) -> Floats:
            lower = np.zeros((self.size, self.size))
            kernels.add_information(self.positions, self.offsets, rows.start, curvatures[rows], lower)
            return lower

        lower = sum(in_parallel(of_chunk, self.chunks), np.zeros((self.size, self.size)))
        return np.asarray(lower + np.tril(lower, -1).T)


class Block(Protocol):
    """Coefficients that are solved together, while the other blocks are held still."""

    design: Design
    coefficients: Floats

    def prior_gradient(self, coefficients: Floats) -> Floats:
        """The prior's precision times the coefficients."""

    def measure(self, curvatures: Floats) -> None:
        """Take the information from these rows' curvatures."""

    def learn_variances(self, gradient: Floats) -> None: ...

    def covariance_times(self, vector: Floats) -> Floats:
        """The posterior covariance times a vector. For a gradient, that is the Newton step."""

    def errors(self, span: slice, shares: Floats) -> Floats:
        """The posterior deviation of these coefficients, about their mean over the rows."""

    def constrain(self, coefficients: Floats) -> Floats:
        """The nearest coefficients that keep every monotone curve to its direction."""


class DenseBlock:
    """An intercept, and then the curves and the small categories, with their full Hessian."""

    def __init__(self, bases: list[Basis], positions: list[Array], rows: int, directions: Mapping[str, int]) -> None:
        offsets = offsets_of(np.array([1, *(len(each.shares) for each in bases)]))
        self.design = Design(np.array([np.zeros(rows, np.float32), *positions]), offsets)
        self.coefficients = np.zeros(self.design.size)
        self.bases, self.spans = bases, [slice(*each) for each in pairwise(offsets[1:])]
        self._kinds = np.array([kind for each in bases for kind in each.priors], str)
        self._scales = np.array([_FIRST_VARIANCES.get(kind, _OTHER_FIRST_VARIANCE) for kind in self._kinds])
        self._priors = [np.array(list(each.priors.values())) for each in bases]
        self._own_scales = offsets_of(np.array(list(map(len, self._priors)), int))
        self._set_precision()
        identity = np.eye(self.design.size)
        rises = [
            directions[basis.source.name] * np.diff(identity[span][:-1], axis=0)
            for basis, span in zip(bases, self.spans, strict=True)
            if basis.source.name in directions
        ]
        self._rises = np.vstack([identity[:0], *rises])  # none of these may be negative

    def _set_precision(self) -> None:
        self._precision = np.eye(self.design.size) / _INTERCEPT_VARIANCE
        for place, (priors, span) in enumerate(zip(self._priors, self.spans, strict=True)):
            scales = self._scales[self._own_scales[place] : self._own_scales[place + 1]]
            covariance = (scales @ priors.reshape(len(scales), -1)).reshape(priors.shape[1:])
            self._precision[span, span] = np.linalg.inv(covariance + _JITTER * np.eye(len(covariance)))
        self._covariance: Floats | None = None

    @property
    def covariance(self) -> Floats:
        if self._covariance is None:
            self._covariance = np.asarray(np.linalg.inv(self.information + self._precision), np.float64)
        return self._covariance

    def prior_gradient(self, coefficients: Floats) -> Floats:
        return self._precision @ coefficients

    def measure(self, curvatures: Floats) -> None:
        self.information, self._covariance = self.design.information(curvatures), None

    def learn_variances(self, gradient: Floats) -> None:
        target = gradient + self.information @ self.coefficients
        for _ in range(_UPDATES if self.bases else 0):
            pulls = self._precision @ (self.covariance @ target)
            squares, freedom = [], []
            for priors, span in zip(self._priors, self.spans, strict=True):
                precision = self._precision[span, span]
                learned = precision - precision @ self.covariance[span, span] @ precision
                squares.append(priors @ pulls[span] @ pulls[span])
                freedom.append(priors.reshape(len(priors), -1) @ learned.ravel())
            fits, degrees = (
                self._scales * np.concatenate(squares),
                np.maximum(self._scales * np.concatenate(freedom), 0),
            )
            usual = np.empty(len(self._scales))
            for own in (self._kinds == kind for kind in set(self._kinds)):
                # The pull holds a kind's variances together, so their common level must follow the rows by itself.
                together = (fits[own].sum() + 1e-9) / (degrees[own].sum() + 1e-9)
                usual[own] = np.exp(np.log(self._scales[own]).mean()) * together
            total = self._scales * fits + _PULL * usual
            self._scales = np.clip(total / (degrees + _PULL), _LEAST_VARIANCE, _GREATEST_VARIANCE)
            self._set_precision()

    def covariance_times(self, vector: Floats) -> Floats:
        return self.covariance @ vector

    def errors(self, span: slice, shares: Floats) -> Floats:
        own = self.covariance[span, span]
        return np.asarray(np.sqrt(np.maximum(np.diag(own) - 2 * own @ shares + shares @ own @ shares, 0)))

    def constrain(self, coefficients: Floats) -> Floats:
        """Nearest by the posterior's own measure. Its dual is a least-squares problem with no negative weights."""
        if (self._rises @ coefficients >= 0).all():
            return coefficients
        from scipy.optimize import nnls

        moves = self.covariance @ self._rises.T
        root = np.linalg.cholesky(self._rises @ moves + 1e-12 * np.eye(len(self._rises)))
        weights = nnls(root.T, -np.linalg.solve(root, self._rises @ coefficients), maxiter=50 * len(root))[0]
        return np.asarray(coefficients + moves @ weights)


class DiagonalBlock:
    """The levels of one large category, or the cells of one table. No row is in two, so the Hessian is diagonal."""

    def __init__(self, positions: Array, coefficients: Floats, variance: float) -> None:
        self.design = Design(positions[None], np.array([0, len(coefficients)]))
        self.coefficients, self.variance = coefficients, variance

    def prior_gradient(self, coefficients: Floats) -> Floats:
        return coefficients / self.variance

    def measure(self, curvatures: Floats) -> None:
        self.information = self.design.totals(curvatures)

    def learn_variances(self, gradient: Floats) -> None:
        target = gradient + self.information * self.coefficients
        for _ in range(10 * _UPDATES):
            squares, freedom = (self.covariance_times(target) ** 2).sum(), self.covariance_times(self.information).sum()
            self.variance = float(np.clip(squares / max(freedom, 1e-12), _LEAST_VARIANCE, _GREATEST_VARIANCE))

    def covariance_times(self, vector: Floats) -> Floats:
        return vector / (self.information + 1 / self.variance)

    def errors(self, span: slice, shares: Floats) -> Floats:
        return np.sqrt(self.covariance_times(np.ones(len(shares))))

    def constrain(self, coefficients: Floats) -> Floats:
        return coefficients


def pack_blocks(bases: list[Basis]) -> list[list[Basis]]:
    """The features of each dense block. There is at least one block, for the intercept."""
    blocks: list[list[Basis]] = [[]]
    for basis in (each for each in bases if each.priors):
        if sum(len(each.shares) for each in (*blocks[-1], basis)) > _BLOCK_SLOTS:
            blocks.append([])
        blocks[-1].append(basis)
    return blocks
