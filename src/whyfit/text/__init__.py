"""The classical tools for text: tagging, topics, word vectors and n-gram models."""

from whyfit.core.lazy import exports

_HOMES = {
    "dedupe": "duplicates.finding",
    "load_vectors": "vectors.files",
    "redact": "tagging.redacting",
    "train_ngrams": "ngrams.training",
    "train_tagger": "tagging.training",
    "train_tokenizer": "subwords",
    "train_topics": "topics.training",
    "train_vectors": "vectors.training",
}
__getattr__ = exports(__name__, {name: f"{__name__}.{home}" for name, home in _HOMES.items()})
