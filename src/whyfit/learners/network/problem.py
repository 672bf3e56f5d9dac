"""The rows that a network learns from, and its cost on them."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.core.blocks import by_parts, cells_per_row
from whyfit.core.losses import Loss, Softmax
from whyfit.core.products import Rows
from whyfit.learners.network.network import Network
from whyfit.learners.network.perceptron import from_outputs, outputs_of
from whyfit.learners.network.steps import Chunk, batch_gradient


@dataclass(frozen=True)
class Problem:
    """Checked and scaled data. Every row in `training` and `validation` has some weight."""

    X: Matrix  # in the network's precision
    y: Floats  # (n_rows, n_targets)
    weight: Floats  # with a mean of 1 on the training rows
    training: Ints
    validation: Ints | None
    loss: Loss
    smoothing: float
    l2_strength: float  # beside those weights

    @property
    def n_scores(self) -> int:
        """Outputs for each target."""
        return self.loss.n_classes if isinstance(self.loss, Softmax) else 1

    @property
    def row_cells(self) -> int:
        """The size of one row of a chunk."""
        return cells_per_row(self.X) + 4 * self.n_scores * int(self.y.shape[1])

    def chunk(self, rows: Ints) -> Chunk:
        y = self.y.take(rows, axis=0).ravel()
        inputs, buffers = Rows.of(self._take(rows), self.X.dtype), np.empty((3, self.n_scores, len(y)))
        return Chunk(inputs, y, self.weight.take(rows), self.loss.form, self.smoothing, *buffers)

    def total_loss(self, chunk: Chunk) -> float:
        """The weighted sum over a chunk that has been through the network, against the smoothed labels."""
        y, raw = chunk.y, chunk.raw
        with np.errstate(all="ignore"):
            losses = self.loss.per_row(y, raw)
            if self.smoothing and len(raw) == 1:
                losses += self.smoothing * (y - 0.5) * raw[0]
            elif self.smoothing:
                losses += self.smoothing * (raw[y.astype(np.intp), np.arange(len(y))] - raw.mean(axis=0))
            return float(np.einsum("i,ij->", chunk.weight, losses.reshape(len(chunk.weight), -1)))

    def penalty(self, network: Network) -> float:
        weights = network.parameters[: network.architecture.n_weights]
        return self.l2_strength / 2 * float(np.einsum("i,i->", weights, weights))

    def cost_and_gradient(self, network: Network, rows: Ints, dropout: float = 0.0) -> tuple[float, Floats]:
        """Of `rows` as one batch, which is taken a block at a time."""
        architecture = network.architecture

        def of_part(blocks: list[slice]) -> tuple[float, Floats]:
            twin = Network(architecture, network.parameters, network.dtype)
            loss, gradient = 0.0, np.zeros(architecture.n_parameters)
            for block in blocks:
                chunk, n_rows = self.chunk(rows[block]), block.stop - block.start
                batch_gradient(twin.layers(n_rows), chunk, 0, n_rows, dropout, 0)
                loss += self.total_loss(chunk)
                with np.errstate(all="ignore"):
                    gradient += n_rows * twin.gradient
            return loss, gradient

        parts = by_parts(of_part, len(rows), self.row_cells + sum(architecture.widths), architecture.n_parameters)
        cost, gradient = self.penalty(network), np.zeros(architecture.n_parameters)
        with np.errstate(all="ignore"):
            gradient[: architecture.n_weights] = self.l2_strength * network.parameters[: architecture.n_weights]
            for loss, part in parts:
                cost, gradient = cost + loss, gradient + part
        return cost / len(rows), gradient / len(rows)

    def loss_and_score(self, network: Network, rows: Ints) -> tuple[float, float]:
        """The mean loss against the labels as given; and the share of rows that are all right, or the mean R²."""
        outputs = outputs_of(network.architecture, network.parameters, self._take(rows))
        y, share = self.y[rows], self.weight[rows] / self.weight[rows].sum()
        with np.errstate(all="ignore"):
            losses = self.loss.per_row(y.ravel(), np.ascontiguousarray(outputs.reshape(y.size, -1).T))
            return float(share @ losses.reshape(y.shape).sum(axis=1)), self._score(y, outputs, share)

    def plausible_cost(self) -> float:
        """A rough bound for an untrained network, whose outputs are at most about as large as its inputs."""
        values = self.X if isinstance(self.X, np.ndarray) else self.X.data
        with np.errstate(all="ignore"):
            at_zero = self.loss.per_row(self.y.ravel(), np.zeros((1, self.y.size))) if self.n_scores == 1 else 0.0
            inputs = float(np.einsum("i,i->", values.ravel(), values.ravel())) / self.X.shape[1]
            return 1 + float(np.sum(at_zero) + inputs) / len(self.y)

    def _score(self, y: Floats, outputs: Floats, share: Floats) -> float:
        if self.loss.link == "softmax":
            return float(share @ (outputs.argmax(axis=1) == y[:, 0]))
        if self.loss.link == "logit":
            return float(share @ ((outputs > 0) == y).all(axis=1))
        errors = share @ (from_outputs(self.loss.link, outputs).reshape(y.shape) - y) ** 2
        variances = share @ (y - share @ y) ** 2
        return float(np.mean(1 - errors / np.where(variances > 0, variances, 1.0)))

    def _take(self, rows: Ints) -> Matrix:
        return self.X.take(rows, axis=0) if isinstance(self.X, np.ndarray) else self.X[rows]
