"""Subword tokenizers, by the `tokenizers` library."""
