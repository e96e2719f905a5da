"""Directions from co-moments. Each is a row; those past the data's rank are zeros."""

import numpy as np

from hotcol_engine.states.comoments import Scatter
from hotcol_kernels.jit import Array

_ROUNDING = 1e-12  # a smaller share of the largest eigenvalue of the correlations is no direction
_MANY_COLUMNS = 200
_WELL_APART = 1e-6  # a variance above this share of the largest has its digits without rescaling


def signs_of(directions: Array) -> Array:
    """What makes each one's largest weight positive; of nearly equal weights, the first."""
    sizes = np.abs(directions)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-7)).argmax(axis=1)
    return np.where(directions[np.arange(len(directions)), largest] < 0, -1.0, 1.0)


def signed(directions: Array) -> Array:
    return directions * signs_of(directions)[:, None]


def first(found: Array, n_components: int) -> Array:
    """The first rows, and zeros for those that are lacking."""
    out = np.zeros((n_components, *found.shape[1:]))
    out[: len(found)] = found[:n_components]
    return out


def deviations_of(covariance: Array) -> Array:
    """1 for a constant column."""
    variances = covariance.diagonal()
    return np.sqrt(np.where(variances > 0, variances, 1))


def _roots(covariance: Array) -> tuple[Array, Array]:
    """A factor F with F'F the covariance, and weights that whiten. Units do not sway the rank."""
    scale = deviations_of(covariance)
    values, vectors = np.linalg.eigh(covariance / scale / scale[:, None])
    kept = values > max(values[-1], 0) * _ROUNDING
    lengths, vectors = np.sqrt(values[kept])[:, None], vectors.T[kept] * (covariance.diagonal() > 0)
    return vectors * lengths * scale, vectors / lengths / scale


def principal(covariance: Array, n_wanted: int = 0) -> tuple[Array, Array]:
    """The directions that have any variance, or at least the first of them, and the variances."""
    if n_wanted and (d := len(covariance)) >= max(_MANY_COLUMNS, 8 * n_wanted):
        from scipy.linalg import eigh

        values, vectors = eigh(covariance, subset_by_index=(d - n_wanted, d - 1))
        if values[0] > values[-1] * _WELL_APART:
            return signed(vectors.T[::-1]), values[::-1]
    _, lengths, directions = np.linalg.svd(_roots(covariance)[0], full_matrices=False)
    return signed(directions), lengths**2


def discriminants(scatter: Scatter) -> tuple[Array, Array, Array]:
    """The mean, the directions, and each one's share of the variance between the classes."""
    seen, n_rows = scatter.counts > 0, scatter.counts.sum()
    shares, means = scatter.counts[seen] / n_rows, scatter.means[seen]
    mean = means[0] + shares @ (means - means[0])
    whitening = _roots(scatter.products / n_rows)[1]
    between = np.sqrt(shares)[:, None] * (means - mean) @ whitening.T
    _, lengths, turns = np.linalg.svd(between, full_matrices=False)
    real = lengths**2 > lengths.max(initial=0) ** 2 * _ROUNDING
    return mean, signed(turns[real] @ whitening), lengths[real] ** 2 / ((lengths**2).sum() or 1)


def least_squares(covariance: Array, n_features: int, n_components: int) -> Array:
    """Partial least squares: NIPALS, with the covariances deflated in place of the rows."""
    own, cross = (
        covariance[:n_features, :n_features].copy(),
        covariance[:n_features, n_features:].copy(),
    )
    least, found = np.linalg.norm(cross) * _ROUNDING, []
    back = np.eye(n_features)  # from weights on the deflated features to those on the given ones
    for _ in range(n_components):
        turns, lengths, _ = np.linalg.svd(cross, full_matrices=False)
        weights = signed(turns[:, :1].T)[0]
        variance = weights @ own @ weights
        if lengths[0] <= least or variance <= 0:
            break
        loadings = own @ weights / variance
        found.append(back @ weights)
        back -= np.outer(found[-1], loadings)
        cross -= np.outer(loadings, weights @ cross)
        own -= variance * np.outer(loadings, loadings)
    return np.reshape(found, (-1, n_features))


def canonical(covariance: Array, n_features: int) -> tuple[Array, Array, Array]:
    """The features' directions, the targets', and their correlations.

    Each direction has length 1 beyond the span of those before it, as after NIPALS.
    """
    left, right = (
        _roots(covariance[:n_features, :n_features])[1],
        _roots(covariance[n_features:, n_features:])[1],
    )
    cross = left @ covariance[:n_features, n_features:] @ right.T
    turns, correlations, others = np.linalg.svd(cross, full_matrices=False)
    sides = turns.T @ left, others @ right
    own, theirs = (side / np.abs(np.linalg.qr(side.T).R.diagonal())[:, None] for side in sides)
    signs = signs_of(own)[:, None]
    return own * signs, theirs * signs, np.minimum(correlations, 1)
