"""Each method as the `tokenizers` library takes it."""

from collections.abc import Sequence
from typing import Any

from whyfit.core.errors import InputError

_SPECIAL = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"]
_WORD = r"▁?(?:[\p{L}\p{M}]{1,40}|\p{N}{1,40}|[^\s▁])"  # no piece reaches across two


def library() -> Any:
    try:
        import tokenizers
    except ImportError as error:
        raise InputError("Subword tokenizers need an extra: pip install 'whyfit[text]'") from error
    return tokenizers


def trained(passages: Sequence[str], method: str, size: int, lower: bool) -> Any:
    """A tokenizer whose piece 0 is the unknown one. WordPiece marks pieces within a word; the others, a space."""
    own, unknown = library(), _SPECIAL[0]
    settings = {"vocab_size": size, "special_tokens": _SPECIAL, "show_progress": False}
    n_letters = size - len(_SPECIAL)
    if method == "wordpiece":
        tokenizer = own.Tokenizer(own.models.WordPiece(unk_token=unknown))
        trainer = own.trainers.WordPieceTrainer(limit_alphabet=n_letters // 2, **settings)
        spaces, tokenizer.decoder = own.pre_tokenizers.WhitespaceSplit(), own.decoders.WordPiece()
    else:
        tokenizer = own.Tokenizer(own.models.BPE(unk_token=unknown) if method == "bpe" else own.models.Unigram())
        trainer = own.trainers.UnigramTrainer(unk_token=unknown, **settings)
        trainer = own.trainers.BpeTrainer(limit_alphabet=n_letters, **settings) if method == "bpe" else trainer
        spaces, tokenizer.decoder = own.pre_tokenizers.Metaspace(), own.decoders.Metaspace()
    steps = [own.normalizers.NFKC(), own.normalizers.Replace(own.Regex(r"\s+"), " ")]
    tokenizer.normalizer = own.normalizers.Sequence([*steps, own.normalizers.Lowercase()] if lower else steps)
    tokenizer.pre_tokenizer = own.pre_tokenizers.Sequence(
        [spaces, own.pre_tokenizers.Split(own.Regex(_WORD), "isolated")]
    )
    tokenizer.train_from_iterator(passages, trainer)
    return tokenizer
