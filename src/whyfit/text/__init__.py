"""The classical tools for text: tagging, topics, word vectors and n-gram models."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.text.duplicates.finding import dedupe
    from whyfit.text.ngrams.training import train_ngrams
    from whyfit.text.subwords.training import train_tokenizer
    from whyfit.text.tagging.redacting import redact
    from whyfit.text.tagging.training import train_tagger
    from whyfit.text.topics.training import train_topics
    from whyfit.text.vectors.files import load_vectors
    from whyfit.text.vectors.training import train_vectors

__all__ = [
    "dedupe",
    "load_vectors",
    "redact",
    "train_ngrams",
    "train_tagger",
    "train_tokenizer",
    "train_topics",
    "train_vectors",
]

_HOMES = {
    "dedupe": "duplicates.finding",
    "load_vectors": "vectors.files",
    "redact": "tagging.redacting",
    "train_ngrams": "ngrams.training",
    "train_tagger": "tagging.training",
    "train_tokenizer": "subwords.training",
    "train_topics": "topics.training",
    "train_vectors": "vectors.training",
}
__getattr__ = exports(__name__, {name: f"{__name__}.{home}" for name, home in _HOMES.items()})
