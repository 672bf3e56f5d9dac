"""Subword tokenizers. The pieces are learned here; the `tokenizers` library applies them."""

from whyfit.core.lazy import exports

__getattr__ = exports(__name__, {"train_tokenizer": f"{__name__}.training"})
