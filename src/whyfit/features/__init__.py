"""Fitted preparation: from typed columns and texts to the arrays that learners take."""

from whyfit.core.lazy import exports

_HOMES = {
    "CountVectorizer": "vectorisers",
    "Pipeline": "pipeline",
    "TfidfVectorizer": "vectorisers",
    "cosine_similarity": "similarity",
    "jaccard_similarity": "similarity",
}
__getattr__ = exports(__name__, {name: f"{__name__}.{home}" for name, home in _HOMES.items()})
