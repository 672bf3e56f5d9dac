"""Fitted preparation: from typed columns and texts to the arrays that learners take."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.features.pipeline import Pipeline
    from whyfit.features.similarity import cosine_similarity, jaccard_similarity
    from whyfit.features.vectorisers import CountVectorizer, TfidfVectorizer

__all__ = ["CountVectorizer", "Pipeline", "TfidfVectorizer", "cosine_similarity", "jaccard_similarity"]

_HOMES = {
    "CountVectorizer": "vectorisers",
    "Pipeline": "pipeline",
    "TfidfVectorizer": "vectorisers",
    "cosine_similarity": "similarity",
    "jaccard_similarity": "similarity",
}
__getattr__ = exports(__name__, {name: f"{__name__}.{home}" for name, home in _HOMES.items()})
