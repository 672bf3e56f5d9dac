"""Subword tokenizers, by the `tokenizers` library."""

from whyfit.core.lazy import exports

__getattr__ = exports(__name__, {"train_tokenizer": f"{__name__}.training"})
