"""How good ranked lists are, one figure for each list."""

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask

TITLES = {"ndcg": "NDCG", "precision": "precision", "recall": "recall", "map": "MAP", "mrr": "MRR"}


def list_metrics(is_hit: Mask, n_relevant: Ints) -> dict[str, Floats]:
    """`is_hit` is `(n_lists, k)`, best first. Each list has at least one relevant item, in it or not.

    NDCG and MAP are over the best that k places allow, so that a perfect list gets 1.

    >>> {name: round(own.item(), 2) for name, own in list_metrics(np.array([[False, True]]), np.array([1])).items()}
    {'ndcg': 0.63, 'precision': 0.5, 'recall': 1.0, 'map': 0.5, 'mrr': 0.5}
    """
    ranks = np.arange(1.0, is_hit.shape[1] + 1)
    discounts, n_hits, n_possible = 1 / np.log2(ranks + 1), is_hit.sum(axis=1), np.minimum(n_relevant, len(ranks))
    return {
        "ndcg": (is_hit * discounts).sum(axis=1) / discounts.cumsum()[n_possible - 1],
        "precision": n_hits / len(ranks),
        "recall": n_hits / n_relevant,
        "map": (is_hit * is_hit.cumsum(axis=1) / ranks).sum(axis=1) / n_possible,
        "mrr": (is_hit / ranks).max(axis=1),
    }
