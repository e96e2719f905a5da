"""Extractions that a library fits on a sample, and that need only their arrays afterwards."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hotcol.extras import require
from hotcol.options import check_choice, check_integer, is_finite, refuse
from hotcol.steps.extraction.base import Compression, Extraction, mixing
from hotcol.steps.numeric import Sampled
from hotcol_engine.block import Piece
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.extraction import applying, solving
from hotcol_engine.extraction.applying import Mapping
from hotcol_engine.extraction.solving import first
from hotcol_engine.graph import Learned, Node
from hotcol_engine.states.comoments import Scatter
from hotcol_engine.states.pool import States
from hotcol_engine.states.sample import MatrixSample
from hotcol_kernels.jit import Array

Shapes = list[tuple[Array, tuple[int, ...]]]


@dataclass(eq=False, repr=False)
class Iterative(Extraction, Sampled):
    def _check(self) -> None:
        Extraction._check(self)
        Sampled._check(self)

    def needs(self, node: Node, states: States) -> tuple[MatrixSample]:
        self._library()  # before a long pass
        options = self.sample_size, self.seed, self._who, self.positive
        return (states.get(MatrixSample, tuple(node.inputs), *options),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        if (sizes := np.abs(lines := filled[0].lines()).max(axis=1)).max() > 1e100:
            name = show(node.inputs[int(sizes.argmax())].name)
            raise HotcolError(f"Column {name} is too large for {self._who}. Use a Scaler first.")
        return self._fitted_on(lines, states.run.crew.threads)

    def _require_rows(self, found: int, needed: int, what: str = "rows") -> None:
        if found < needed:
            raise HotcolError(
                f"With these options {self._who} needs {needed} {what}, but its sample has "
                f"n_samples = {found}."
            )

    @property
    def _state(self) -> int:
        return self.seed % 2**32

    @abstractmethod
    def _library(self) -> Any: ...

    @abstractmethod
    def _fitted_on(self, lines: Array, threads: int) -> Learned:
        """`lines` is (columns x rows)."""


@dataclass(eq=False, repr=False)
class ICA(Iterative, Compression):
    """Independent components, by FastICA: sources of variance 1 whose mix the columns are.

    They come in the order of the variance that they explain.
    """

    _: KW_ONLY
    sample_size: int | None = 100_000
    max_iter: int = 200
    name: str = "ica"

    @property
    def components_(self) -> Array:
        return self._array("weights")

    @property
    def mixing_(self) -> Array:
        """(columns x components)"""
        return self._array("mixing").T

    def _check(self) -> None:
        super()._check()
        self.max_iter = check_integer(self, "max_iter", 1, 10**6)

    def _library(self) -> Any:
        return require("sklearn.decomposition", "sklearn", "Fitting ICA")

    def _fitted_on(self, lines: Array, threads: int) -> Learned:
        scatter, width = Scatter.of(Piece.of(lines)), self.n_components
        found = solving.principal(scatter.covariance, width)
        directions, variances = (own[:width] for own in found)
        lengths, turn = np.sqrt(variances)[:, None], np.eye(len(variances))
        if len(turn) > 1:
            white = applying.Linear(directions / lengths, scatter.means[0])(lines)
            options = {"whiten": False, "max_iter": self.max_iter, "random_state": self._state}
            turn = self._library().FastICA(**options).fit(white.T).components_
        turn = turn[np.argsort(-((turn * lengths.T) ** 2).sum(axis=1), kind="stable")]
        turn *= solving.signs_of(turn @ (directions * lengths))[:, None]
        return {
            "mean": scatter.means[0],
            "weights": first(turn @ (directions / lengths), width),
            "mixing": first(turn @ (directions * lengths), width),
        }

    def _shapes(self, learned: Learned, d: int, k: int) -> Shapes:
        return [*super()._shapes(learned, d, k), (learned["mixing"], (k, d))]

    def _inverse(self, learned: Learned) -> Mapping:
        return mixing(learned["mixing"], learned["mean"])


@dataclass(eq=False, repr=False)
class NMF(Iterative, Compression):
    """Non-negative factors: how much of each part adds up to a row. No input may be below 0."""

    positive = True

    _: KW_ONLY
    sample_size: int | None = 50_000
    max_iter: int = 500
    name: str = "nmf"

    @property
    def components_(self) -> Array:
        """(components x columns), each of length 1, the most used first."""
        return self._array("components")

    def _check(self) -> None:
        super()._check()
        self.max_iter = check_integer(self, "max_iter", 1, 10**6)

    def _library(self) -> Any:
        return require("sklearn.decomposition", "sklearn", "Fitting NMF")

    def _fitted_on(self, lines: Array, threads: int) -> Learned:
        if not lines.any():
            return {"components": np.zeros((self.n_components, len(lines)))}
        model = self._library().NMF(
            self.n_components, max_iter=self.max_iter, random_state=self._state
        )
        amounts = model.fit_transform(lines.T / lines.mean())
        lengths = np.linalg.norm(model.components_, axis=1)
        units = model.components_ / np.where(lengths, lengths, 1)[:, None]
        return {"components": units[np.argsort(-amounts.sum(axis=0) * lengths, kind="stable")]}

    def _shapes(self, learned: Learned, d: int, k: int) -> Shapes:
        return [(learned["components"], (k, d))]

    def _mapping(self, learned: Learned) -> Mapping:
        return applying.parts_of(learned["components"])

    def _inverse(self, learned: Learned) -> Mapping:
        return applying.Linear(learned["components"].T)


@dataclass(eq=False, repr=False)
class Autoencoder(Iterative, Compression):
    """The narrow middle layer of a network that learns to give back its standardised input.

    `hidden` is the width of the layer on each side of it. Training ends after `max_iter` rounds, or
    when a tenth of the sample, held out, stops improving.
    """

    _: KW_ONLY
    sample_size: int | None = 50_000
    hidden: int = 64
    max_iter: int = 500
    name: str = "code"

    @property
    def reconstruction_error_(self) -> float:
        """The mean squared error of the standardised columns, on the sample."""
        return float(self._array("error"))

    def _check(self) -> None:
        super()._check()
        self.hidden = check_integer(self, "hidden", 1, 4096)
        self.max_iter = check_integer(self, "max_iter", 1, 10**6)

    def _library(self) -> Any:
        return require("sklearn.neural_network", "sklearn", "Fitting an Autoencoder")

    def _fitted_on(self, lines: Array, threads: int) -> Learned:
        self._require_rows(lines.shape[1], 20)
        scatter = Scatter.of(Piece.of(lines))
        mean, scale = scatter.means[0], solving.deviations_of(scatter.covariance)
        given = (lines.T - mean) / scale
        model = self._library().MLPRegressor(
            hidden_layer_sizes=(self.hidden, self.n_components, self.hidden),
            activation="tanh",
            batch_size=int(np.clip(len(given) // 50, 8, 256)),
            learning_rate_init=0.003,
            early_stopping=True,
            max_iter=self.max_iter,
            random_state=self._state,
        )
        model.fit(given, given.squeeze())
        error = float(np.mean((model.predict(given) - given.squeeze()) ** 2))
        layers = [
            [own.T, biases] for own, biases in zip(model.coefs_, model.intercepts_, strict=True)
        ]
        return {"mean": mean, "scale": scale, "layers": layers, "error": error}

    def _shapes(self, learned: Learned, d: int, k: int) -> Shapes:
        shapes: Shapes = [(learned["mean"], (d,)), (learned["scale"], (d,))]
        sizes = pairwise([d, self.hidden, k, self.hidden, d])
        for (weights, biases), (before, after) in zip(learned["layers"], sizes, strict=True):
            shapes += [(weights, (after, before)), (biases, (after,))]
        return shapes

    def _mapping(self, learned: Learned) -> Mapping:
        encoder = applying.network(learned["layers"][:2], last_is_linear=False)
        return lambda lines: encoder((lines - learned["mean"][:, None]) / learned["scale"][:, None])

    def _inverse(self, learned: Learned) -> Mapping:
        decoder = applying.network(learned["layers"][2:], last_is_linear=True)
        return lambda lines: decoder(lines) * learned["scale"][:, None] + learned["mean"][:, None]


@dataclass(eq=False, repr=False)
class Manifold(Iterative):
    """Keeps the distinct rows of its sample, and places any row among the nearest of those."""

    @property
    def embedding_(self) -> Array:
        """(distinct sampled rows x components)"""
        return self._array("embedding")

    def _fitted_on(self, lines: Array, threads: int) -> Learned:
        points = np.unique(lines.T + 0.0, axis=0)
        self._require_rows(len(points), self._least_rows, "distinct rows")
        centred = points - points.mean(axis=0)
        embedding = np.array(self._embedded(centred / np.abs(centred).max(), threads), float)
        return {"points": points, "embedding": np.ascontiguousarray(solving.signed(embedding.T).T)}

    def _shapes(self, learned: Learned, d: int, k: int) -> Shapes:
        n_points = max(len(learned["points"]), 1)
        return [(learned["points"], (n_points, d)), (learned["embedding"], (n_points, k))]

    def _mapping(self, learned: Learned) -> Mapping:
        return applying.between_neighbours(learned["points"], learned["embedding"])

    @property
    @abstractmethod
    def _least_rows(self) -> int: ...

    @abstractmethod
    def _embedded(self, points: Array, threads: int) -> Array: ...


@dataclass(eq=False, repr=False)
class LLE(Manifold):
    """Locally linear embedding: unrolls a curved surface. The fit keeps its sample's rows.

    `method` is "modified", which is the steadier, or "standard". Outputs have a variance of 1.
    """

    _: KW_ONLY
    sample_size: int | None = 5_000
    n_neighbors: int = 12
    method: str = "modified"
    name: str = "lle"

    def _check(self) -> None:
        super()._check()
        self.n_neighbors = check_integer(self, "n_neighbors", self.n_components + 1, 1000)
        check_choice(self, "method", ("modified", "standard"))

    def _library(self) -> Any:
        return require("sklearn.manifold", "sklearn", "Fitting LLE")

    @property
    def _least_rows(self) -> int:
        return self.n_neighbors + 2

    def _embedded(self, points: Array, threads: int) -> Array:
        options = {key: getattr(self, key) for key in ("n_neighbors", "n_components", "method")}
        try:
            found, _ = self._library().locally_linear_embedding(
                points, **options, random_state=self._state, n_jobs=threads
            )
        except (RuntimeError, ValueError) as error:
            raise HotcolError(
                "LLE found no single surface: the rows may fall into separate groups. Raise "
                "n_neighbors, or use TSNE."
            ) from error
        return found * np.sqrt(len(points))


@dataclass(eq=False, repr=False)
class TSNE(Manifold):
    """t-SNE, by openTSNE: keeps near rows near, in up to three columns. The fit keeps its sample's
    rows. `perplexity` is about how many neighbours count; few rows lower it to a third of them.
    """

    _: KW_ONLY
    sample_size: int | None = 10_000
    perplexity: float = 30.0
    name: str = "tsne"

    def _check(self) -> None:
        super()._check()
        check_integer(self, "n_components", 1, 3)
        if not is_finite(self.perplexity) or not 1 <= self.perplexity <= 1000:
            raise refuse(self, "perplexity", "a number from 1 to 1,000")
        self.perplexity = float(self.perplexity)

    def _library(self) -> Any:
        return require("openTSNE", "tsne", "Fitting TSNE")

    @property
    def _least_rows(self) -> int:
        return 5

    def _embedded(self, points: Array, threads: int) -> Array:
        model = self._library().TSNE(
            self.n_components,
            perplexity=min(self.perplexity, (len(points) - 1) / 3 - 1e-9),
            neighbors="exact",
            negative_gradient_method="fft"
            if len(points) > 20_000 and self.n_components < 3
            else "bh",
            n_jobs=threads,
            random_state=self._state,
        )
        return np.asarray(model.fit(points))
