"""tokenizer.json, and the same cutting of text into words for training."""

import json
from typing import Any

import polars as pl

from whyfit.core.errors import InputError

SPECIAL = ("[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]")
CONTINUING = "##"  # WordPiece marks the pieces within a word...
SPACE = "▁"  # ...and the others keep the space before it

_WORD = rf"{SPACE}?(?:[\p{{L}}\p{{M}}]{{1,40}}|\p{{N}}{{1,40}}|[^\s{SPACE}])"


def words_of(texts: pl.Series, method: str, lower: bool) -> pl.Series:
    """Runs of letters, runs of digits and single marks. No piece reaches across two."""
    text = texts.str.normalize("NFKC")
    text = text.str.to_lowercase() if lower else text
    if method != "wordpiece":
        text = (" " + text).str.replace_all(r"\s+", SPACE)
    return text.str.extract_all(_WORD).explode().drop_nulls().alias("word")


def as_json(method: str, lower: bool, model: dict[str, Any]) -> str:
    normalizers: list[dict[str, Any]] = [{"type": "NFKC"}, *[{"type": "Lowercase"}] * lower]
    split = {"type": "Split", "pattern": {"Regex": _WORD}, "behavior": "Isolated", "invert": False}
    if method == "wordpiece":
        split = {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, split]}
        decoder = {"type": "WordPiece", "prefix": CONTINUING, "cleanup": True}
    else:
        normalizers.append({"type": "Prepend", "prepend": " "})
        normalizers.append({"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": SPACE})
        decoder = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always", "split": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    whole = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": n, "content": token, **flags} for n, token in enumerate(SPECIAL)],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": split,
        "post_processor": None,
        "decoder": decoder,
        "model": model,
    }
    return json.dumps(whole, ensure_ascii=False)


def bpe(pieces: list[str], pairs: list[tuple[str, str]]) -> dict[str, Any]:
    return {"type": "BPE", "unk_token": SPECIAL[0], "vocab": _numbered(pieces), "merges": pairs}


def wordpiece(pieces: list[str]) -> dict[str, Any]:
    limits = {"continuing_subword_prefix": CONTINUING, "max_input_chars_per_word": 100}
    return {"type": "WordPiece", "unk_token": SPECIAL[0], **limits, "vocab": _numbered(pieces)}


def unigram(scored: list[tuple[str, float]]) -> dict[str, Any]:
    return {"type": "Unigram", "unk_id": 0, "vocab": [*((token, 0.0) for token in SPECIAL), *scored]}


def library() -> Any:
    try:
        import tokenizers
    except ImportError as error:
        raise InputError("Subword tokenizers need an extra: pip install 'whyfit[text]'") from error
    return tokenizers


def _numbered(pieces: list[str]) -> dict[str, int]:
    return {piece: n for n, piece in enumerate((*SPECIAL, *pieces))}
