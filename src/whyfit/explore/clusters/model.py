"""A model of clusters: what `cluster` returns."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, TypeAlias

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.intervals import Estimate, plain_mean
from whyfit.core.modelfile import one_of
from whyfit.data.cells import Cells, Reading
from whyfit.data.splits import at_most
from whyfit.explore.clusters.measures import SILHOUETTE_ROWS, distances_of, silhouettes
from whyfit.explore.clusters.placing import Placing
from whyfit.explore.model import Explorer
from whyfit.learners.kmeans.model import Centres
from whyfit.learners.mixture.model import Mixture
from whyfit.learners.neighbors.model import Points

NOISE = -1


@dataclass(frozen=True)
class Exemplars:
    """A row is in the cluster of the nearest of these, if that is within `reach`."""

    points: Points
    labels: Ints
    reach: float | None = None

    def __post_init__(self) -> None:
        require(self.labels, np.int64, len(self.points.rows))
        if not NOISE <= self.labels.min() <= self.labels.max() < len(self.labels):
            raise ValueError("the clusters are not well formed")

    @property
    def n_columns(self) -> int:
        return int(self.points.rows.shape[1])


Rule: TypeAlias = Centres | Mixture | Exemplars


def size_of(rule: Rule) -> int:
    if isinstance(rule, Exemplars):
        return int(rule.labels.max()) + 1
    return len(rule.centres if isinstance(rule, Centres) else rule.weights)


def placed(rule: Rule, points: Floats) -> tuple[Ints, Floats]:
    """Each point's cluster, and its distance from that cluster's centre or nearest exemplar."""
    if isinstance(rule, Centres):
        labels, squares = rule.assign(points)
        return labels, np.sqrt(squares)
    if isinstance(rule, Mixture):
        labels = rule.chances(points).argmax(axis=1)
        return labels, np.sqrt(np.square(points - rule.means[labels]).sum(axis=1))
    distances, places = rule.points.nearest(points, 1)
    return np.where(distances <= (rule.reach or np.inf), rule.labels[places], NOISE)[:, 0], distances[:, 0]


def misfits_of(rule: Rule, points: Floats) -> Floats:
    return -rule.log_density(points) if isinstance(rule, Mixture) else placed(rule, points)[1]


@dataclass(frozen=True, repr=False, eq=False)
class ClusterModel(Explorer):
    """Clusters are numbered from 0, the largest first. With DBSCAN, -1 is noise."""

    job: ClassVar[str] = "clusters"
    misfit: ClassVar[str] = "far from every cluster"

    placing: Placing
    rule: Annotated[Rule, one_of({kind.__name__: kind.__module__ for kind in (Centres, Mixture, Exemplars)})]
    order: Ints  # the rule's own number for each cluster

    def fits_together(self) -> bool:
        require(self.order, np.int64, size_of(self.rule))
        is_whole = np.array_equal(np.sort(self.order), np.arange(self.k))
        return is_whole and self.placing.space.suits(self.encoder) and self.placing.width == self.rule.n_columns

    @property
    def k(self) -> int:
        """How many clusters there are."""
        return len(self.order)

    @property
    def groups(self) -> list[str]:
        has_noise = isinstance(self.rule, Exemplars) and self.rule.reach is not None
        return [f"cluster {number}" for number in range(self.k)] + ["no cluster"] * has_noise

    def answers(self, X: Floats) -> dict[str, Array]:
        points = self.placing.apply(X)
        labels, distances = placed(self.rule, points)
        columns: dict[str, Array] = {"prediction": renumbered(labels, self.order), "distance": distances}
        if isinstance(self.rule, Mixture):
            chances = self.rule.chances(points)
            columns |= {f"probability_{number}": chances[:, own] for number, own in enumerate(self.order)}
        return columns

    def judged(self, X: Floats) -> tuple[Floats, Ints]:
        points = self.placing.apply(X)
        return misfits_of(self.rule, points), noise_last(renumbered(placed(self.rule, points)[0], self.order), self.k)

    def measures(self, X: Floats, cells: Cells, seed: int, reading: Reading) -> dict[str, Estimate]:
        points = self.placing.apply(X[at_most(np.arange(len(X)), SILHOUETTE_ROWS, seed)])
        labels, distances = placed(self.rule, points)
        return {"silhouette": plain_mean(silhouettes(distances_of(points), labels)), "distance": plain_mean(distances)}


def noise_last(labels: Ints, k: int) -> Ints:
    return np.where(labels == NOISE, k, labels)


def renumbered(labels: Ints, order: Ints) -> Ints:
    return np.asarray(np.append(np.argsort(order), NOISE)[labels])
